"""A study's partitions of its people, and the runs that it makes on each."""

from dataclasses import dataclass
from typing import Any

from cingulum.records.errors import InputError
from cingulum.workflows.job import DEFAULT_TASKS, Job
from cingulum.workflows.job_file import overridden
from cingulum.workflows.study.settings import CROSS_VALIDATION, StudySettings
from cingulum.workflows.study.tested import Cell

# These decide who is split how, and whose scans pass; or they belong to the study as a whole.
_SHARED = ("cohorts", "synthetic", "split", "use", "tracer_family", "preprocess", "quality")
_WHOLE = ("name", "until", "study", "search", "searched")
_FREE_IN_A_TASK = {"weight", "uses_pet", "head", "landmarks", "optional"}


@dataclass(frozen=True)
class Partition:
    """One fold or one transfer. `job` is the main job on it, an ordinary job without a study."""

    protocol: str
    fold: int | None
    job: Job

    @property
    def title(self) -> str:
        return self.protocol if self.fold is None else f"fold {self.fold}"


def partitions(job: Job, study: StudySettings) -> list[Partition]:
    """Return the folds, then the transfers."""
    optional = {name: t.model_copy(update={"optional": True}) for name, t in DEFAULT_TASKS.items()}
    tasks = optional if job.tasks is None else job.tasks
    main = job.model_copy(update={"study": None, "tasks": tasks})
    folds = [
        Partition(CROSS_VALIDATION, fold, overridden(main, {"split": {"fold": fold}}, job.name))
        for fold in range(job.split.folds or 0)
    ]
    transfers = [
        Partition(f"trained on {name}", None, _trained_on(main, name)) for name in study.transfer
    ]
    return folds + transfers


def runs_on(partition: Partition, study: StudySettings) -> list[tuple[Cell, Job]]:
    """Return the main job and the variants that reach this partition, each as an ordinary job."""
    runs = []
    for kind, label, change, reach in study.variants():
        if partition.fold is None:  # With one training cohort, there is none to choose among.
            reached = reach.transfer and "pretrain_on" not in change
        else:
            reached = reach.folds is None or partition.fold in reach.folds
        if reached:
            cell = Cell(label, kind, partition.protocol, partition.fold)
            runs.append((cell, _variant(partition.job, label, change)))
    return runs


def _trained_on(job: Job, name: str) -> Job:
    """Every other cohort is external, and so absent from every fitted stage."""
    cohorts = [
        cohort.model_dump() | {"role": "train" if own else "external"}
        for cohort in job.cohorts
        for own in [cohort.name.casefold() == name.casefold()]
    ]
    change = {
        "cohorts": cohorts,
        "split": {"folds": None, "test": 0},
        "pretrain_on": None,
        "tasks": {task: {"optional": True} for task in job.tasks or ()},
    }
    return overridden(job, change, job.name)


def _variant(main: Job, label: str, change: dict[str, Any]) -> Job:
    row = f"The study's row {label!r}"
    for name in (*_SHARED, *_WHOLE):
        if name in change:
            why = "its split or its test people" if name in _SHARED else "the study as a whole"
            raise InputError(
                f"{row} sets `{name}`, which would change {why}. Rows are compared on the same "
                "people: remove the setting, or run it as a study of its own."
            )
    job = overridden(main, change, row)
    if not set(job.modalities) <= set(main.modalities):
        raise InputError(f"{row} adds a modality, and so people. Give the main job every modality.")
    for name, task in (DEFAULT_TASKS if job.tasks is None else job.tasks).items():
        own = (main.tasks or {}).get(name)
        if own is None or own.model_dump(exclude=_FREE_IN_A_TASK) != task.model_dump(
            exclude=_FREE_IN_A_TASK
        ):
            raise InputError(
                f"{row} adds or redefines the task {name!r}, so it would be scored on other "
                "labels than the main job. Define the task in the main job."
            )
    where = {"address", "labels"}
    if job.resources.model_dump(include=where) != main.resources.model_dump(include=where):
        raise InputError(f"{row} names other nodes. Set `address` and `labels` in the main job.")
    return job
