"""Rigid registration by mutual information (Mattes et al., 2003), for PET against MRI."""

import numpy as np
from scipy.optimize import minimize

from cingulum.imaging.motion import motion_jacobian, motion_matrix
from cingulum.imaging.volume import Volume, transform

_REACH_MM = 15.0


def align_by_information(
    image: Volume, points: np.ndarray, fixed: np.ndarray, parts: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Return the matrix, a rigid motion from `start`, that takes `points` into the image.

    It maximises the information between the image and the values `fixed` [N] at those points.
    Each of the numbered `parts` [N] has its own histogram rows, so the relation may differ in each.
    """
    points = transform(start, points)
    seen = image.contains(points)
    points, fixed, parts = points.compress(seen, 1), fixed[seen], parts[seen]
    if len(fixed) < 100:
        return start
    centre = points.mean(1)
    bins = int(np.clip(np.sqrt(len(fixed)) / 5, 12, 32))
    rows = _bin_positions(fixed, _bin_range(fixed), bins).round().astype(np.intp) + bins * parts
    lowest, highest = _bin_range(image.sample(points))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        moved = transform(motion_matrix(parameters, centre), points)
        values, gradient = image.sample_with_gradient(moved)
        columns = _bin_positions(values, (lowest, highest), bins)
        information, slope = mutual_information(rows, columns, bins)
        slope *= (bins - 1) / (highest - lowest) * ((values > lowest) & (values < highest))
        # Exact at no rotation and near enough within reach; it vanishes at the same optimum.
        jacobian = motion_jacobian(gradient, moved - (centre + parameters[:3])[:, None], True)
        return -100 * information, -100 * jacobian @ slope

    found = minimize(
        loss,
        np.zeros(6),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_REACH_MM, _REACH_MM)] * 6,
        options={"maxfun": 40, "gtol": 5e-3, "ftol": 1e-6},
    )
    return motion_matrix(found.x, centre) @ start


def mutual_information(
    rows: np.ndarray, columns: np.ndarray, bins: int
) -> tuple[float, np.ndarray]:
    """Return Σ p log(p / (p_row p_column)) in nats, and its derivative by each of `columns`.

    `rows` are bin numbers. `columns` are positions from 0 to `bins` - 1, which a cubic B-spline
    spreads over four bins.
    """
    first = columns.astype(np.intp)
    t = columns - first
    u = 1 - t
    tt, uu = t * t, u * u
    weights = (uu * u / 6, 2 / 3 - tt + tt * t / 2, 2 / 3 - uu + uu * u / 2, tt * t / 6)
    slopes = (-uu / 2, 1.5 * tt - 2 * t, 2 * u - 1.5 * uu, tt / 2)
    height, width = int(rows.max()) + 1, bins + 3
    cells = rows * width + first
    counts = np.sum([np.bincount(cells + k, w, height * width) for k, w in enumerate(weights)], 0)
    joint = counts.reshape(height, width) / len(rows) + 1e-12
    logs = np.log(joint / joint.sum(0) / joint.sum(1, keepdims=True))
    slope = np.sum([s * logs.take(cells + k) for k, s in enumerate(slopes)], 0)
    return float((joint * logs).sum()), slope / len(rows)


def _bin_range(values: np.ndarray) -> tuple[float, float]:
    lowest, highest = map(float, np.quantile(values, [0, 0.999]))
    return lowest, highest if highest > lowest else lowest + 1


def _bin_positions(values: np.ndarray, limits: tuple[float, float], bins: int) -> np.ndarray:
    return ((values - limits[0]) / (limits[1] - limits[0])).clip(0, 1) * (bins - 1)
