"""The stage that fits a harmoniser on the training people, and gives every scan its row."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cingulum.harmonize.fitting import Plan, Read, fit_plans, plan_fit
from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.harmonize.histogram import QUANTILES, landmarks
from cingulum.harmonize.profiles import intensity_profiles, profile_sample
from cingulum.harmonize.recipe import ROW_WIDTH, UNSEEN, first_scans, sources
from cingulum.harmonize.settings import VERSION, HarmoniseSettings
from cingulum.records.errors import InputError
from cingulum.records.lineage import CohortRef, Lineage, Role
from cingulum.records.mapper import Mapper
from cingulum.records.progress import progress
from cingulum.records.visits import MODALITIES, Modality
from cingulum.store.results import Result
from cingulum.store.volumes import decode_volume
from cingulum.store.workspace import Workspace

_HARMONISER = "harmoniser.safetensors"
_LANDMARKS = "landmarks.parquet"
_PROFILES = "profiles.parquet"
_SCANS_PER_TASK = 32


@dataclass(frozen=True)
class Harmonised:
    """`rows` and `flags` follow the visit table, and are blank where a visit has no such scan."""

    result: Result
    harmoniser: Harmoniser
    rows: dict[Modality, np.ndarray]
    flags: dict[Modality, list[str]]
    notes: list[str]
    profiles: pd.DataFrame  # modality, site, stage (before or after), quantile, value
    adapted: tuple[str, ...]  # people outside training whose scans gave their scanner's shift


def fit_harmoniser(
    workspace: Workspace,
    visits: pd.DataFrame,
    train_people: Collection[str],
    cohorts: Sequence[CohortRef],
    settings: HarmoniseSettings,
    targets: Collection[str],
    mapper: Mapper,
    *,
    standard_suvr: bool = True,
) -> Harmonised:
    """Fit on the preprocessed `visits` of `train_people`, or reuse the same fit.

    `targets` are the columns that the job predicts: no row depends on them. Unless `adapt_unseen`
    is set, the result and its key depend on nothing about anyone outside training.
    `standard_suvr` says that PET is over the whole cerebellum and not partial-volume corrected;
    if it is not, tracers cannot be mixed.
    """
    read = partial(_read_volume, workspace)
    present = {m: visits[f"{m}_volume"].notna().to_numpy() for m in MODALITIES}
    scans = {m: visits[present[m]] for m in MODALITIES}
    marks = {
        m: _first_landmarks(workspace, m, scans[m], cohorts, _shown(mapper, "Reading histograms"))
        for m in MODALITIES
        if settings.matches_histogram(m) and len(scans[m])
    }
    plans = {
        m: plan_fit(m, scans[m], marks.get(m), train_people, settings, targets, standard_suvr)
        for m in MODALITIES
    }
    lineage = _lineage(plans.values(), cohorts)
    result = Result.of(workspace, "harmonise", VERSION, _inputs(plans, lineage))
    if not result.complete:
        result.begin(lineage)
        passes = _shown(mapper, "Fitting ComBat")
        result.folder.write(_HARMONISER, fit_plans(plans, read, passes).to_bytes())
        result.finish({"people": len(lineage.people.get("harmonisation", ()))})
    harmoniser = read_harmoniser(result)

    rows = {m: np.zeros((len(visits), ROW_WIDTH), np.float32) for m in MODALITIES}
    flags, notes = {}, []
    for m in MODALITIES:
        rows[m][present[m]], its_flags = harmoniser.rows(m, scans[m], marks.get(m))
        remaining = iter(its_flags)
        flags[m] = [next(remaining) if has_scan else "" for has_scan in present[m]]
        notes += plans[m].notes + _unseen_note(m, scans[m], its_flags)
    profiles = _profiles(result, harmoniser, visits, rows, cohorts, read)
    return Harmonised(
        result, harmoniser, rows, flags, notes, profiles, lineage.people.get("scoring", ())
    )


def read_harmoniser(result: Result) -> Harmoniser:
    return Harmoniser.from_bytes(result.folder.read(_HARMONISER))


def _inputs(plans: dict[Modality, Plan], lineage: Lineage) -> list[Any]:
    """Cohort versions are left out: one changes with any test person's label."""
    inputs: list[Any] = [lineage.people, _without_versions(lineage.cohorts)]
    for plan in plans.values():
        inputs.append(plan.recipe)
        for batch in plan.batches:
            scans = [(name, row.tolist()) for name, row in batch.scans]
            inputs.append([scans, batch.covariates.tolist(), batch.mean_only, batch.fitted])
    return inputs


def _without_versions(cohorts: Sequence[CohortRef]) -> list[tuple[str, str, bool]]:
    return sorted((cohort.name, cohort.licence, cohort.synthetic) for cohort in cohorts)


def _lineage(plans: Collection[Plan], cohorts: Sequence[CohortRef]) -> Lineage:
    lineage = Lineage()
    for plan in plans:
        # Adapted people fit only the shift with which their own scanner is scored.
        uses: dict[Role, pd.DataFrame] = {"harmonisation": plan.training, "scoring": plan.adapted}
        for role, scans in uses.items():
            if len(scans):
                behind = [cohort for cohort in cohorts if cohort.name in set(scans["cohort"])]
                lineage |= Lineage.of(role, scans["person"], behind)
    return lineage


def _first_landmarks(
    workspace: Workspace,
    modality: Modality,
    scans: pd.DataFrame,
    cohorts: Sequence[CohortRef],
    mapper: Mapper,
) -> np.ndarray:
    """Return [n, L]: the landmarks of each row's first scan. Folds and ablations share them."""
    firsts = scans.iloc[first_scans(modality, scans)].rename(
        columns={f"{modality}_volume": "volume"}
    )
    table = firsts[["person", "volume"]].drop_duplicates("volume").sort_values("volume")
    names = table["volume"].tolist()
    result = Result.of(workspace, "landmarks", VERSION, names, _without_versions(cohorts))
    columns = [str(quantile) for quantile in QUANTILES]
    stored = result.folder.read_table(_LANDMARKS) if result.complete else table[:0]
    if len(stored) < len(table):  # also after a purge has taken rows out
        result.begin(Lineage(cohorts=tuple(cohorts)))
        tasks = [names[i : i + _SCANS_PER_TASK] for i in range(0, len(names), _SCANS_PER_TASK)]
        marks = np.concatenate(list(mapper(partial(_read_landmarks, workspace), tasks)))
        stored = table.assign(**dict(zip(columns, marks.T, strict=True)))
        result.folder.write_table(_LANDMARKS, stored)
        result.finish({"scans": len(stored)})
    return stored.set_index("volume").loc[firsts["volume"], columns].to_numpy()


def _read_landmarks(workspace: Workspace, names: Sequence[str]) -> np.ndarray:
    marks = []
    for name in names:
        try:
            marks.append(landmarks(_read_volume(workspace, name)))
        except InputError as error:
            raise InputError(f"{workspace.path(name)}: {error}") from error
    return np.array(marks)


def _read_volume(workspace: Workspace, name: str) -> np.ndarray:
    return decode_volume(workspace.read(name), workspace.path(name))


def _profiles(
    fit: Result,
    harmoniser: Harmoniser,
    visits: pd.DataFrame,
    rows: dict[Modality, np.ndarray],
    cohorts: Sequence[CohortRef],
    read: Read,
) -> pd.DataFrame:
    """They describe every site, held-out ones too, and so are a result apart from the fit."""
    sample = profile_sample(visits, rows)
    result = Result.of(fit.workspace, "profiles", fit.key, sample, _without_versions(cohorts))
    if not result.complete:
        result.begin(Lineage(cohorts=tuple(cohorts)))
        result.folder.write_table(_PROFILES, intensity_profiles(harmoniser, sample, read))
        result.finish({"scans": len(sample)})
    return result.folder.read_table(_PROFILES)


def _unseen_note(modality: Modality, scans: pd.DataFrame, flags: list[str]) -> list[str]:
    origins = zip(sources(modality, scans), flags, strict=True)
    unseen = Counter(str(source) for source, flag in origins if UNSEEN in flag)
    text = (
        f"{unseen.total()} {modality.upper()} scans come from scanners unseen in training, and "
        f"get no ComBat shift: {', '.join(sorted(unseen))}."
    )
    return [text] if unseen else []


def _shown(mapper: Mapper, title: str) -> Mapper:
    """Give each pass over the scans a progress bar."""

    def run(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        with progress(title, len(items)) as update:
            for done, value in enumerate(mapper(function, items), 1):
                update(done)
                yield value

    return run
