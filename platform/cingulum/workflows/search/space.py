"""The settings that a search varies, checked against its job, and the job of each trial."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, reduce
from typing import Any

from cingulum.records.documents import did_you_mean, parse, read_document, respell
from cingulum.records.errors import InputError
from cingulum.records.shipped import shipped
from cingulum.workflows.job import DEFAULT_TASKS, Job
from cingulum.workflows.job_file import merge, overridden
from cingulum.workflows.search.settings import Range

_SOURCE = "A trial of `search`"
_MOST_CHOICES = 200
_AFTER_PRETRAINING = ("finetune.*", "covariates")
_UNSEEN_BY_PROBE = (*_AFTER_PRETRAINING, "tasks.*.head", "tasks.*.landmarks", "tasks.*.uses_pet")
_SEARCHABLE = (*_UNSEEN_BY_PROBE, "pretrain.*", "pretrain_on", "network.*", "harmonise.*", "seed")
_OF_COMPARISONS = (
    "method.learning_rate",
    "finetune.steps",
    "finetune.batch",
    "harmonise.*",
    "seed",
)
_LOSS_SETTINGS = ("pretrain.weights.*", "pretrain.temperature", "finetune.distillation")
_TASK_WEIGHT = "finetune.weights."


@dataclass(frozen=True)
class Dimension:
    """A `Range`, or else choices. Optuna stores a choice by its label: a list is written out."""

    range: Range | None = None
    whole: bool = False
    choices: tuple[Any, ...] = ()

    def __str__(self) -> str:
        if (span := self.range) is None:
            return ", ".join(map(str, self.labels))
        spacing = f" in steps of {span.step:g}" if span.step else ", logarithmic" * span.log
        return f"{span.low:g} to {span.high:g}{spacing}"

    @property
    def labels(self) -> list[Any]:
        return [label(choice) for choice in self.choices]

    def value(self, drawn: Any) -> Any:
        return drawn if self.range else self.choices[self.labels.index(drawn)]

    def holds(self, value: Any) -> bool:
        if self.range is None:
            return value in self.choices
        if value is None or not self.range.low <= value <= self.range.high:
            return False
        steps = (value - self.range.low) / self.range.step if self.range.step else 0
        return abs(steps - round(steps)) < 1e-9


class Space:
    """Raises `InputError` unless every choice, and each end of every range, gives a valid job."""

    def __init__(self, job: Job) -> None:
        assert job.search is not None
        self.job, self.settings = job, job.search
        if job.until == "preprocess" or job.quality.pilot or job.method.original.linear:
            raise InputError("The job has no training that can be searched. Remove `search`.")
        names = {_spelled(job, name): name for name in self.settings.space}
        if not names or len(names) < len(self.settings.space):
            raise InputError("`search.space` must name at least one setting, and each one once.")
        unseen = [name for name in names if _among(name, _UNSEEN_BY_PROBE) or not job.method.ours]
        probed = job.pretrain.steps and not unseen
        self.objective = self.settings.objective or ("probe" if probed else "finetuned")
        if self.objective == "probe" and not probed:
            cause = f"{unseen[0]} acts after it" if unseen else "`pretrain.steps` is 0"
            raise InputError(f"The probe scores pretraining, and {cause}. Use `finetuned`.")
        idle = [name for name in names if name.startswith("pretrain")]
        if idle and not job.pretrain.steps:  # The search's key would lack the pretraining too.
            raise InputError(
                f"The search varies {idle[0]}, but `pretrain.steps` is 0. Raise it, or name "
                "other settings under `search.space`."
            )
        self.stage = "pretrain" if self.objective == "probe" else "finetune"
        self.varies_pretraining = not all(_among(name, _AFTER_PRETRAINING) for name in names)
        self.trial_job({})
        self.dimensions = {
            name: self._dimension(name, self.settings.space[names[name]]) for name in sorted(names)
        }

    @cached_property
    def references(self) -> dict[str, dict[str, Any]]:
        """The first trials: the paper's loss settings, then the job's own where they differ.

        A value that lies outside the space is left for the sampler to draw.
        """
        preset = read_document(str(shipped("configs/presets/as-published.yaml")))
        published = overridden(Job(cohorts=self.job.cohorts, tasks=self.job.tasks), preset, _SOURCE)
        own = {name: value_of(self.job, name) for name in self.dimensions}
        paper = own | {
            name: value_of(published, name)
            for name in own
            if _among(name, (*_LOSS_SETTINGS, f"{_TASK_WEIGHT}*"))
        }
        found: dict[str, dict[str, Any]] = {}
        for title, values in {"paper": paper, "job": own}.items():
            held = {n: label(v) for n, v in values.items() if self.dimensions[n].holds(v)}
            if held and held not in found.values():
                found[title if len(held) == len(values) else f"{title}, in part"] = held
        return found

    def values(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        """Turn Optuna's parameters into the settings' values."""
        return {name: each.value(drawn[name]) for name, each in self.dimensions.items()}

    def job_with(self, values: Mapping[str, Any]) -> Job:
        """Return the job with `values` in place of its search."""
        return overridden(self.job, nested(values) | {"search": None}, _SOURCE)

    def trial_job(self, values: Mapping[str, Any]) -> Job:
        """Return that job as a trial runs it: up to the objective, on the trial's workers."""
        resources = {"workers": self.settings.workers, "min_workers": None}
        until = "pretrain" if self.stage == "pretrain" else "evaluate"
        changes = {"until": until, "study": None, "resources": resources}
        return overridden(self.job_with(values), changes, _SOURCE)

    def _dimension(self, name: str, given: Any) -> Dimension:
        def checked(value: Any) -> Any:
            return value_of(self.trial_job({name: value}), name)

        where = f"`search.space`, {name}"
        if isinstance(given, list | tuple) and len(given) <= _MOST_CHOICES:
            choices = tuple(map(checked, given))
            if len({label(choice) for choice in choices}) == len(choices) > 1:
                return Dimension(choices=choices)
        if not isinstance(given, dict):
            raise InputError(
                f"{where}: give a range, as in {{low: 0.1, high: 1, log: true}}, or a list of 2 "
                f"to {_MOST_CHOICES} different choices."
            )
        span = parse(Range, given, where)
        low, _ = checked(span.low), checked(span.high)
        if type(low) not in (int, float):
            raise InputError(f"{where} is no number. Give a list of choices.")
        whole = isinstance(low, int)
        checked(low + (span.step or int(whole)))
        return Dimension(span, whole)


def label(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted names into groups of settings."""
    groups = (
        reduce(lambda inner, key: {key: inner}, reversed(name.split(".")), value)
        for name, value in values.items()
    )
    return reduce(merge, groups, {})


def value_of(job: Job, name: str) -> Any:
    """Return a setting by its dotted name, as a job file would give it."""
    if name.startswith(_TASK_WEIGHT):
        task, tasks = name.removeprefix(_TASK_WEIGHT), job.tasks or DEFAULT_TASKS
        if task not in tasks:
            raise InputError(f"`search.space`: {task} is no task. {did_you_mean(task, tasks)}")
        return job.finetune.weights.get(task, tasks[task].weight)
    value: Any = job.model_dump(mode="json")
    for key in name.split("."):
        if not isinstance(value, dict) or key not in value:
            raise InputError(
                f"`search.space`: the job has no setting {name}. A range has `low` and `high`, "
                "and a task must be named under `tasks`."
            )
        value = value[key]
    if isinstance(value, dict):
        raise InputError(f"`search.space`: {name} is a group. Name the settings in it one by one.")
    return value


def _spelled(job: Job, name: str) -> str:
    """Return `name` as the job spells it, if it may be searched."""
    group, parts = respell(Job, nested({name: None}), "`search.space`"), []
    while group:
        ((key, group),) = group.items()
        parts.append(key)
    name = ".".join(parts)
    if _among(name, ("tasks.*.weight",)):
        raise InputError(
            f"{name} also weights the objective, so a search would favour the easiest task. "
            f"Search {_TASK_WEIGHT}{parts[1]}, its weight in the loss alone."
        )
    value_of(job, name)
    if not job.method.ours and not _among(name, _OF_COMPARISONS):
        raise InputError(
            f"{name} cannot be searched for {job.method.title}. Name some of these under "
            f"`search.space`: {', '.join(_OF_COMPARISONS)}."
        )
    if job.method.ours and not _among(name, _SEARCHABLE):
        raise InputError(
            f"{name} cannot be searched: trials must be scored on the same people and tasks, and "
            f"differ in the model alone. These can: {', '.join(_SEARCHABLE)}."
        )
    return name


def _among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
