"""Agreement between rescans, and sensitivity to change.

`rescans` [n, k] holds k measurements of each person from one day, and `change` [n] is a later
measurement minus the first. Use logits, except for the coefficient of variation.
"""

import numpy as np

from cingulum.metrics.weights import Array, Undefined, mean, ratio, variance


def icc31(weights: Array, rescans: Array) -> Array:
    """ICC(3,1), for consistency: (MS_people − MS_error) / (MS_people + (k − 1) MS_error)."""
    _require_rescans(rescans)
    if len(rescans) < 2:
        raise Undefined("it needs at least two subjects")
    scans, level = rescans.shape[1], rescans.mean(axis=1)
    between = scans * variance(weights, level)
    error = sum(variance(weights, scan - level) for scan in rescans.T) / (scans - 1)
    return ratio(between - error, between + (scans - 1) * error)


def within_subject_cv(weights: Array, rescans: Array) -> Array:
    """The root mean square of each person's standard deviation over their mean, as a fraction."""
    _require_rescans(rescans)
    level = rescans.mean(axis=1)
    if rescans.min() < 0 or level.min() == 0:
        raise Undefined("it needs positive values, such as probabilities")
    return np.sqrt(mean(weights, rescans.var(axis=1, ddof=1) / level**2))


def srm(weights: Array, change: Array) -> Array:
    """The standardised response mean: the mean change over its standard deviation."""
    if change.min() == change.max():
        raise Undefined("it needs at least two subjects whose changes differ")
    people = weights.sum(axis=0)
    return ratio(mean(weights, change), np.sqrt(variance(weights, change) * people / (people - 1)))


def atrophy_sensitivity(
    weights: Array, change: Array, followed: Array, rescans: Array, rescanned: Array
) -> Array:
    """The share of patients whose change exceeds the smallest detectable change.

    That is 1.96 √2 times the within-subject standard deviation of rescans. `followed` [n] marks
    the patients who have a `change`, and `rescanned` [n] whoever has `rescans`; fill the other rows
    with zeros. Both groups are resampled, so the interval covers the uncertainty of the limit.
    """
    _require_rescans(rescans[rescanned])
    if not followed.any():
        raise Undefined("no patient has a follow-up scan")
    noise = mean(weights[rescanned], rescans[rescanned].var(axis=1, ddof=1))
    detected = change[followed, None] > 1.96 * np.sqrt(2 * noise)
    share = ratio((weights[followed] * detected).sum(axis=0), followed @ weights)
    return np.where(np.isnan(noise), np.nan, share)


def _require_rescans(rescans: Array) -> None:
    if not len(rescans) or rescans.shape[1] < 2:
        raise Undefined("there are no rescans")
