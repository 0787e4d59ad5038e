"""Two-sided tests of whether two models differ on the same subjects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cingulum.metrics.bootstrap import Draws, Estimate
from cingulum.metrics.classification import require_both_classes
from cingulum.metrics.weights import Array, Undefined


@dataclass(frozen=True)
class Comparison:
    """Model `a` against `b`. Where a p value is None, `reason` says why."""

    a: str
    b: str
    metric: str
    difference: Estimate  # a − b
    delong_p: float | None
    bootstrap_p: float | None
    reason: str
    by_delong: bool  # whether that test applies
    delong_p_holm: float | None = None
    bootstrap_p_holm: float | None = None


def compare(
    a: str, b: str, metric: str, gap: Draws, by_delong: Callable[[], tuple[float, float]] | None
) -> Comparison:
    """Test the `difference` of two models' draws, and run `delong` where the metric is an AUC."""
    bootstrapped, reason = _attempt(lambda: bootstrap_p(gap))
    exact, why = _attempt(lambda: by_delong()[1]) if by_delong else (None, "")
    return Comparison(
        a, b, metric, gap.estimate(), exact, bootstrapped, why or reason, bool(by_delong)
    )


def corrected(family: Sequence[Comparison]) -> list[Comparison]:
    """Add Holm's correction, for each of the two tests on its own."""
    adjusted = holm([c.delong_p for c in family]), holm([c.bootstrap_p for c in family])
    return [
        replace(pair, delong_p_holm=one, bootstrap_p_holm=other)
        for pair, one, other in zip(family, *adjusted, strict=True)
    ]


def delong_covariance(label: Array, scores: Array) -> tuple[Array, Array]:
    """The AUCs [M] of `scores` [M, n] and their covariance [M, M], after DeLong et al. (1988)."""
    require_both_classes(label)
    if min(label.sum(), (~label).sum()) < 2:
        raise Undefined("it needs two subjects of each class")
    positives = np.array([_share_below(score[label], score[~label]) for score in scores])
    negatives = np.array([_share_below(score[~label], score[label]) for score in scores])
    covariance = np.cov(positives) / label.sum() + np.cov(negatives) / (~label).sum()
    return positives.mean(axis=1), np.atleast_2d(covariance)


def delong(label: Array, a: Array, b: Array, folds: Array) -> tuple[float, float]:
    """Return z and p for AUC(a) − AUC(b), averaged over folds, which are taken as independent."""
    contrast = np.array([1.0, -1.0])
    difference = variance = 0.0
    for fold in np.unique(folds):
        rows = folds == fold
        aucs, covariance = delong_covariance(label[rows], np.stack([a[rows], b[rows]]))
        difference += contrast @ aucs
        variance += contrast @ covariance @ contrast
    if variance < 1e-18:
        if abs(difference) > 1e-12:
            raise Undefined("the difference has no variance")
        return 0.0, 1.0
    z = float(difference / math.sqrt(variance))
    return z, math.erfc(abs(z) / math.sqrt(2))


def difference(a: Draws, b: Draws) -> Draws:
    """a − b, resample by resample. Both must come from one `Bootstrap`."""
    reason = a.reason or b.reason
    if a.value is None or b.value is None:
        return Draws(reason=reason)
    if reason:
        return Draws(a.value - b.value, reason=reason)
    return Draws(a.value - b.value, a.samples - b.samples)


def bootstrap_p(gap: Draws) -> float:
    """Twice the share of resampled differences on the rarer side of 0, counting the data as one."""
    if gap.reason:
        raise Undefined(gap.reason)
    samples = gap.samples[np.isfinite(gap.samples)]
    if np.ptp(samples) < 1e-12 < abs(samples[0]):
        raise Undefined("the difference has no variance")
    rarer = min((samples <= 1e-12).sum(), (samples >= -1e-12).sum())
    return min(1.0, float(2 * (rarer + 1) / (len(samples) + 1)))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust a family of p values by Holm's method. Undefined ones are no part of the family."""
    family = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for step, (p, place) in enumerate(family):
        highest = max(highest, min(1.0, p * (len(family) - step)))
        adjusted[place] = highest
    return adjusted


def _attempt(test: Callable[[], float]) -> tuple[float | None, str]:
    try:
        return test(), ""
    except Undefined as reason:
        return None, str(reason)


def _share_below(values: Array, others: Array) -> Array:
    """The share of `others` below each of `values`, with ties counting one half."""
    others = np.sort(others)
    below = np.searchsorted(others, values) + np.searchsorted(others, values, side="right")
    return below / (2 * len(others))
