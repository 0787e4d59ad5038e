"""Registration by correlation, with Gauss-Newton steps."""

from dataclasses import dataclass

import numpy as np

from cingulum.imaging.motion import motion_jacobian, motion_matrix
from cingulum.imaging.volume import Volume, transform

_ITERATIONS = 40
_LONGEST_STEP_MM = 10.0
_FEWEST_POINTS = 100


@dataclass(frozen=True, eq=False)
class Target:
    """Points [3, N], and patterns [K, N] of which an aligned image is a mixture plus a constant."""

    points: np.ndarray
    patterns: np.ndarray
    tolerance_mm: float  # a search ends when its step is shorter


def correlation(values: np.ndarray, patterns: np.ndarray) -> float:
    """Pearson's r of values [N] with one pattern, or with the best mixture of several [K, N]."""
    if len(values) < _FEWEST_POINTS or not np.ptp(values) > 0:
        return 0.0
    values, patterns = _centred(values), _centred(patterns)
    shared = patterns @ values
    weights = np.linalg.lstsq(patterns @ patterns.T, shared)[0]
    r = float(np.sqrt(max(weights @ shared, 0) / (values @ values)))
    return -r if len(weights) == 1 and weights[0] < 0 else r


def align(
    image: Volume, view: Volume, target: Target, start: np.ndarray, *, rigid: bool
) -> tuple[np.ndarray, float]:
    """Return the matrix from the target's space to the image's that maximises r, and that r.

    Points outside `view`, the scan's field of view, do not count: a truncated brain is not
    stretched to fill the target. A rigid search keeps the scale and shear of `start`.
    """
    centre = target.points.mean(1)
    best, best_r = start, -np.inf
    matrix, step = start, np.zeros(6)
    for _ in range(_ITERATIONS):
        points = transform(matrix, target.points)
        seen = view.contains(points)
        points, patterns = points.compress(seen, 1), target.patterns.compress(seen, 1)
        values, gradient = image.sample_with_gradient(points)
        r = correlation(values, patterns)
        if r > best_r:
            best, best_r = matrix, r
            if r <= 0:
                break
            pivot = best[:3] @ [*centre, 1]
            jacobian = motion_jacobian(gradient, points - pivot[:, None], rigid)
            step = _step(_centred(values), _centred(patterns), _centred(jacobian), r)
        else:
            step = step / 3
        if abs(step).max() < target.tolerance_mm:
            break
        matrix = motion_matrix(step, pivot) @ best
    return best, best_r


def _step(values: np.ndarray, patterns: np.ndarray, jacobian: np.ndarray, r: float) -> np.ndarray:
    """Solve JᵀPJ d = Jᵀ(f / r² − v), where P projects the patterns out and f is their fit to v.

    Anatomy that the patterns lack inflates JᵀPJ, so the step is lengthened by half.
    """
    unmix = np.linalg.pinv(patterns @ patterns.T)
    shared = jacobian @ patterns.T
    curvature = jacobian @ jacobian.T - shared @ unmix @ shared.T
    slope = shared @ unmix @ (patterns @ values) / r**2 - jacobian @ values
    step = 1.5 * np.linalg.lstsq(curvature, slope)[0]
    return step / max(1, abs(step).max() / _LONGEST_STEP_MM)


def _centred(rows: np.ndarray) -> np.ndarray:
    return rows - rows.mean(-1, dtype=float, keepdims=True)
