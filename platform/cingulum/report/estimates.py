"""Estimates as text, alike on pages and in the terminal."""

import math

from cingulum.metrics.bootstrap import Estimate


def value_text(estimate: Estimate, percent: bool = False) -> str:
    value = estimate.value
    return "undefined" if value is None else _digits(value, _size(estimate), percent)


def interval_text(estimate: Estimate, percent: bool = False) -> str:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return ""
    return " to ".join(_digits(e, _size(estimate), percent) for e in (estimate.low, estimate.high))


def _size(estimate: Estimate) -> float:
    """A value near 0 needs no more digits than its interval does."""
    ends = max(abs(estimate.low or 0), abs(estimate.high or 0))
    return max(abs(estimate.value or 0), min(ends, 0.1))


def _digits(number: float, like: float, percent: bool) -> str:
    """Three decimals, fewer from 10 up, and more where `like` would otherwise round to nothing."""
    if percent:
        return f"{100 * number:z.1f}"
    size = math.floor(math.log10(abs(like))) if abs(like) > 1e-12 else 0
    decimals = max(0, 3 - size) if size > 0 else max(3, 1 - size)
    return f"{number:z.{decimals}f}"
