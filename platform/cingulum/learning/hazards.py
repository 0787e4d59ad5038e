"""From a survival head's outputs to risks and survival curves."""

from collections.abc import Sequence

import numpy as np

from cingulum.learning.targets import Target


def cumulative_hazard(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """Breslow's baseline: H₀(t) = Σ_{events with T_n ≤ t} 1 / Σ_{T_j ≥ T_n} exp(r_j)."""
    order = np.argsort(time)
    time, event, risk = time[order], event[order], risk[order]
    at_risk = np.cumsum(np.exp(risk)[::-1])[::-1][np.searchsorted(time, time)]
    return np.append(0, np.cumsum(event / at_risk))[np.searchsorted(time, at, side="right")]


def risk_of(target: Target, outputs: np.ndarray) -> np.ndarray:
    """Return [people]: the Cox log hazard, or the discrete head's mean cumulative incidence."""
    if target.kind == "cox":
        return outputs[:, 0]
    return 1 - survival_curves(target, outputs, ()).mean(axis=1)


def survival_curves(target: Target, outputs: np.ndarray, baseline: Sequence[float]) -> np.ndarray:
    """Return [people, months]: the chance of no event by month 0, 1, … as far as training saw.

    `baseline` is H₀ by month, for a Cox head. A discrete head's hazard is even within an interval.
    """
    if target.kind == "cox":
        return np.exp(-np.exp(outputs) * np.asarray(baseline))
    starts, ends = np.array([0, *target.cuts[:-1]]), np.array(target.cuts)
    passed = np.clip((np.arange(ends[-1] + 1) - starts[:, None]) / (ends - starts)[:, None], 0, 1)
    return np.exp(-np.logaddexp(0, outputs) @ passed)
