"""Everything about a job that can fail before any long work."""

import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass

from cingulum.records.errors import InputError, StorageError
from cingulum.records.visits import MODALITIES
from cingulum.registry.leakage import refuse_duplicates
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.job import Job
from cingulum.workflows.job_file import load_job
from cingulum.workflows.people import People, admit_before_generating, gather_people
from cingulum.workflows.starting_point import starting_point
from cingulum.workflows.supervision import supervise, withhold_labels


@dataclass(frozen=True)
class Checked:
    """What a job that passed would work on."""

    job: str
    cohorts: list[str]
    people: dict[str, int]  # by split
    scans: dict[str, int]  # by modality
    tasks: list[str]
    covariates: list[str]
    notes: list[str]


def check(
    job: str | os.PathLike[str] | Job,
    overrides: Iterable[str] = (),
    *,
    workspace: str | os.PathLike[str] | Workspace | None = None,
) -> Checked:
    """Check settings, storage, licences, leakage and labels, and raise at the first problem."""
    job, workspace = load_job(job, overrides), Workspace.open(workspace)
    check_storage(workspace)
    if job.synthetic:
        admit_before_generating(job, workspace, "check")
        note = "The job generates its cohorts when it runs, so their people are not checked yet."
        return Checked(job.name, [cohort.name for cohort in job.cohorts], {}, {}, [], [], [note])
    return check_people(job, workspace, "check")[0]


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
    if job.until == "pretrain" and not job.pretrain.steps:
        raise InputError("The job ends with pretraining, which has no steps. Set `pretrain.steps`.")
    people = gather_people(job, workspace, action)
    refuse_duplicates(people.visits)
    start = starting_point(job, workspace, people, action)
    visits = people.visits.assign(
        **{f"{m}_volume": people.visits[m] if m in job.modalities else None for m in MODALITIES}
    )
    tasks, covariates, notes = [], [], people.notes
    if job.until != "preprocess" and not job.quality.pilot:
        supervision = supervise(job, withhold_labels(job, visits))
        tasks = [f"{target.name} ({target.kind})" for target in supervision.targets]
        covariates = [covariate.column for covariate in supervision.covariates]
        notes = notes + supervision.notes
    checked = Checked(
        job.name,
        [f"{cohort.name} {cohort.version} ({cohort.licence})" for cohort in people.cohorts],
        {split: int(n) for split, n in visits.groupby("split")["person"].nunique().items()},
        {modality: int(visits[modality].nunique()) for modality in job.modalities},
        tasks,
        covariates,
        notes,
    )
    return checked, people, start
