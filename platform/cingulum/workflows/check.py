"""Everything about a job that can fail before any long work."""

import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from cingulum.records.errors import StorageError
from cingulum.records.visits import MODALITIES
from cingulum.registry.leakage import refuse_duplicates
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.estimates.job import Estimate, estimate
from cingulum.workflows.job import Job
from cingulum.workflows.job_file import load_job
from cingulum.workflows.people import (
    People,
    admit_before_generating,
    gather_for_splits,
    gather_people,
)
from cingulum.workflows.search.check import check_search
from cingulum.workflows.search.space import Space
from cingulum.workflows.starting_point import starting_point
from cingulum.workflows.study.plan import Partition, naming, partitions, runs_on
from cingulum.workflows.study.settings import StudySettings
from cingulum.workflows.study.tested import Cell
from cingulum.workflows.supervision import supervise, withhold_labels
from cingulum.workflows.tadpole.history import check_tadpole


@dataclass(frozen=True)
class Checked:
    """What a job that passed would work on. A study's `people` are those of its first fold."""

    job: str
    cohorts: list[str]
    people: dict[str, int]  # by split
    scans: dict[str, int]  # by modality
    tasks: list[str]
    covariates: list[str]
    notes: list[str]
    runs: list[Cell] = field(default_factory=list)  # that a study makes
    estimate: Estimate | None = None


def check(
    job: str | os.PathLike[str] | Job,
    overrides: Iterable[str] = (),
    *,
    workspace: str | os.PathLike[str] | Workspace | None = None,
) -> Checked:
    """Check settings, storage, licences, leakage and labels, and raise at the first problem."""
    job, workspace = load_job(job, overrides), Workspace.open(workspace)
    check_storage(workspace)
    check_forecasts(job, workspace)
    if job.synthetic:
        admit_before_generating(job, workspace, "check")
        note = "The job generates its cohorts when it runs, so their people are not checked yet."
        if job.search:
            Space(job)
        names = [cohort.name for cohort in job.cohorts]
        return Checked(job.name, names, {}, {}, [], [], [note], list_runs(job))
    if job.study and job.trains:
        checked, [(_, people), *_] = check_study(job, job.study, workspace, "check")
    else:
        checked, people, _ = check_people(job, workspace, "check")
    return replace(checked, estimate=estimate(job, people.visits, workspace))


def list_runs(job: Job) -> list[Cell]:
    """Return a study's runs, and refuse a row that its settings alone rule out."""
    if not (job.study and job.trains):
        return []
    return [cell for part in partitions(job, job.study) for cell, _ in runs_on(part, job.study)]


def check_forecasts(job: Job, workspace: Workspace) -> None:
    if job.study and job.study.tadpole and job.trains:
        check_tadpole(job, job.study.tadpole, workspace)


def check_storage(workspace: Workspace) -> None:
    probe = f"scratch/{uuid.uuid4().hex}"
    try:
        workspace.write(probe, b"probe")
    except FileNotFoundError as error:
        raise StorageError(f"Cannot write to {workspace.uri}: {error}. Create it first.") from error
    workspace.delete(probe)


def check_people(
    job: Job, workspace: Workspace, action: str
) -> tuple[Checked, People, Result | None]:
    """Gather the job's people, and try its tasks on them as if every scan passed its checks."""
    people = gather_people(job, workspace, action)
    refuse_duplicates(people.visits)
    checked, start = _try(job, people, workspace, action)
    return checked, people, start


def check_study(
    job: Job, study: StudySettings, workspace: Workspace, action: str
) -> tuple[Checked, list[tuple[Partition, People]]]:
    """Try the main job on every fold and transfer, and the rows once for each protocol."""
    parts = partitions(job, study)
    runs = [runs_on(partition, study) for partition in parts]
    folds = [partition.job.split for partition in parts if partition.fold is not None]
    gathered = gather_for_splits(job, folds, workspace, action)
    refuse_duplicates(gathered[0].visits)
    first = _try(parts[0].job, gathered[0], workspace, action)[0]
    notes, tried = dict.fromkeys(first.notes, ""), {(parts[0].title, _tried(parts[0].job))}
    for at, partition in enumerate(parts):
        if partition.fold is None:
            with naming(partition.title):
                gathered.append(gather_people(partition.job, workspace, action))
        for cell, its in runs[at]:
            everywhere = cell.kind == "main" or its.start_from or partition.fold is None
            key = partition.title if everywhere else parts[0].title, _tried(its)
            if key not in tried:
                tried.add(key)
                with naming(cell.title):
                    own = _try(its, gathered[at], workspace, action)[0].notes
                notes |= {n: f"{partition.title}: " * bool(at) for n in own if n not in notes}
    cells = [cell for own_runs in runs for cell, _ in own_runs]
    checked = replace(first, notes=[where + note for note, where in notes.items()], runs=cells)
    return checked, list(zip(parts, gathered, strict=True))


def _tried(job: Job) -> str:
    """Return what `_try` reads of a row. Rows that agree in it need one check between them."""
    read = {"modalities", "tasks", "covariates", "labels", "method", "start_from"}
    return job.model_dump_json(include=read | {"network"} if job.start_from else read)


def _try(
    job: Job, people: People, workspace: Workspace, action: str
) -> tuple[Checked, Result | None]:
    start = starting_point(job, workspace, people, action)
    visits = people.visits.assign(
        **{f"{m}_volume": people.visits[m] if m in job.modalities else None for m in MODALITIES}
    )
    tasks, covariates, notes = [], [], people.notes
    if job.trains:
        supervision = supervise(job, withhold_labels(job, visits))
        tasks = [f"{target.name} ({target.kind})" for target in supervision.targets]
        covariates = [covariate.column for covariate in supervision.covariates]
        notes = notes + supervision.notes + check_search(job, workspace, people, action)
    checked = Checked(
        job.name,
        [f"{cohort.name} {cohort.version} ({cohort.licence})" for cohort in people.cohorts],
        {split: int(n) for split, n in visits.groupby("split")["person"].nunique().items()},
        {modality: int(visits[modality].nunique()) for modality in job.modalities},
        tasks,
        covariates,
        notes,
    )
    return checked, start
