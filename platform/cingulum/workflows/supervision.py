"""A job's tasks and covariates, bound to the training people."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from cingulum.learning.baselines.inputs import denied, measure_columns, why_not
from cingulum.learning.baselines.settings import Method
from cingulum.learning.covariates import Covariate, choose_covariates
from cingulum.learning.targets import Target, bind
from cingulum.learning.tasks import PET_DERIVED, Task
from cingulum.records.documents import did_you_mean
from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.workflows.job import DEFAULT_TASKS, Job

_MOST_FOR_VOXELS = 10_000  # training people; their products with one another must fit in memory


@dataclass(frozen=True)
class Supervision:
    targets: tuple[Target, ...]
    covariates: tuple[Covariate, ...]
    notes: list[str]
    predicted: frozenset[str]  # the columns of the job's tasks, those of `left_out` too
    # Of a comparison method, by task: why it has no head, and the covariates that a head is denied.
    left_out: dict[str, str] = field(default_factory=dict)
    withheld: dict[str, list[str]] = field(default_factory=dict)


def supervise(job: Job, visits: pd.DataFrame) -> Supervision:
    """Bind the tasks and covariates. Only rows whose `split` is "train" are read."""
    training, notes, targets = visits[visits["split"] == "train"], [], []
    for name, task in _tasks(job, visits).items():
        try:
            targets.append(bind(name, task, training))
        except InputError as error:
            if not _may_be_left_out(job, task):
                raise
            kind = "An optional" if task.optional else "A default"
            notes.append(f"{kind} task was left out. {error}")
    if not targets and job.until == "evaluate":
        raise InputError(
            f"There is nothing to predict. {' '.join(notes)} Name a task under `tasks`, "
            "or set `until: pretrain`."
        )
    predicted = frozenset(column for target in targets for column in target.columns)
    named = None if job.covariates is None else [_column(c, visits) for c in job.covariates]
    if any(column.casefold() in PET_DERIVED for column in predicted):
        for column in set(named or ()) - predicted:
            if column.casefold() in PET_DERIVED:
                raise InputError(
                    f"The covariate {column!r} comes from PET, which also defines a task's label. "
                    "Remove it from `covariates`."
                )
    covariates = choose_covariates(named, predicted, training)
    supervision = Supervision(tuple(targets), covariates, notes, predicted)
    if not job.method.ours:
        supervision = _for_comparison(job.method, supervision, training)
    inputs = [covariate.column for covariate in supervision.covariates]
    if "suvr" in (*predicted, *inputs) and visits["tracer"][visits["suvr"].notna()].nunique() > 1:
        raise InputError(
            "The column `suvr` mixes tracers, whose SUVRs are not comparable. Use a column in "
            "Centiloids, or a cohort of one tracer."
        )
    for column in inputs:
        if missing := visits[column].isna().sum():
            note = f"{missing} visits lack the covariate {column}, and get a neutral value."
            if bare := set(visits["cohort"]) - set(visits["cohort"][visits[column].notna()]):
                note += f" No one in {' or '.join(sorted(bare))} has it."
            supervision.notes.append(note)
    return supervision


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


def _for_comparison(method: Method, ours: Supervision, training: pd.DataFrame) -> Supervision:
    """Keep the tasks that the method can learn, with a Cox head for survival. Add its columns."""
    left_out = {t.name: why for t in ours.targets if (why := why_not(method, t, training))}
    notes = [f"{method.title} does not predict {name}. {why}" for name, why in left_out.items()]
    targets = tuple(
        target.model_copy(update={"kind": "cox", "cuts": ()}) if target.survival else target
        for target in ours.targets
        if target.name not in left_out
    )
    if ours.targets and not targets:
        raise InputError(f"{' '.join(notes)} Choose another method, or add a task that it can do.")
    if method.needs:
        scans = " and ".join(map(str.upper, method.needs))
        notes.append(f"{method.title} learns from and scores only visits with {scans}.")
    measure_columns(method.measures, training, targets)
    if method.name == "voxels" and training["person"].nunique() > _MOST_FOR_VOXELS:
        raise InputError(f"{method.title} takes {_MOST_FOR_VOXELS:,} training people at most.")

    if method.columns is None:
        known = {c.casefold(): c for c in training if training[c].notna().any()}
        columns = [known[name] for name in method.original.columns if name in known]
        if lacking := [name for name in method.original.columns if name not in known]:
            notes.append(f"{method.title} does without {', '.join(lacking)}: no one has a value.")
        if method.name == "clinical" and not columns:
            raise InputError(f"{notes[-1]} Name the cohorts' own under `method.columns`.")
    else:
        columns = [_column(column, training) for column in method.columns]
    shared = [covariate.column for covariate in ours.covariates]
    columns = [column for column in dict.fromkeys(columns) if column not in shared]
    if not (method.original.reads or shared or columns):
        raise InputError(f"{method.title} has nothing to read. Name some `covariates`.")
    if columns:
        notes.append(f"Besides the job's covariates, {method.title} reads {', '.join(columns)}.")
    withheld = {
        t.name: found for t in targets if (found := [c for c in columns if denied(method, c, t)])
    }
    notes += [
        f"{method.title} predicts {name} without {', '.join(found)}, which could give it away."
        for name, found in withheld.items()
    ]
    covariates = ours.covariates + choose_covariates(columns, (), training)
    return Supervision(targets, covariates, ours.notes + notes, ours.predicted, left_out, withheld)


def _may_be_left_out(job: Job, task: Task) -> bool:
    return job.tasks is None or task.optional


def _tasks(job: Job, visits: pd.DataFrame) -> dict[str, Task]:
    """Return the tasks with their columns spelled as the cohorts spell them."""
    tasks = {}
    for name, task in (DEFAULT_TASKS if job.tasks is None else job.tasks).items():
        try:
            columns = [_column(column, visits) for column in task.columns(name)]
        except InputError:
            if not _may_be_left_out(job, task):
                raise
            columns = list(task.columns(name))  # `bind` says what is missing.
        tasks[name] = task.model_copy(update=dict(zip(("column", "event"), columns, strict=False)))
    return tasks


def _column(name: str, visits: pd.DataFrame) -> str:
    with suppress(StopIteration):
        return next(column for column in visits if column.casefold() == name.strip().casefold())
    raise InputError(f"No cohort has a column {name!r}. {did_you_mean(name, visits.columns)}")
