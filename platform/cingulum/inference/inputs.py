"""From a person's raw files to what each model's encoders read, exactly as in training."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cingulum.harmonize.histogram import landmarks
from cingulum.harmonize.recipe import sources
from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.visit import prepare_visit
from cingulum.inference.description import Description
from cingulum.inference.domain import Departure
from cingulum.inference.ensemble import Ensemble
from cingulum.inference.model import Model, loaded
from cingulum.learning.covariates import Covariate
from cingulum.learning.features import VisitFeatures
from cingulum.learning.networks.encoders import SCANNER_COLUMNS
from cingulum.learning.tasks import class_name
from cingulum.records.errors import CingulumError, InputError
from cingulum.records.tracers import tracer_family
from cingulum.records.visits import MODALITIES, Modality
from cingulum.store.volumes import decode_volume, encode_volume

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    ensemble: Ensemble
    settings: PreprocessSettings
    needs_covariates: bool = True


@dataclass(frozen=True)
class Input:
    """One visit, as one model sees it."""

    model: Model
    visit: pd.DataFrame  # one row
    volumes: dict[Modality, Tensor]  # harmonised, [1, X, Y, Z]
    flags: list[str]

    def encode(self, volumes: dict[Modality, Tensor] | None = None) -> VisitFeatures:
        """Encode the visit's scans, or other `volumes` in their place."""
        encoders, volumes = self.model.predictor.encoders, volumes or self.volumes
        features = [
            encoders(m, volumes[m], [self._scanner(m)])
            if m in volumes
            else torch.zeros(1, encoders.features)
            for m in MODALITIES
        ]
        present = torch.tensor([[m in volumes for m in MODALITIES]])
        return VisitFeatures(np.zeros(1, int), torch.stack(features, dim=1), present)

    def far_flags(self, features: VisitFeatures) -> list[str]:
        domain, departure, flags = self.model.domain, Departure(self.model.predictor.encoders), []
        for modality, volume in self.volumes.items():
            for what, spreads, values in (
                ("scan", domain.departures, departure(modality, volume)[0]),
                ("embedding", domain.spreads, features.features[0, MODALITIES.index(modality)]),
            ):
                if modality in spreads and spreads[modality].is_far(values.numpy()):
                    flags.append(f"{modality.upper()}: {what} far from the training data")
        return flags

    def _scanner(self, modality: Modality) -> str:
        return _bare(self.visit[SCANNER_COLUMNS[modality]].iloc[0], self.model, modality)


def each_visit(
    request: Request,
    visits: pd.DataFrame,
    use: Callable[[list[Input]], T],
    baseline: pd.DataFrame | None = None,
) -> Iterator[T | str]:
    """Yield `use(inputs)` for each of one person's visits, earliest first, or why it is refused.

    The person's scans on one scanner share the histogram map of the first that passes its checks.
    `baseline` is an earlier visit that serves for this alone, and must pass.
    """
    first: dict[tuple[Modality, str, str], np.ndarray] = {}

    def prepare(visit: pd.DataFrame) -> tuple[dict[Modality, tuple[Tensor, np.ndarray]], list[str]]:
        models()  # Importing and reading the networks overlaps with preprocessing.
        volumes, problems = _prepare(request, _cells(visit))
        scans = {}
        for modality, volume in volumes.items():
            _, scanner, tracer = sources(modality, visit)[0]
            marks = first.setdefault((modality, scanner.casefold(), tracer), landmarks(volume))
            scans[modality] = torch.from_numpy(volume)[None].float(), marks[None]
        return scans, problems

    with ThreadPoolExecutor(1) as background:
        models = cache(lambda: background.submit(loaded, request.ensemble))
        if baseline is not None and (problems := prepare(baseline)[1]):
            raise InputError(f"The baseline cannot be used. {' '.join(problems)}")
        for at in range(len(visits)):
            visit, problems = _checked(request, visits.iloc[[at]])
            if not problems or at + 1 < len(visits):  # A later visit may need this one's map.
                scans, of_scans = prepare(visit)
                problems += of_scans
            if problems:
                yield " ".join(problems)
                continue
            members = models().result()
            try:
                yield use([_harmonised(model, visit, scans) for model in members])
            except InputError as error:
                yield str(error)


def _cells(visit: pd.DataFrame) -> dict[str, Any]:
    return {name: None if pd.isna(cell) else cell for name, cell in visit.iloc[0].items()}


def _checked(request: Request, visit: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the row with its covariates typed as in training, and what rules it out."""
    descriptions, cells = request.ensemble.descriptions, _cells(visit)
    modalities, problems = descriptions[0].architecture.modalities, []
    if not any(cells[modality] for modality in modalities):
        problems.append(f"There is no {' or '.join(map(str.upper, modalities))}. Give one.")
    if "pet" in modalities and cells["pet"] and not _uses_pet(descriptions[0], cells):
        problems.append(
            f"PET: the model reads {descriptions[0].tracer_family} PET, and cannot scale "
            f"{cells['tracer']}. Leave the PET out."
        )
    for alike in zip(*(description.covariates for description in descriptions), strict=True):
        value, problem = _covariate(alike, cells.get(alike[0].column))
        visit = visit.assign(**{alike[0].column: value})
        problems += [problem] if problem and request.needs_covariates else []
    return visit, problems


def _covariate(alike: Sequence[Covariate], cell: Any) -> tuple[Any, str | None]:
    """Read one covariate, which each model of an ensemble has fitted for itself."""
    name, levels = alike[0].column, sorted({level for c in alike for level in c.levels})
    if cell is None:
        return math.nan, f"The covariate {name} is missing, and the model needs it. Give it."
    if not levels:
        number = float(pd.to_numeric(cell, errors="coerce"))
        if math.isfinite(number):
            return number, None
        return math.nan, f"The covariate {name} is {cell!r}. Give a number."
    text = class_name(cell)
    if text.casefold() in levels:
        return text, None
    return text, f"The covariate {name} is {text!r}, but training had only {', '.join(levels)}."


def _uses_pet(description: Description, cells: dict[str, Any]) -> bool:
    readable = "pet" in description.architecture.modalities and bool(cells["pet"])
    return readable and tracer_family(cells["tracer"]) == description.tracer_family


def _prepare(
    request: Request, cells: dict[str, Any]
) -> tuple[dict[Modality, np.ndarray], list[str]]:
    """Return the float16 volumes that passed their checks, and the problems of the others."""
    description = request.ensemble.descriptions[0]
    pet = cells["pet"] if _uses_pet(description, cells) else None
    volumes, problems = {}, []
    try:
        prepared = prepare_visit(
            mri=cells["mri"],  # A model without MRI had its PET registered through it too.
            mask=cells["mask"],
            pet=pet,
            tracer=cells["tracer"],
            space=cells["space"],
            settings=request.settings,
            draws=False,
        )
        for modality, scan in prepared.scans.items():
            if modality in description.architecture.modalities:
                problems += [f"{modality.upper()}: {problem}" for problem in scan.problems]
                if scan.volume is not None and not scan.problems:
                    volumes[modality] = decode_volume(encode_volume(scan.volume))
    except CingulumError as error:
        problems.append(str(error))
    return volumes, problems


def _harmonised(
    model: Model, visit: pd.DataFrame, scans: dict[Modality, tuple[Tensor, np.ndarray]]
) -> Input:
    cells, volumes = _cells(visit), {}
    flags = model.domain.visit_flags(visit.iloc[0], list(scans))
    if cells["pet"] and "pet" not in scans:
        flags.append("PET: not used, as the model was trained without PET")
    for modality, (volume, marks) in scans.items():
        column, recipe = SCANNER_COLUMNS[modality], model.harmoniser.recipes[modality]
        known = model.domain.scanners.get(modality, ())
        spellings = {name.casefold(): name for name in known if cells[column] not in known}
        scanner = spellings.get(cells[column].casefold(), cells[column])
        visit = visit.assign(**{column: scanner})
        tracers = model.domain.tracers
        if modality == "pet" and not recipe.scale_tracers and cells["tracer"] not in tracers:
            raise InputError(
                f"PET: the model does not scale tracers, and was not trained on {cells['tracer']}. "
                "Leave the PET out."
            )
        rows, (flag,) = model.harmoniser.rows(modality, visit, marks)
        if not recipe.scanners and _bare(scanner, model, modality) not in known:
            flag = "unseen scanner"
        flags += [f"{modality.upper()}: {part}" for part in flag.split("; ") if part]
        volumes[modality] = model.harmoniser(modality, volume, torch.from_numpy(rows))
    return Input(model, visit, volumes, flags)


def _bare(scanner: str, model: Model, modality: Modality) -> str:
    """Take COHORT/ from before a name, if that is a cohort of the model's."""
    cohort, _, name = scanner.partition("/")
    ours = cohort in (ref.name for ref in model.description.provenance.cohorts)
    return name if ours and name in model.domain.scanners.get(modality, ()) else scanner
