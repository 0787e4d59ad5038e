"""Where a job runs, and on how much. None of this is part of a result's key."""

import re
from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator, model_validator

from cingulum.records.settings import LABEL, Settings

COMPUTE_LABEL = "cingulum/compute"  # on a node: the name that licence grants give to its place
_KEY = re.compile(rf"(?:{LABEL}/)?{LABEL}")
_SELECTOR = re.compile(rf"!?(?:in\({LABEL}(?:, ?{LABEL})*\)|{LABEL})")


class Resources(Settings):
    address: str | None = None  # of a Ray cluster; None starts a private Ray on this machine
    workers: PositiveInt | None = None  # None: one for each of this machine's GPUs, else one
    min_workers: PositiveInt | None = None  # the fewest to go on with; None: all of `workers`
    gpu: bool | None = None  # None: where there is one, or the autoscaler can start one
    cpus_per_worker: PositiveInt | None = None  # None: a CPU worker's share of a node; 1 with a GPU
    cache_gb: NonNegativeFloat = 50  # of a remote workspace's volumes, on each node
    max_failures: NonNegativeInt = 3  # restarts after a worker dies
    labels: dict[str, str] = {}  # a Ray label selector for all that touches data  # noqa: RUF012

    @field_validator("address")
    @classmethod
    def _holds_no_secret(cls, address: str | None) -> str | None:
        if address and re.search("[@?]", address):
            raise ValueError("An address must not hold credentials. Set RAY_AUTH_TOKEN instead.")
        return address

    @field_validator("labels")
    @classmethod
    def _are_selectors(cls, labels: dict[str, str]) -> dict[str, str]:
        for key, value in labels.items():
            if not _KEY.fullmatch(key) or not _SELECTOR.fullmatch(value):
                raise ValueError(
                    f"`{key}: {value}` is no label selector. Write it as in "
                    '{zone: a}, {zone: "in(a, b)"} or {ray.io/market-type: "!spot"}.'
                )
        return labels

    @model_validator(mode="after")
    def _range_is_ordered(self) -> Self:
        if self.min_workers and self.min_workers > (self.workers or 0):
            raise ValueError("`min_workers` needs `workers`, the most to use, to be as large.")
        return self

    def __str__(self) -> str:
        fewest = f"{self.min_workers} to " if self.min_workers not in (None, self.workers) else ""
        cpus = f" of {self.cpus_per_worker} CPU(s)" if self.cpus_per_worker else ""
        device = "GPU" if self.gpu else "CPU"
        return f"{fewest}{self.workers or 1} {device} worker(s){cpus}{on_labels(self.labels)}"


def on_labels(labels: dict[str, str]) -> str:
    pairs = ", ".join(f"{key}={value}" for key, value in labels.items())
    return f" on nodes with {pairs}" if labels else ""
