"""95% intervals from resampling subjects, within folds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from cingulum.metrics.weights import Array, Measure, Undefined

SAMPLES = 1000
_USABLE_SHARE = 0.9  # of a fold's resamples must support a metric for it to get an interval
_BLOCK = 6_000_000  # weights handled at a time, which bounds the memory


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. Where either is None, or needs care, `reason` says why."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str = ""

    def noting(self, note: str) -> "Estimate":
        return replace(self, reason="; ".join(filter(None, (self.reason, note))))


@dataclass(frozen=True)
class Draws:
    """A metric's value and its resampled values. Where either is absent, `reason` says why."""

    value: float | None = None
    samples: Array = field(default_factory=lambda: np.empty(0))
    reason: str = ""
    note: str = ""

    def estimate(self) -> Estimate:
        """The percentile interval, widened where it would miss the value, as ECE's can."""
        if self.value is None or self.reason:
            return Estimate(self.value, reason=self.reason).noting(self.note)
        low, high = np.nanpercentile(self.samples, [2.5, 97.5]).tolist()
        flat = "all resamples agree: the interval is too narrow"
        low, high = min(low, self.value), max(high, self.value)
        return Estimate(self.value, low, high, flat if high - low < 1e-12 else "").noting(self.note)


class Bootstrap:
    """Seeded resamples of some subjects. Every measure meets the same ones, so they can be paired.

    `folds` [n] gives each subject's fold, and `keep` [n] limits the resampling to a subgroup.
    Scores of different folds are not on one scale: a metric is computed in each, and averaged.
    """

    def __init__(self, folds: ArrayLike, keep: ArrayLike | None = None, seed: int = 0) -> None:
        folds = np.asarray(folds)
        rows = np.arange(len(folds)) if keep is None else np.flatnonzero(keep)
        self.folds = {name: rows[folds[rows] == name] for name in np.unique(folds[rows])}
        self._seed = seed
        empty = ", ".join(str(name) for name in np.unique(folds) if name not in self.folds)
        self._note = empty and f"without fold {empty}, where no subject counts"

    def draws(self, measure: Measure) -> Draws:
        per_fold = []
        resamples = _resamples(tuple(map(len, self.folds.values())), self._seed)
        for (name, rows), counts in zip(self.folds.items(), resamples, strict=True):
            width = max(1, _BLOCK // len(rows))
            blocks = (counts[:, start : start + width] for start in range(0, SAMPLES + 1, width))
            try:
                values = np.concatenate([measure.over(rows, b.astype(float)) for b in blocks])
                if not np.isfinite(values[0]):
                    raise Undefined("the values do not vary enough")
            except Undefined as reason:
                where = f"in fold {name}, " if len(self.folds) > 1 and measure.columns else ""
                return Draws(reason=f"{where}{reason}")
            per_fold.append(values)
        if not per_fold:
            return Draws(reason="there are no subjects")
        values = np.mean(per_fold, axis=0)
        usable = np.isfinite(per_fold).mean(axis=1).min()
        if usable < _USABLE_SHARE or min(map(len, self.folds.values())) < 3:
            return Draws(
                float(values[0]), reason="too few subjects for an interval", note=self._note
            )
        return Draws(float(values[0]), values[1:], note=self._note)

    def estimates(self, measures: dict[str, Measure]) -> dict[str, Estimate]:
        return {name: self.draws(measure).estimate() for name, measure in measures.items()}


class Estimates(Mapping[str, Estimate]):
    """Metrics by name. Each is resampled once, when it is first asked for."""

    def __init__(self, measures: Mapping[str, tuple[Bootstrap, Measure]]) -> None:
        self.measures = measures
        self._draws: dict[str, Draws] = {}

    def draws(self, name: str) -> Draws:
        if name not in self._draws:
            bootstrap, measure = self.measures[name]
            self._draws[name] = bootstrap.draws(measure)
        return self._draws[name]

    def value(self, name: str) -> float:
        """The value alone, without resampling. It is NaN where it is undefined."""
        bootstrap, measure = self.measures[name]
        folds = bootstrap.folds.values()
        try:
            values = [measure.over(rows, np.ones((len(rows), 1))) for rows in folds]
        except Undefined:
            return np.nan
        return float(np.mean(values)) if values else np.nan

    def people(self, name: str) -> int:
        return sum(map(len, self.measures[name][0].folds.values()))

    def __getitem__(self, name: str) -> Estimate:
        return self.draws(name).estimate()

    def __contains__(self, name: object) -> bool:
        return name in self.measures

    def __iter__(self) -> Iterator[str]:
        return iter(self.measures)

    def __len__(self) -> int:
        return len(self.measures)


@lru_cache(maxsize=16)
def _resamples(sizes: tuple[int, ...], seed: int) -> list[Array]:
    generator = np.random.default_rng(seed)
    return [_counts(people, generator) for people in sizes]


def _counts(people: int, generator: np.random.Generator) -> Array:
    """How often each person is drawn: [people, 1 + SAMPLES]. Column 0 is the data as they are."""
    counts = np.ones((people, SAMPLES + 1), np.uint8)
    width = max(1, _BLOCK // people)
    for start in range(1, SAMPLES + 1, width):
        block = counts[:, start : start + width]
        samples = np.arange(block.shape[1])[:, None]
        drawn = generator.integers(people, size=(len(samples), people)) + samples * people
        block[:] = np.bincount(drawn.ravel(), minlength=block.size).reshape(-1, people).T
    return counts
