"""Estimates as text, alike on pages and in the terminal."""

import math

from cingulum.metrics.bootstrap import Estimate


def value_text(estimate: Estimate) -> str:
    return "undefined" if estimate.value is None else _digits(estimate.value, estimate.value)


def interval_text(estimate: Estimate) -> str:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return ""
    return f"{_digits(estimate.low, estimate.value)} to {_digits(estimate.high, estimate.value)}"


def _digits(number: float, like: float) -> str:
    """Three decimals, fewer from 10 up, and more where `like` would otherwise round to nothing."""
    size = math.floor(math.log10(abs(like))) if abs(like) > 1e-12 else 0
    decimals = max(0, 3 - size) if size > 0 else max(3, 1 - size)
    return f"{number:z.{decimals}f}"
