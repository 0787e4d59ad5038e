"""Runs a study: plans every run, trains them side by side, and has them reported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cingulum.distributed.cluster import Cluster
from cingulum.records.errors import InputError, TrainingError
from cingulum.records.mapper import Mapper
from cingulum.records.progress import progress, say
from cingulum.store.results import Result
from cingulum.workflows.experiment import Experiment, plan_experiment
from cingulum.workflows.job import Job
from cingulum.workflows.people import People
from cingulum.workflows.preprocess import Preprocessed
from cingulum.workflows.reporting import Written
from cingulum.workflows.search.run import Searched, search
from cingulum.workflows.starting_point import starting_point
from cingulum.workflows.study.ensemble import write_folds_model
from cingulum.workflows.study.people import with_volumes
from cingulum.workflows.study.plan import Partition, naming, runs_on
from cingulum.workflows.study.reporting import write_study_report
from cingulum.workflows.study.schedule import Lanes, train_all
from cingulum.workflows.study.settings import MAIN, StudySettings
from cingulum.workflows.study.tested import Cell, Failed, Tested
from cingulum.workflows.supervision import supervise, withhold_labels

_SHOWN = 5


@dataclass(frozen=True)
class _Ground:
    """A partition with its people and their volumes."""

    partition: Partition
    people: People
    prepared: Preprocessed

    def start(self, job: Job) -> Result | None:
        return starting_point(job, self.prepared.result.workspace, self.people, "run")


def run_study(
    job: Job,
    study: StudySettings,
    divided: Sequence[tuple[Partition, People]],
    prepared: Preprocessed,
    mapper: Mapper,
    cluster: Cluster | None,
    lanes: Lanes,
) -> tuple[Written, str]:
    """Return the report and the folds' ensemble. A failed run is raised after the report."""
    grounds = _with_common_tasks([_Ground(p, *with_volumes(its, prepared)) for p, its in divided])
    searches: dict[str, Searched] = {}
    jobs: dict[Cell, tuple[Job, _Ground]] = {}
    for ground in grounds:
        partition, best = ground.partition, None
        if job.search:
            say(f"Searching within {partition.title}.")
            main = partition.supported(partition.job)
            searches[partition.title] = search(
                main, ground.people, ground.prepared, ground.start(main), cluster
            )
            best = searches[partition.title].job
        jobs |= {cell: (its, ground) for cell, its in runs_on(partition, study, best)}

    rows = [label for _, label, _, _ in study.variants()]
    runs: dict[Cell, Experiment] = {}
    with progress("Planning runs", len(jobs)) as show:
        for cell in sorted(jobs, key=lambda cell: rows.index(cell.variant)):
            its, ground = jobs[cell]
            with naming(cell.title):
                runs[cell] = plan_experiment(
                    its, ground.people, ground.prepared, ground.start(its), mapper
                )
                _refuse_other_people(runs[cell], runs[replace(cell, variant=MAIN, kind="main")])
            show(len(runs))
    folds = [run for cell, run in runs.items() if cell.kind == "main" and cell.fold is not None]
    prepared.show_harmonisation(folds[0].profiles)

    reasons = train_all(runs, lanes, study.at_once)
    failed = [Failed(**vars(cell), reason=reason) for cell, reason in reasons.items()]
    tested = [
        Tested(**vars(cell), experiment=run, people=jobs[cell][1].people)
        for cell, run in runs.items()
        if cell not in reasons
    ]
    if not tested:
        raise TrainingError(_failure(failed, len(runs), ""))
    written = write_study_report(job, tested, searches, failed)
    if failed:
        raise TrainingError(
            _failure(failed, len(runs), f" The report marks them: {written.report}")
        )
    return written, write_folds_model(folds)


def _with_common_tasks(grounds: list[_Ground]) -> list[_Ground]:
    """Folds are averaged, and answer together. So an optional task is in all of them or in none."""
    folds = [ground for ground in grounds if ground.partition.fold is not None]
    classes = [
        {
            target.name: target.classes
            for job in [ground.partition.job]
            for target in supervise(job, withhold_labels(job, ground.prepared.visits)).targets
        }
        for ground in folds
    ]
    partly = {name for own in classes for name in own if any(name not in c for c in classes)}
    for name in classes[0].keys() - partly:
        if len({own[name] for own in classes}) > 1:
            raise InputError(f"The folds have different classes of {name!r}. Set its `classes`.")
    notes = [
        f"The task {name} was left out: some folds cannot train it." for name in sorted(partly)
    ]
    return [
        _Ground(
            replace(ground.partition, unsupported=frozenset(partly)),
            replace(ground.people, notes=[*ground.people.notes, *notes]),
            ground.prepared,
        )
        for ground in folds
    ] + grounds[len(folds) :]


def _refuse_other_people(run: Experiment, main: Experiment) -> None:
    """What the settings promise, checked on the visits themselves."""
    ids = ["person", "cohort", "visit", "split"]
    if not run.testing.visits[ids].equals(main.testing.visits[ids]):
        raise InputError(
            "It would be tested on other visits than the main job. Leave its `modalities` as "
            "they are, or run it as a study of its own."
        )


def _failure(failed: Sequence[Failed], runs: int, report: str) -> str:
    lines = [f"{run.title}: {run.reason}" for run in failed[:_SHOWN]]
    return (
        f"{len(failed)} of {runs} runs failed. Running the job again repeats only those.{report}\n"
        + "\n".join(lines)
    )
