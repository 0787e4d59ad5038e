"""What every metric is built from.

A metric is a function `metric(weights, *columns) -> [B]`. Each column has a row per person, and
`weights[i, b]` says how often person i is in resample b, so one call serves all resamples. A
metric raises `Undefined` where the people as a whole cannot support it, and gives NaN for a
resample that cannot.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cingulum.records.errors import CingulumError

Array = NDArray[Any]
_WIDE = 200  # From this many resamples, adding row by row is faster than numpy's cumsum.


class Undefined(CingulumError):
    """The data cannot support a metric. The message is the reason, and describes no one person."""


class Measure:
    """A metric with the columns that it is to be computed from."""

    def __init__(self, metric: Callable[..., Array], *columns: ArrayLike) -> None:
        self.metric = metric
        self.columns = [np.asarray(column) for column in columns]
        if len({len(column) for column in self.columns}) > 1:
            raise ValueError("The columns of a metric must have one row per person each.")

    def over(self, rows: Array, weights: Array) -> Array:
        """Return the metric of `rows` [n] under each column of `weights` [n, B]."""
        columns = [column[rows] for column in self.columns]
        if not len(rows):
            raise Undefined("there are no subjects")
        if not all(np.isfinite(column).all() for column in columns):
            raise Undefined("some values are missing or infinite")
        return self.metric(weights, *columns)

    def value(self) -> float:
        """Return the metric of everyone, or raise `Undefined`."""
        people = len(self.columns[0])
        value = float(self.over(np.arange(people), np.ones((people, 1)))[0])
        if not np.isfinite(value):
            raise Undefined("the values do not vary enough")
        return value


def undefined(reason: str) -> Measure:
    """Return a measure that is known beforehand to be undefined."""

    def metric(weights: Array) -> Array:
        raise Undefined(reason)

    return Measure(metric)


def within_folds(measure: Measure, folds: Array) -> Measure:
    """Return the mean of a measure over the folds that support it, weighted by their subjects.

    It is for groups so small that some folds lack a class or an event.
    """

    def metric(weights: Array, folds: Array, *columns: Array) -> Array:
        values, sizes, reasons = [], [], []
        for fold in np.unique(folds):
            rows = folds == fold
            try:
                values.append(measure.metric(weights[rows], *(column[rows] for column in columns)))
                sizes.append(weights[rows].sum(axis=0) * np.isfinite(values[-1]))
            except Undefined as reason:
                reasons.append(str(reason))
        if not values:
            raise Undefined(f"within folds, {reasons[0]}")
        return ratio(np.nansum(np.multiply(values, sizes), axis=0), np.sum(sizes, axis=0))

    names, numbers = np.unique(folds, return_inverse=True)
    if len(names) < 2 or not measure.columns:
        return measure
    return Measure(metric, numbers, *measure.columns)


def supporting(measure: Measure, folds: Array, rows: Array) -> int:
    """Count those of `rows` whose folds support a measure, as in `within_folds`."""
    count = 0
    for fold in np.unique(folds[rows]):
        own = rows[folds[rows] == fold]
        with suppress(Undefined):
            count += len(own) * bool(np.isfinite(measure.over(own, np.ones((len(own), 1)))[0]))
    return count


def ratio(top: Array, bottom: Array) -> Array:
    """Divide, with NaN where `bottom` is not positive."""
    top, bottom = np.broadcast_arrays(top, bottom)
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def mean(weights: Array, values: Array) -> Array:
    """The mean of `values` [n] or [n, k] in each resample: [B] or [k, B]."""
    return ratio(values.T @ weights, weights.sum(axis=0))


def variance(weights: Array, values: Array) -> Array:
    """Σ(x − mean)² / n in each resample. It is exactly 0 where only rounding makes it more."""
    centred = values - values.mean()
    square = mean(weights, centred**2)
    spread = square - mean(weights, centred) ** 2
    return np.where(spread > 1e-12 * square + 1e-28 * np.mean(values**2.0), spread, 0.0)


def mass_below(weights: Array, keys: Array, cuts: Array) -> Array:
    """Sum the rows of `weights` [n, B] whose key is less than each of `cuts`: [*cuts.shape, B]."""
    order = np.argsort(keys, kind="stable")
    running = np.zeros((len(keys) + 1, weights.shape[1]))
    if weights.shape[1] < _WIDE:
        np.cumsum(weights[order], axis=0, out=running[1:])
    else:
        for place, row in enumerate(order.tolist()):
            np.add(running[place], weights[row], out=running[place + 1])
    return running[np.searchsorted(keys[order], cuts)]
