"""A job's tasks and covariates, bound to the training people."""

import math
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from cingulum.learning.covariates import Covariate, choose_covariates
from cingulum.learning.targets import Target, bind
from cingulum.learning.tasks import PET_DERIVED, Task
from cingulum.records.documents import did_you_mean
from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.workflows.job import DEFAULT_TASKS, Job


@dataclass(frozen=True)
class Supervision:
    targets: tuple[Target, ...]
    covariates: tuple[Covariate, ...]
    notes: list[str]

    @property
    def predicted(self) -> set[str]:
        return {column for target in self.targets for column in target.columns}


def supervise(job: Job, visits: pd.DataFrame) -> Supervision:
    """Bind the tasks and covariates. Only rows whose `split` is "train" are read."""
    training, notes, targets = visits[visits["split"] == "train"], [], []
    for name, task in _tasks(job, visits).items():
        try:
            targets.append(bind(name, task, training))
        except InputError as error:
            if job.tasks is not None:
                raise
            notes.append(f"A default task was left out. {error}")
    if not targets and job.until == "evaluate":
        raise InputError(
            f"There is nothing to predict. {' '.join(notes)} Name a task under `tasks`, "
            "or set `until: pretrain`."
        )
    predicted = {column for target in targets for column in target.columns}
    named = None if job.covariates is None else [_column(c, visits) for c in job.covariates]
    if any(column.casefold() in PET_DERIVED for column in predicted):
        for column in set(named or ()) - predicted:
            if column.casefold() in PET_DERIVED:
                raise InputError(
                    f"The covariate {column!r} comes from PET, which also defines a task's label. "
                    "Remove it from `covariates`."
                )
    covariates = choose_covariates(named, predicted, training)
    inputs = [covariate.column for covariate in covariates]
    if "suvr" in (*predicted, *inputs) and visits["tracer"][visits["suvr"].notna()].nunique() > 1:
        raise InputError(
            "The column `suvr` mixes tracers, whose SUVRs are not comparable. Use a column in "
            "Centiloids, or a cohort of one tracer."
        )
    for column in inputs:
        if missing := visits[column].isna().sum():
            notes.append(f"{missing} visits lack the covariate {column}, and get a neutral value.")
    return Supervision(tuple(targets), covariates, notes)


def withhold_labels(job: Job, visits: pd.DataFrame) -> pd.DataFrame:
    """Blank the labels of all but the share `job.labels` of the training people."""
    if job.labels == 1:
        return visits
    people = sorted(
        set(visits["person"][visits["split"] == "train"]), key=lambda p: content_key(job.seed, p)
    )
    columns = {c for name, task in _tasks(job, visits).items() for c in task.columns(name)}
    hidden = visits["person"].isin(people[math.ceil(job.labels * len(people)) :])
    visits = visits.copy()
    visits.loc[hidden, visits.columns.intersection([*columns, "diagnosis", "amyloid"])] = None
    return visits


def _tasks(job: Job, visits: pd.DataFrame) -> dict[str, Task]:
    """Return the tasks with their columns spelled as the cohorts spell them."""
    tasks = {}
    for name, task in (DEFAULT_TASKS if job.tasks is None else job.tasks).items():
        columns = [_column(column, visits) for column in task.columns(name)]
        tasks[name] = task.model_copy(update=dict(zip(("column", "event"), columns, strict=False)))
    return tasks


def _column(name: str, visits: pd.DataFrame) -> str:
    with suppress(StopIteration):
        return next(column for column in visits if column.casefold() == name.strip().casefold())
    raise InputError(f"No cohort has a column {name!r}. {did_you_mean(name, visits.columns)}")
