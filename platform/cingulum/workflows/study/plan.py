"""A study's partitions of its people, and the runs that it makes on each."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cingulum.records.errors import CingulumError, InputError
from cingulum.workflows.job import DEFAULT_TASKS, Job
from cingulum.workflows.job_file import overridden
from cingulum.workflows.study.settings import CROSS_VALIDATION, StudySettings
from cingulum.workflows.study.tested import Cell, place_title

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
    unsupported: frozenset[str] = frozenset()  # optional tasks that no run here is to have

    @property
    def title(self) -> str:
        return place_title(self.protocol, self.fold)

    def supported(self, job: Job) -> Job:
        dropped = dict.fromkeys(self.unsupported.intersection(job.tasks or ()), "off")
        return overridden(job, {"tasks": dropped}, job.name) if dropped else job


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


def runs_on(
    partition: Partition, study: StudySettings, best: Job | None = None
) -> list[tuple[Cell, Job]]:
    """Return the main job and the variants that reach this partition, each as an ordinary job.

    `best` is what a search on this partition chose. It holds for every row of the same method.
    """
    runs, main = [], partition.job.model_copy(update={"search": None})
    searched = best and best.model_copy(update={"tasks": (main.tasks or {}) | (best.tasks or {})})
    for kind, label, change, reach in study.variants():
        if partition.fold is None:  # With one training cohort, there is none to choose among.
            reached = reach.transfer and "pretrain_on" not in change
        else:
            reached = reach.folds is None or partition.fold in reach.folds
        if reached:
            cell = Cell(label, kind, partition.protocol, partition.fold)
            job = _variant(main, label, change)
            if searched and job.method.name == main.method.name:
                job = _variant(searched, label, change)
            job = job.model_copy(update={"name": f"{main.name}: {cell.title}"})
            runs.append((cell, partition.supported(job)))
    return runs


@contextmanager
def naming(title: str) -> Iterator[None]:
    """Say in a refusal which of a study's many runs it is about."""
    try:
        yield
    except CingulumError as error:
        error.args = (f"{title}: {error}",)
        raise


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
    if "mri" in main.modalities and "mri" not in job.modalities:
        raise InputError(
            f"{row} drops the MRI, and so every test person without a PET. Run it as a study of "
            "its own."
        )
    if not job.tasks:
        raise InputError(f"{row} has no task. Keep at least one of the main job's.")
    for name, task in job.tasks.items():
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
