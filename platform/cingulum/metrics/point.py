"""Plain values without intervals, for early stopping. Each raises `Undefined` rather than guess."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cingulum.metrics import classification, regression, survival
from cingulum.metrics.weights import Array, Measure, Undefined


def auc(truth: ArrayLike, scores: ArrayLike) -> float:
    """`truth` [n] has class numbers. `scores` is [n] for class 1, or probabilities [n, K].

    With more than two classes, this is the mean AUC of each class against the rest.
    """
    scores = np.asarray(scores, float)
    if scores.ndim == 1:
        return Measure(classification.auc, _classes(truth, 2) == 1, scores).value()
    if (np.abs(scores.sum(axis=1) - 1) > 0.02).any():
        raise ValueError("Scores [n, K] must be probabilities: apply a softmax to logits first.")
    if scores.shape[1] == 2:
        return auc(truth, scores[:, 1])
    return Measure(classification.macro_auc, _classes(truth, scores.shape[1]), scores).value()


def balanced_accuracy(truth: ArrayLike, decided: ArrayLike, classes: int = 2) -> float:
    """`truth` and `decided` [n] have class numbers."""
    metric = partial(classification.balanced_accuracy, classes=classes)
    return Measure(metric, _classes(truth, classes), _classes(decided, classes)).value()


def c_index(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    return Measure(survival.c_index, time, _classes(event, 2) == 1, risk).value()


def mae(truth: ArrayLike, prediction: ArrayLike) -> float:
    return Measure(regression.mae, np.asarray(truth, float), np.asarray(prediction, float)).value()


def _classes(values: ArrayLike, count: int) -> Array:
    if not np.isin(values, np.arange(count)).all():
        raise Undefined(f"some labels are missing, or not class numbers from 0 to {count - 1}")
    return np.asarray(values).astype(int)
