"""From probabilities to classes. Choose the thresholds on validation subjects, never on test."""

import numpy as np

from cingulum.metrics.classification import roc
from cingulum.metrics.weights import Array, Undefined


def choose_thresholds(truth: Array, probabilities: Array, weights: Array | None = None) -> Array:
    """Return thresholds [K] for `decide` that aim at balanced accuracy.

    With two classes they are (1 − t, t), where t maximises sensitivity plus specificity and lies
    midway between two scores. With more they are the classes' shares, which is the best rule for
    calibrated probabilities. `weights` [n] are for censoring. Raises `Undefined` where a class is
    absent.
    """
    weights = np.ones(len(truth)) if weights is None else weights
    counts = np.bincount(truth, weights, minlength=probabilities.shape[1])
    if not counts.all():
        raise Undefined("a class has no subject")
    levels = np.unique(probabilities[:, 1]).astype(float)
    if len(counts) > 2 or len(levels) < 2:
        return counts / counts.sum()
    specificity, sensitivity = roc(weights[:, None], truth == 1, probabilities[:, 1])
    youden = (specificity + sensitivity)[1:-1, 0]
    best = np.flatnonzero(youden >= youden.max() - 1e-12)
    cut = best[len(best) // 2]
    threshold = levels[cut : cut + 2].mean()
    return np.array([1 - threshold, threshold])


def decide(probabilities: Array, thresholds: Array) -> Array:
    """Return the class [n] whose probability [n, K] is highest relative to its threshold.

    `thresholds` are [K], or [n, K] where the rows come from different models.
    """
    if thresholds.shape[-1] == 2:
        return (probabilities[:, 1] >= thresholds[..., 1]).astype(int)
    return np.argmax(probabilities / thresholds, axis=1)
