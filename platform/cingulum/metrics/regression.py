"""Errors of a predicted number. `truth` and `prediction` are [n], in the target's unit."""

import numpy as np

from cingulum.metrics.weights import Array, Undefined, mean, ratio, variance


def mae(weights: Array, truth: Array, prediction: Array) -> Array:
    return mean(weights, np.abs(prediction - truth))


def rmse(weights: Array, truth: Array, prediction: Array) -> Array:
    return np.sqrt(mean(weights, (prediction - truth) ** 2))


def r2(weights: Array, truth: Array, prediction: Array) -> Array:
    """1 − Σ(prediction − truth)² / Σ(truth − its mean)². It is negative for a poor model."""
    _require_spread(truth, "true values")
    return 1 - ratio(mean(weights, (prediction - truth) ** 2), variance(weights, truth))


def pearson_r(weights: Array, truth: Array, prediction: Array) -> Array:
    _require_spread(truth, "true values")
    _require_spread(prediction, "predictions")
    x, y = truth - truth.mean(), prediction - prediction.mean()
    covariance = mean(weights, x * y) - mean(weights, x) * mean(weights, y)
    scale = np.sqrt(variance(weights, truth) * variance(weights, prediction))
    return np.clip(ratio(covariance, scale), -1, 1)


def _require_spread(values: Array, name: str) -> None:
    if values.min() == values.max():
        raise Undefined(f"the {name} are all the same")
