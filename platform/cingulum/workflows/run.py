"""The stages of a job, in order."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from cingulum.distributed.cluster import Cluster
from cingulum.records.mapper import Mapper
from cingulum.records.progress import say
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.check import (
    Checked,
    check_forecasts,
    check_people,
    check_storage,
    check_study,
    list_runs,
)
from cingulum.workflows.job import Job
from cingulum.workflows.job_file import load_job
from cingulum.workflows.people import People, add_synthetic_cohorts
from cingulum.workflows.pilot import pilot_rows
from cingulum.workflows.placement import cluster_for
from cingulum.workflows.preprocess import Preprocessed, preprocess_visits
from cingulum.workflows.study.settings import StudySettings

if TYPE_CHECKING:
    from cingulum.workflows.experiment import Experiment

Train = Callable[["Experiment"], object]


@dataclass(frozen=True)
class Run:
    """Where a job's results lie. What the job did not reach is None."""

    report: str
    quality: str
    synthetic: bool
    encoders: str | None = None
    model: str | None = None  # of a study: the ensemble of its folds
    predictions: str | None = None
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)  # by task, then by test set
    search: str | None = None  # the search's report
    best_settings: str | None = None
    optuna: str | None = None


def run(
    job: str | os.PathLike[str] | Job,
    overrides: Iterable[str] = (),
    *,
    workspace: str | os.PathLike[str] | Workspace | None = None,
) -> Run:
    """Run a job on Ray, or continue it. Whatever the workspace already holds is reused."""
    job, workspace = load_job(job, overrides), Workspace.open(workspace)
    with cluster_for(job, workspace) as cluster:
        job = job.model_copy(update={"resources": cluster.resources})

        def train(experiment: "Experiment") -> None:
            from cingulum.workflows.launch import train_on_cluster

            train_on_cluster(experiment, workspace, cluster)

        return run_stages(job, workspace, cluster.map, train, cluster)


def run_stages(
    job: Job, workspace: Workspace, mapper: Mapper, train: Train, cluster: Cluster | None = None
) -> Run:
    """Run a job, spreading scans with `mapper`, and giving unfinished training to `train`.

    Trials and a study's runs go side by side on `cluster`, or without one take turns here.
    """
    if job.study and job.trains:
        return _run_study(job, job.study, workspace, mapper, train, cluster)
    people, prepared, start = prepare_job(job, workspace, mapper)
    quality = prepared.quality_page.scans_path
    if not job.trains:
        return Run(prepared.page, quality, any(cohort.synthetic for cohort in people.cohorts))

    # These import torch, which a job that is refused, or that only preprocesses, never waits for.
    from cingulum.workflows.experiment import plan_experiment
    from cingulum.workflows.reporting import write_report

    searched = None
    if job.search:
        from cingulum.workflows.search.run import search

        searched = search(job, people, prepared, start, cluster)
    experiment = plan_experiment(searched.job if searched else job, people, prepared, start, mapper)
    prepared.show_harmonisation(experiment.profiles)
    if not experiment.complete:
        train(experiment)
    written, results = write_report(experiment, people), experiment.results
    done = Run(
        written.report,
        quality,
        written.synthetic,
        results["pretrain"].folder.path("model") if "pretrain" in results else None,
        results["finetune"].folder.path("model") if "finetune" in results else None,
        written.predictions,
        written.metrics,
    )
    if not searched:
        return done
    return replace(
        done, search=searched.report, best_settings=searched.settings, optuna=searched.study
    )


def prepare_job(
    job: Job, workspace: Workspace, mapper: Mapper
) -> tuple[People, Preprocessed, Result | None]:
    """Check a job and preprocess its scans. The last item is the result that it starts from."""
    check_storage(workspace)
    job = add_synthetic_cohorts(job, workspace, mapper)
    checked, people, start = check_people(job, workspace, "run")
    return people, _preprocess(job, checked, people, workspace, mapper), start


def _run_study(
    job: Job,
    study: StudySettings,
    workspace: Workspace,
    mapper: Mapper,
    train: Train,
    cluster: Cluster | None,
) -> Run:
    check_storage(workspace)
    check_forecasts(job, workspace)
    say(f"The study has {len(list_runs(job))} runs.")
    job = add_synthetic_cohorts(job, workspace, mapper)
    if job.synthetic:  # Now they are cohorts like any other.
        check_forecasts(job.model_copy(update={"synthetic": {}}), workspace)
    checked, divided = check_study(job, study, workspace, "run")
    prepared = _preprocess(job, checked, divided[0][1], workspace, mapper)  # A fold has everyone.

    from cingulum.workflows.study.lanes import on_cluster, one_by_one
    from cingulum.workflows.study.run import run_study

    lanes = partial(on_cluster, cluster, workspace) if cluster else partial(one_by_one, train)
    written, model = run_study(job, study, divided, prepared, mapper, cluster, lanes)
    quality = prepared.quality_page.scans_path
    return Run(
        written.report,
        quality,
        written.synthetic,
        None,
        model,
        written.predictions,
        written.metrics,
    )


def _preprocess(
    job: Job, checked: Checked, people: People, workspace: Workspace, mapper: Mapper
) -> Preprocessed:
    for note in checked.notes:
        say(note)
    pilot = job.quality.pilot
    return preprocess_visits(
        workspace,
        pilot_rows(people.visits, pilot, job.quality.pilot_seed) if pilot else people.visits,
        people.cohorts,
        job.preprocess,
        job.quality,
        mapper,
        participant_level=people.terms.share_participant_level,
    )
