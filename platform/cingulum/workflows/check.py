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
from cingulum.workflows.job import Job
from cingulum.workflows.job_file import load_job
from cingulum.workflows.people import People, admit_before_generating, gather_people
from cingulum.workflows.search.check import check_search
from cingulum.workflows.search.space import Space
from cingulum.workflows.starting_point import starting_point
from cingulum.workflows.study.plan import Partition, naming, partitions, runs_on
from cingulum.workflows.study.settings import StudySettings
from cingulum.workflows.study.tested import Cell
from cingulum.workflows.supervision import supervise, withhold_labels
from cingulum.workflows.tadpole.history import check_tadpole

# What the checks of a study's row read. Rows that agree in these need one check between them.
_TRIED = {"modalities", "tasks", "covariates", "labels", "method", "start_from"}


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
        return check_study(job, job.study, workspace, "check")[0]
    return check_people(job, workspace, "check")[0]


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
    cells, divided, tried = [], [], {}
    notes: dict[str, str] = {}  # and the first run that has them
    for partition in partitions(job, study):
        runs = runs_on(partition, study)
        with naming(partition.title):
            people = gather_people(partition.job, workspace, action)
        divided.append((partition, people))
        for cell, its in runs:
            cells.append(cell)
            main = cell.kind == "main"
            key = (
                cell.protocol,
                its.model_dump_json(include=_TRIED | {"network"} if its.start_from else _TRIED),
            )
            if main or key not in tried:
                with naming(cell.title):
                    checked = _try(partition.job if main else its, people, workspace, action)[0]
                tried.setdefault(key, checked)
                for note in checked.notes:
                    notes.setdefault(note, f"{cell.title}: " * (cell is not cells[0]))
    refuse_duplicates(divided[0][1].visits)
    first = next(iter(tried.values()))
    return replace(first, notes=[run + note for note, run in notes.items()], runs=cells), divided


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
