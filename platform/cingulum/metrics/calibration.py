"""Whether probabilities mean what they say."""

import numpy as np

from cingulum.metrics.weights import Array, Undefined, mass_below

BINS = 10


def bin_means(weights: Array, key: Array, values: Array, bins: int) -> Array:
    """The mean of `values` [n] in equal-mass bins of `key` [n]: [bins, B].

    People with equal keys who straddle an edge are shared between the bins, so that the order of
    the rows does not matter.
    """
    cuts = np.append(np.unique(key), np.inf)
    masses = mass_below(weights, key, cuts).T
    sums = mass_below(weights * values[:, None], key, cuts).T
    edges = np.linspace(0, 1, bins + 1)
    at_edges = [np.interp(edges * m[-1], m, s) for m, s in zip(masses, sums, strict=True)]
    return np.diff(at_edges).T * bins / masses[:, -1]


def ece(weights: Array, happened: Array, probability: Array) -> Array:
    """Eq. 17: the mean over equal-mass bins of |share that happened − mean probability|."""
    if probability.min() < 0 or probability.max() > 1:
        raise Undefined("the scores are not probabilities")
    if len(probability) < 2 * BINS:
        raise Undefined(f"{BINS} bins need at least {2 * BINS} subjects")
    return np.abs(bin_means(weights, probability, happened - probability, BINS)).mean(axis=0)


def calibrated_event(truth: Array, probabilities: Array) -> tuple[Array, Array]:
    """Return what calibration is judged on: whether it happened [n], and its probability [n].

    With two classes it is being in the second. With more it is being in the most probable one.
    """
    if probabilities.shape[1] == 2:
        return truth == 1, probabilities[:, 1]
    return truth == probabilities.argmax(axis=1), probabilities.max(axis=1)
