"""Who a job uses, and for what: cohorts through the licence gate, split by person."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from cingulum.records.errors import InputError
from cingulum.records.lineage import CohortRef, Lineage, Role
from cingulum.records.mapper import Mapper
from cingulum.records.tracers import tracer_family
from cingulum.registry.gate import admit
from cingulum.registry.leakage import refuse_overlap
from cingulum.registry.settings import SplitSettings
from cingulum.registry.splits import make_split
from cingulum.registry.terms import Terms
from cingulum.store.workspace import Workspace
from cingulum.workflows.cohorts import add_cohort, list_cohorts
from cingulum.workflows.job import Job


@dataclass(frozen=True)
class People:
    """`visits` are the imaged ones. Their `split` is train, validation, test or external."""

    visits: pd.DataFrame
    cohorts: tuple[CohortRef, ...]
    terms: Terms
    counts: dict[str, int]
    notes: list[str]

    def lineage(self, role: Role, visits: pd.DataFrame) -> Lineage:
        """Record that the people of `visits` were used in `role`."""
        names = set(visits["cohort"])
        return Lineage.of(role, visits["person"], (c for c in self.cohorts if c.name in names))


def admit_before_generating(job: Job, workspace: Workspace, action: str) -> None:
    """Refuse a job for its registered cohorts before any time goes into its synthetic ones."""
    needed = [c for c in job.cohorts if c.name not in job.synthetic and not c.optional]
    if job.synthetic and needed:
        admit(workspace, needed, job.use, action=action)


def add_synthetic_cohorts(job: Job, workspace: Workspace, mapper: Mapper) -> Job:
    """Generate and register the job's own cohorts, and tie the job to those versions."""
    if not job.synthetic:
        return job
    from cingulum.workflows.synthesis import synthesise  # which `check` need not wait for

    admit_before_generating(job, workspace, "run")
    real = {r.ref.name.lower() for r in list_cohorts(workspace=workspace) if not r.ref.synthetic}
    cohorts = list(job.cohorts)
    for at, choice in enumerate(cohorts):
        if settings := job.synthetic.get(choice.name):
            if choice.name.lower() in real:
                raise InputError(f"{choice.name} is a real cohort. Rename the synthetic one.")
            table = synthesise(workspace, choice.name, settings, mapper)
            ref = add_cohort(choice.name, table, synthetic=True, workspace=workspace).ref
            cohorts[at] = choice.model_copy(update={"version": ref.version})
    return job.model_copy(update={"cohorts": tuple(cohorts)})


def gather_people(job: Job, workspace: Workspace, action: str) -> People:
    """Ask the gate for the job's cohorts, keep the scans that the job uses, and split them."""
    return gather_for_splits(job, [job.split], workspace, action)[0]


def gather_for_splits(
    job: Job, splits: Sequence[SplitSettings], workspace: Workspace, action: str
) -> list[People]:
    """Read the cohorts once, and return their people as each of `splits` divides them."""
    admission = admit(workspace, job.cohorts, job.use, action=action)
    every = _joined([cohort.visits for cohort in admission.cohorts])
    visits, notes = _chosen_scans(every, job)
    notes += [f"The cohort {name} was left out. {why}" for name, why in admission.left_out.items()]
    outside = {choice.name.lower() for choice in job.cohorts if choice.role == "external"}
    external = visits["cohort"].str.lower().isin(outside).to_numpy(dtype=bool)
    if external.all():
        raise InputError(
            f"No training cohort has a scan of {' or '.join(job.modalities)}. {' '.join(notes)} "
            "Check `modalities` and `tracer_family`."
        )

    cohorts = tuple(cohort.ref for cohort in admission.cohorts)
    counts = {
        "In the cohorts": every["person"].nunique(),
        "With a scan that the job uses": visits["person"].nunique(),
    }
    # Splitting on all scans keeps the split the same whichever modalities a job uses.
    inside, gathered = every[~every["cohort"].str.lower().isin(outside)], []
    for settings in splits:
        split = make_split(workspace, inside, settings)
        refuse_overlap(visits[external], (*split.train, *split.validation))
        parts = {p: part for part in ("train", "validation", "test") for p in getattr(split, part)}
        divided = visits.assign(split=visits["person"].map(parts).mask(external, "external"))
        gathered.append(People(divided, cohorts, admission.terms, counts, notes))
    return gathered


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack cohorts. Columns that differ in letter case alone are one column."""
    spelling: dict[str, str] = {}
    tables = [t.rename(columns=lambda c: spelling.setdefault(c.casefold(), c)) for t in tables]
    joined = pd.concat(tables, ignore_index=True)
    mixed = joined.columns[joined.dtypes == "object"]  # text in one cohort, numbers in another
    joined = joined.astype(dict.fromkeys(mixed, "string"))
    return joined.sort_values(["person", "cohort", "days"], kind="stable", ignore_index=True)


def _chosen_scans(visits: pd.DataFrame, job: Job) -> tuple[pd.DataFrame, list[str]]:
    visits, notes = visits.copy(), []
    families = {tracer: tracer_family(tracer) for tracer in visits["tracer"].dropna().unique()}
    other = visits["pet"].notna() & (visits["tracer"].map(families) != job.tracer_family)
    if other.any() and "pet" in job.modalities:
        notes.append(f"{other.sum()} PET scans are not used: they are not {job.tracer_family}.")
    if "suvr" in visits:  # It is the PET's, and means something else for another target.
        visits["suvr"] = visits["suvr"].mask(other)
    foreign = other.fillna(True) | visits["pet"].isna()
    unused = foreign | ("pet" not in job.modalities)
    visits.loc[unused, ["pet", "tracer"]] = pd.NA
    # An MRI with several PETs has a row for each. One without its PET now repeats another.
    family_first = visits.loc[foreign.sort_values(kind="stable").index]
    repeated = family_first.duplicated(["person", "mri"]).reindex(visits.index) & unused
    seen = visits[list(job.modalities)].notna().any(axis=1)
    return visits[seen & ~repeated].reset_index(drop=True), notes
