"""Whether probabilities mean what they say."""

import numpy as np

from cingulum.metrics.weights import Array, Undefined, mass_below, ratio

BINS = 10


def bin_means(weights: Array, key: Array, values: Array, bins: int) -> Array:
    """The mean of `values` [n] in equal-mass bins of `key` [n]: [bins, B].

    People with equal keys who straddle an edge are shared between the bins, so that the order of
    the rows does not matter.
    """
    cuts = np.append(np.unique(key), np.inf)
    masses = mass_below(weights, key, cuts)
    sums = mass_below(weights * values[:, None], key, cuts)
    edges = np.arange(1, bins)[:, None] / bins * masses[-1]
    after = _first_above(masses, edges)
    (m0, m1), (s0, s1) = (
        [np.take_along_axis(running, place, axis=0) for place in (after - 1, after)]
        for running in (masses, sums)
    )
    at_edges = np.vstack([sums[0], s0 + (s1 - s0) * ratio(edges - m0, m1 - m0), sums[-1]])
    return ratio(np.diff(at_edges, axis=0) * bins, masses[-1])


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


def _first_above(rising: Array, edges: Array) -> Array:
    """Search each column of `rising` [n, B] for its `edges` [k, B], all at once, by bisection."""
    low, high = np.zeros(edges.shape, int), np.full(edges.shape, len(rising) - 1)
    for _ in range(len(rising).bit_length()):
        middle = (low + high) // 2
        above = np.take_along_axis(rising, middle, axis=0) > edges
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return high
