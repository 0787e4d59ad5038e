"""The scores of the TADPOLE challenge. `weights.py` explains the first argument of each metric.

Here a row is a visit. `truth` is [n], `probabilities` is [n, 3] for CN, MCI and AD, and
`forecast` is [n, 3]: the value, and the lower and upper end of its 50% interval.
"""

from collections.abc import Callable
from functools import partial
from itertools import permutations

import numpy as np

from cingulum.metrics import classification, regression
from cingulum.metrics.weights import Array, Measure, Undefined, mean, ratio

TITLES = {
    "mauc:diagnosis": "Diagnosis mAUC",
    "bca:diagnosis": "Diagnosis BCA",
    "mae:adas13": "ADAS-Cog13 MAE",
    "wes:adas13": "ADAS-Cog13 WES",
    "cpa:adas13": "ADAS-Cog13 CPA",
    "mae:ventricles_icv": "Ventricles MAE (% of ICV)",
    "wes:ventricles_icv": "Ventricles WES (% of ICV)",
    "cpa:ventricles_icv": "Ventricles CPA",
}


def mauc(weights: Array, truth: Array, probabilities: Array) -> Array:
    """Hand and Till's: the mean AUC over ordered pairs of classes, with ties counting one half."""
    classes = probabilities.shape[1]
    classification.require_every_class(truth, classes)
    shares = probabilities / probabilities.sum(axis=1, keepdims=True)
    areas = []
    for one, other in permutations(range(classes), 2):
        pair = np.isin(truth, (one, other))
        areas.append(classification.auc(weights[pair], truth[pair] == one, shares[pair, one]))
    return np.mean(areas, axis=0)


def bca(weights: Array, truth: Array, probabilities: Array) -> Array:
    """The mean over classes of (sensitivity + specificity) / 2, calling the most probable class.

    By the challenge's rule, a rate that is undefined because a class is absent counts 0.5.
    """
    if len(np.unique(truth)) < 2:
        raise Undefined("only one class is present")
    called, rates = probabilities.argmax(axis=1), []
    for k in range(probabilities.shape[1]):
        right = (called == k) == (truth == k)
        rates += [mean(weights[side], right[side]) for side in (truth == k, truth != k)]
    return np.nan_to_num(rates, nan=0.5).mean(axis=0)


def mae(weights: Array, truth: Array, forecast: Array) -> Array:
    return regression.mae(weights, truth, forecast[:, 0])


def wes(weights: Array, truth: Array, forecast: Array) -> Array:
    """The absolute error, weighted by 1 / the interval's width; equally if any width is zero."""
    width = np.abs(forecast[:, 2] - forecast[:, 1])
    confidence = 1 / width if width.all() else np.ones(len(width))
    return ratio((confidence * np.abs(forecast[:, 0] - truth)) @ weights, confidence @ weights)


def cpa(weights: Array, truth: Array, forecast: Array) -> Array:
    """How far the share of values strictly inside their interval is from one half."""
    return np.abs(mean(weights, (forecast[:, 1] < truth) & (truth < forecast[:, 2])) - 0.5)


def measures(
    target: str, people: int, owner: Array, truth: Array, forecast: Array
) -> dict[str, Measure]:
    """A target's scores as measures of `people`, who are resampled with all their visits.

    `owner` [n] numbers the person of each visit.
    """

    def of_people(metric: Callable[..., Array], weights: Array, chosen: Array) -> Array:
        rows = np.flatnonzero(np.isin(owner, chosen))
        if not len(rows):
            raise Undefined("no later visit has this value")
        if not np.isfinite(forecast[rows]).all():
            raise Undefined("some forecasts are missing")
        return metric(weights[np.searchsorted(chosen, owner[rows])], truth[rows], forecast[rows])

    return {
        f"{metric.__name__}:{target}": Measure(partial(of_people, metric), np.arange(people))
        for metric in ((mauc, bca) if target == "diagnosis" else (mae, wes, cpa))
    }
