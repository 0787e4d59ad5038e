"""Plans one modality's harmonisation from its table, then streams the scans that ComBat needs."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from cingulum.harmonize.combat import Batch, Combat, fit_combat
from cingulum.harmonize.design import Design, design_combat
from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.harmonize.recipe import COVARIATES, LANDMARK_COLUMNS, Recipe, first_scans, sources
from cingulum.harmonize.settings import HarmoniseSettings
from cingulum.records.errors import InputError
from cingulum.records.mapper import Mapper
from cingulum.records.visits import Modality

Read = Callable[[str], np.ndarray]  # a volume, by its name in the column `<modality>_volume`


@dataclass(frozen=True)
class Plan:
    """All that the fit depends on. A batch's scans are pairs of a volume's name and its row."""

    recipe: Recipe
    batches: list[Batch]
    training: pd.DataFrame  # the scans that it is fitted on
    adapted: pd.DataFrame  # other people's scans that give an unseen scanner's shift
    notes: list[str]


def plan_fit(
    modality: Modality,
    scans: pd.DataFrame,
    landmarks: np.ndarray | None,
    train_people: Collection[str],
    settings: HarmoniseSettings,
    targets: Collection[str],
    standard_suvr: bool,
) -> Plan:
    """Plan for `scans`, the visits that have this modality, with their `landmarks` if needed."""
    first = np.unique(first_scans(modality, scans))
    scans, landmarks = scans.iloc[first], None if landmarks is None else landmarks[first]
    training = scans["person"].isin(set(train_people)).to_numpy(bool)
    recipe, notes = Recipe(modality=modality), []
    if not training.any():
        return Plan(recipe, [], scans[:0], scans[:0], [])

    if modality == "pet":
        tracers = pd.Series([source.tracer for source in sources("pet", scans[training])])
        recipe = Recipe(
            modality="pet",
            tracer=tracers.mode()[0],
            scale_tracers=settings.tracer_scales,
            standard_suvr=standard_suvr,
        )
    if landmarks is not None:
        scaled, _ = recipe.model_copy(update={"reference": ()}).rows(scans, landmarks)
        reference = scaled[training, LANDMARK_COLUMNS].mean(0, dtype=float)
        recipe = recipe.model_copy(update={"reference": tuple(reference.tolist())})
    rows, _ = recipe.rows(scans, landmarks)  # also refuses tracers that cannot be mixed
    if others := sorted({s.tracer for s in sources(modality, scans)} - {"", recipe.tracer}):
        how = "put approximately on" if settings.tracer_scales else "mixed, unscaled, with"
        notes.append(f"PET with {', '.join(others)} is {how} the SUVR scale of {recipe.tracer}.")

    design = Design()
    if settings.combat:
        design = design_combat(modality, scans, training, settings, targets)
    recipe = recipe.model_copy(update={"scanners": design.scanners, "centres": design.centres})
    _refuse_targets(recipe, bool(design.batches), targets)
    names = scans[f"{modality}_volume"].tolist()
    batches = [replace(b, scans=[(names[i], rows[i]) for i in b.scans]) for b in design.batches]
    adapted = [index for batch in design.batches if not batch.fitted for index in batch.scans]
    return Plan(recipe, batches, scans[training], scans.iloc[adapted], notes + design.notes)


def fit_plans(plans: dict[Modality, Plan], read: Read, mapper: Mapper) -> Harmoniser:
    """Fit ComBat on scans that have had the earlier steps, and keep no label's slope."""
    recipes = {modality: plan.recipe for modality, plan in plans.items()}
    earlier_steps = Harmoniser(recipes)
    combats: dict[Modality, Combat] = {}
    shape = None
    for modality, plan in plans.items():
        if plan.batches:
            shape = shape or read(plan.batches[0].scans[0][0]).shape
            load = partial(_load, read, earlier_steps, modality, shape)
            combat = fit_combat(load, plan.batches, mapper)
            is_read = np.array([[name in plan.recipe.centres] for name in COVARIATES])
            combats[modality] = replace(combat, slopes=combat.slopes[: len(COVARIATES)] * is_read)
    return Harmoniser(recipes, combats, shape)


def _load(
    read: Read,
    steps: Harmoniser,
    modality: Modality,
    shape: tuple[int, ...],
    scan: tuple[str, np.ndarray],
) -> np.ndarray:
    name, row = scan
    volume = torch.tensor(read(name)).float()
    if volume.shape != shape:
        raise InputError(f"{name} is not of shape {shape}. Preprocess all scans alike.")
    values = steps(modality, volume[None], torch.tensor(row)[None])[0]
    return values.masked_fill(volume == 0, torch.nan).flatten().numpy()


def _refuse_targets(recipe: Recipe, shifts: bool, targets: Collection[str]) -> None:
    scanner = ("cohort", "scanner", "pet_scanner", "tracer")
    steps = (
        ("combat", shifts, scanner if recipe.modality == "pet" else scanner[:2]),
        ("tracer_scales", recipe.scale_tracers, ("tracer",)),
        ("histogram", recipe.reference is not None, ("days",)),
    )
    for switch, active, columns in steps:
        for column in columns:
            if active and column in targets:
                raise InputError(
                    f"The job predicts `{column}`, which harmonisation reads and would write into "
                    f"the images. Turn its setting `{switch}` off."
                )
