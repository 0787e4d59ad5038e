"""Discrimination and decisions. `weights.py` explains the first argument of each metric.

`label` [n] is true for the positive class, and a higher `score` [n] speaks for it. With K classes,
`truth` and `decided` [n] are class numbers and `probabilities` is [n, K].
"""

import numpy as np

from cingulum.metrics.weights import Array, Undefined, mass_below, ratio

FIXED_SPECIFICITY = 0.8


def require_both_classes(label: Array) -> None:
    if label.all() or not label.any():
        raise Undefined("only one class is present")


def auc(weights: Array, label: Array, score: Array) -> Array:
    """The chance that a positive outscores a negative, with ties counting one half."""
    require_both_classes(label)
    rank = np.unique(score, return_inverse=True)[1]
    positives, negatives = weights[label], weights[~label]
    below, up_to = mass_below(negatives, rank[~label], rank[label] + np.array([[0], [1]]))
    wins = np.einsum("ib,ib->b", positives, below + up_to) / 2
    return ratio(wins, positives.sum(axis=0) * negatives.sum(axis=0))


def roc(weights: Array, label: Array, score: Array) -> tuple[Array, Array]:
    """Specificity and sensitivity [G + 1, B] of `score >= t`, for the G distinct scores and ∞."""
    require_both_classes(label)
    cuts = np.append(np.unique(score), np.inf)
    negatives = mass_below(weights[~label], score[~label], cuts)
    positives = mass_below(weights[label], score[label], cuts)
    return ratio(negatives, negatives[-1]), 1 - ratio(positives, positives[-1])


def sensitivity_at_specificity(weights: Array, label: Array, score: Array) -> Array:
    """The best sensitivity of any threshold whose specificity is at least `FIXED_SPECIFICITY`."""
    require_both_classes(label)
    levels = np.unique(score[~label])
    up_to = mass_below(weights[~label], score[~label], np.append(levels[1:], np.inf))
    limit = levels[np.argmax(up_to >= (FIXED_SPECIFICITY - 1e-12) * up_to[-1], axis=0)]
    found = np.einsum("ib,ib->b", weights[label], score[label, None] > limit)
    return np.where(up_to[-1] > 0, ratio(found, label @ weights), np.nan)


def sensitivity(weights: Array, label: Array, called: Array) -> Array:
    """TP / (TP + FN), where `called` [n] is true for those called positive."""
    if not label.any():
        raise Undefined("no subject is positive")
    return ratio((label & called) @ weights, label @ weights)


def specificity(weights: Array, label: Array, called: Array) -> Array:
    """TN / (TN + FP)."""
    if label.all():
        raise Undefined("no subject is negative")
    return sensitivity(weights, ~label, ~called)


def precision(weights: Array, label: Array, called: Array) -> Array:
    """TP / (TP + FP). With one class present it would be 0 or 1 whatever the model."""
    require_both_classes(label)
    if not called.any():
        raise Undefined("no subject is predicted to be in the class")
    return sensitivity(weights, called, label)


def f1(weights: Array, label: Array, called: Array) -> Array:
    """2 TP / (2 TP + FP + FN)."""
    require_both_classes(label)
    return ratio(2 * ((label & called) @ weights), label @ weights + called @ weights)


def balanced_accuracy(weights: Array, truth: Array, decided: Array, *, classes: int = 2) -> Array:
    """Eq. 14: the mean, over classes, of the share of a class that is recognised."""
    require_every_class(truth, classes)
    return np.mean([sensitivity(weights, truth == k, decided == k) for k in range(classes)], axis=0)


def macro_auc(weights: Array, truth: Array, probabilities: Array) -> Array:
    """The mean, over classes, of the AUC of one class against the rest."""
    require_every_class(truth, probabilities.shape[1])
    return np.mean([auc(weights, truth == k, p) for k, p in enumerate(probabilities.T)], axis=0)


def require_every_class(truth: Array, classes: int) -> None:
    present = len(np.unique(truth))
    if present == 1:
        raise Undefined("only one class is present")
    if present < classes:
        raise Undefined(f"only {present} of the {classes} classes are present")
