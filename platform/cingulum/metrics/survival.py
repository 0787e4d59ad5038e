"""Metrics for censored times to an event.

`time` [n] runs to the event, where `event` [n] is true, or else to censoring. A higher `risk` [n]
speaks for an earlier event. `survival` [n, T] is the predicted chance of no event by each of the T
`times`. Where an event and a censoring share a time, the event came first.
"""

from collections.abc import Callable

import numpy as np

from cingulum.metrics import classification
from cingulum.metrics.weights import Array, Undefined, mass_below, ratio


def c_index(weights: Array, time: Array, event: Array, risk: Array) -> Array:
    """Eq. 15: among pairs where one is known to have had the event first, the share in which that
    one has the higher risk. Tied risks count one half.

    Two unequal risk ranks first differ at one bit, so a pass per bit meets every pair once, in
    O(n log n) for each resample.
    """
    _require_events(event)
    moment = 2 * np.unique(time, return_inverse=True)[1] + ~event
    if moment[event].min() == moment.max():
        raise Undefined("nobody was followed beyond an event")
    rank = np.unique(risk, return_inverse=True)[1]
    span = moment.max() + 2

    def pairs(group: Array, first: Array, second: Array) -> Array:
        """The weight of the pairs within a group in which one of `second` outlasts a `first`."""
        key = group * span + moment
        cuts = np.stack([key[first] + 1, (group[first] + 1) * span])
        start, end = mass_below(weights[second], key[second], cuts)
        return np.einsum("ib,ib->b", weights[first], end - start)

    everyone = np.ones_like(event)
    concordant = pairs(rank, event, everyone) / 2
    for bit in range(int(rank.max()).bit_length()):
        high = (rank >> bit) % 2 == 1
        concordant += pairs(rank >> (bit + 1), event & high, ~high)
    return ratio(concordant, pairs(np.zeros_like(rank), event, everyone))


def kaplan_meier(
    weights: Array, time: Array, event: Array, at: Array, *, of_censoring: bool = False
) -> Array:
    """The chance of no event (or no censoring) up to and including each of `at` [T]: [T, B]."""
    times, rank = np.unique(time, return_inverse=True)
    moment = 2 * rank + ~event
    early = time <= at.max(initial=0)
    steps = np.unique(moment[early & (event != of_censoring)])
    before, through = mass_below(weights[early], moment[early], np.stack([steps, steps + 1]))
    hazard = (through - before) / np.maximum(weights.sum(axis=0) - before, 1e-300)
    curve = np.vstack([np.ones(weights.shape[1]), np.cumprod(1 - hazard, axis=0)])
    return curve[np.searchsorted(times[steps // 2], at, side="right")]


def incidence(weights: Array, time: Array, event: Array, *, horizon: float) -> Array:
    """The share with the event by `horizon`: one minus the Kaplan-Meier estimate."""
    followed = _followed_past(weights, time, horizon)
    share = 1 - kaplan_meier(weights, time, event, np.array([horizon]))[0]
    return np.where(followed, share, np.nan)


def auc_at(weights: Array, time: Array, event: Array, risk: Array, *, horizon: float) -> Array:
    """The AUC of those with the event by `horizon` against those followed beyond it without."""
    return classification.auc(*cases_and_controls(weights, time, event, risk, horizon))


def sensitivity_at(
    weights: Array, time: Array, event: Array, risk: Array, *, horizon: float
) -> Array:
    """The sensitivity at fixed specificity, for the same two groups as `auc_at`."""
    groups = cases_and_controls(weights, time, event, risk, horizon)
    return classification.sensitivity_at_specificity(*groups)


def decision_at(
    weights: Array,
    time: Array,
    event: Array,
    called: Array,
    *,
    horizon: float,
    metric: Callable[..., Array],
) -> Array:
    """A `metric` of decisions, such as precision, for the same two groups as `auc_at`."""
    return metric(*cases_and_controls(weights, time, event, called, horizon))


def brier(weights: Array, time: Array, event: Array, survival: Array, *, times: Array) -> Array:
    """The mean of (1[no event by t] − survival)² under inverse censoring weights: [T, B]."""
    _require_events(event)
    followed = _followed_past(weights, time, times.max())
    case = event[:, None] & (time[:, None] <= times)
    control = time[:, None] > times
    uncensored = kaplan_meier(weights, time, event, times, of_censoring=True)
    cases = event & (time <= times.max())
    total = (survival**2 * case)[cases].T @ _inverse_censoring(weights, time, event, time, cases)
    total += ratio(((1 - survival) ** 2 * control).T @ weights, uncensored)
    return np.where(followed, total / weights.sum(axis=0), np.nan)


def brier_at(
    weights: Array, time: Array, event: Array, survival: Array, *, horizon: float
) -> Array:
    """The Brier score of `survival` [n], the predicted chance of no event by `horizon`."""
    return brier(weights, time, event, survival[:, None], times=np.array([horizon]))[0]


def integrated_brier(
    weights: Array, time: Array, event: Array, survival: Array, *, times: Array
) -> Array:
    """Eq. 16: the mean Brier score from the first to the last of `times`, by trapezoids."""
    if len(times) < 2:
        raise Undefined("it needs predicted survival at two or more times")
    scores = brier(weights, time, event, survival, times=times)
    return np.trapezoid(scores, times, axis=0) / (times[-1] - times[0])


def cases_and_controls(
    weights: Array, time: Array, event: Array, risk: Array, horizon: float
) -> tuple[Array, Array, Array]:
    """Inverse censoring weights, labels and risks of those whose state at `horizon` is known."""
    _require_events(event)
    _followed_past(weights, time, horizon)
    case = event & (time <= horizon)
    if not case.any():
        raise Undefined("there are no events by the horizon")
    known = case | (time > horizon)
    until = np.minimum(time, horizon)
    return _inverse_censoring(weights, time, event, until, known), case[known], risk[known]


def _inverse_censoring(
    weights: Array, time: Array, event: Array, until: Array, rows: Array
) -> Array:
    """Divide the weights of `rows` by G(until), as scikit-survival does, with the resample's G."""
    uncensored = kaplan_meier(weights, time, event, until[rows], of_censoring=True)
    return np.divide(weights[rows], uncensored, out=uncensored, where=uncensored > 0)


def _followed_past(weights: Array, time: Array, horizon: float) -> Array:
    """Whether a resample has anyone followed beyond `horizon`: [B]."""
    if time.max() <= horizon:
        raise Undefined("the horizon is at or past the end of follow-up")
    return (time > horizon) @ weights > 0


def _require_events(event: Array) -> None:
    if not event.any():
        raise Undefined("there are no events")
