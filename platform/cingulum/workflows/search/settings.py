"""What a search varies, what it maximises, and how long it goes on."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from cingulum.records.settings import Settings

DEFAULT_TRIALS = 30
MOST_TRIALS = 10_000
DEFAULT_SPACE = {
    "pretrain.weights.intra": {"low": 0.1, "high": 4, "log": True},
    "pretrain.weights.cross": {"low": 0.1, "high": 4, "log": True},
    "pretrain.weights.byol": {"low": 0.05, "high": 2, "log": True},
    "pretrain.weights.long": {"low": 0.05, "high": 2, "log": True},
    "pretrain.weights.long_cross": {"low": 0.01, "high": 1, "log": True},
    "pretrain.weights.site": {"low": 0.01, "high": 4, "log": True},
    "pretrain.temperature": {"low": 0.05, "high": 0.5, "log": True},
}


class Range(Settings):
    """Numbers from `low` to `high`. They are whole where the setting's are."""

    low: float
    high: float
    log: bool = False
    step: PositiveFloat | None = None

    @model_validator(mode="after")
    def _can_be_drawn_from(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be below `high`.")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("With `log`, `low` must be above 0, and there can be no `step`.")
        steps = (self.high - self.low) / self.step if self.step else 1
        if abs(steps - round(steps)) > 1e-9:
            raise ValueError("`high` must be a whole number of steps above `low`.")
        return self


class SearchSettings(Settings):
    # By a setting's dotted name: the keys of a `Range`, or a list of choices.
    space: dict[str, Any] = DEFAULT_SPACE
    objective: Literal["probe", "finetuned"] | None = None  # None: the probe, where it can tell
    seed: NonNegativeInt = 0
    early_stopping: bool = True
    grace: float = Field(0.1, gt=0, le=0.5)  # share of its steps that every trial gets
    reduction: int = Field(3, ge=2)  # one in so many goes on, for so many times the steps

    # These are no part of the search's key, so raising a budget continues it.
    trials: int | None = Field(None, ge=1, le=MOST_TRIALS)  # None: DEFAULT_TRIALS, unless `hours`
    hours: PositiveFloat | None = None
    workers: PositiveInt = 1  # of each trial
    at_once: PositiveInt | None = None  # trials; None: as many as the cluster has room for

    @property
    def most_trials(self) -> int | None:
        return self.trials or (None if self.hours else DEFAULT_TRIALS)

    @field_validator("space")
    @classmethod
    def _dotted(cls, space: dict[str, Any]) -> dict[str, Any]:
        """`KEY=VALUE` nests a name that files write with dots. No value takes a setting out."""
        flat: dict[str, Any] = {}
        for name, values in _leaves(space, ""):
            both = isinstance(values, dict) and isinstance(flat.get(name), dict)
            flat[name] = flat[name] | values if both else values
        return {name: values for name, values in flat.items() if values is not None}


def _leaves(group: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, values in group.items():
        keys = {str(key).strip().lower() for key in values} if isinstance(values, dict) else set()
        if keys and not keys & set(Range.model_fields):
            yield from _leaves(values, f"{prefix}{name}.")
        else:
            yield prefix + name, values
