"""The stages of a job, in order."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cingulum.distributed.cluster import Cluster
from cingulum.records.mapper import Mapper
from cingulum.records.progress import say
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.check import check_people, check_storage
from cingulum.workflows.job import Job
from cingulum.workflows.job_file import load_job
from cingulum.workflows.people import People, add_synthetic_cohorts
from cingulum.workflows.pilot import pilot_rows
from cingulum.workflows.preprocess import Preprocessed, preprocess_visits

if TYPE_CHECKING:
    from cingulum.workflows.experiment import Experiment


@dataclass(frozen=True)
class Run:
    """Where a job's results lie. What the job did not reach is None."""

    report: str
    quality: str
    synthetic: bool
    encoders: str | None = None
    model: str | None = None
    predictions: str | None = None
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)  # by task, then by test set


def run(
    job: str | os.PathLike[str] | Job,
    overrides: Iterable[str] = (),
    *,
    workspace: str | os.PathLike[str] | Workspace | None = None,
) -> Run:
    """Run a job on Ray, or continue it. Whatever the workspace already holds is reused."""
    job, workspace = load_job(job, overrides), Workspace.open(workspace)
    with Cluster(job.resources) as cluster:

        def train(experiment: "Experiment") -> None:
            from cingulum.workflows.launch import train_on_cluster

            train_on_cluster(experiment, workspace, cluster)

        return run_stages(job, workspace, cluster.map, train)


def run_stages(
    job: Job, workspace: Workspace, mapper: Mapper, train: "Callable[[Experiment], None]"
) -> Run:
    """Run a job, spreading scans with `mapper`, and giving unfinished training to `train`."""
    people, prepared, start = prepare_job(job, workspace, mapper)
    if job.quality.pilot or job.until == "preprocess":
        synthetic = any(cohort.synthetic for cohort in people.cohorts)
        return Run(prepared.page, prepared.quality_page.scans_path, synthetic)

    # These import torch, which a job that is refused, or that only preprocesses, never waits for.
    from cingulum.workflows.experiment import plan_experiment
    from cingulum.workflows.reporting import write_report

    experiment = plan_experiment(job, people, prepared, start, mapper)
    prepared.show_harmonisation(experiment.profiles)
    if not experiment.complete:
        train(experiment)
    written, results = write_report(experiment, people), experiment.results
    return Run(
        written.report,
        prepared.quality_page.scans_path,
        written.synthetic,
        results["pretrain"].folder.path("model") if "pretrain" in results else None,
        results["finetune"].folder.path("model") if "finetune" in results else None,
        written.predictions,
        written.metrics,
    )


def prepare_job(
    job: Job, workspace: Workspace, mapper: Mapper
) -> tuple[People, Preprocessed, Result | None]:
    """Check a job and preprocess its scans. The last item is the result that it starts from."""
    check_storage(workspace)
    job = add_synthetic_cohorts(job, workspace, mapper)
    checked, people, start = check_people(job, workspace, "run")
    for note in checked.notes:
        say(note)
    pilot = job.quality.pilot
    prepared = preprocess_visits(
        workspace,
        pilot_rows(people.visits, pilot, job.quality.pilot_seed) if pilot else people.visits,
        people.cohorts,
        job.preprocess,
        job.quality,
        mapper,
        participant_level=people.terms.share_participant_level,
    )
    return people, prepared, start
