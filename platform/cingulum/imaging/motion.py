"""Small rigid and affine motions, as the registrations parametrise them.

A motion has 6 parameters (shift, rotation) or 12 (shift, matrix). It acts about a centre, and each
parameter is scaled so that one unit moves a point on the brain's surface by about a millimetre.
"""

import numpy as np

from cingulum.imaging.volume import transform

_RADIUS_MM = 60.0


def motion_matrix(parameters: np.ndarray, centre: np.ndarray) -> np.ndarray:
    rest = parameters[3:] / _RADIUS_MM
    linear = rotation(rest) if len(rest) == 3 else np.eye(3) + rest.reshape(3, 3)
    matrix = np.eye(4)
    matrix[:3, :3] = linear
    matrix[:3, 3] = centre - linear @ centre + parameters[:3]
    return matrix


def motion_jacobian(gradient: np.ndarray, offsets: np.ndarray, rigid: bool) -> np.ndarray:
    """Return d(intensity)/d(parameters) at no motion, [6 or 12, N].

    `gradient` is the image's at the points, and `offsets` are those from the centre, both [3, N].
    """
    arms = offsets / _RADIUS_MM
    if rigid:
        (x, y, z), (u, v, w) = arms, gradient
        return np.array([u, v, w, y * w - z * v, z * u - x * w, x * v - y * u])
    return np.concatenate([gradient, (gradient[:, None] * arms).reshape(9, -1)])


def rotation(vector: np.ndarray) -> np.ndarray:
    """The 3x3 turn about `vector` by its length in radians (Rodrigues' formula)."""
    x, y, z = vector
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    turns = np.linalg.norm(vector) / np.pi
    return np.eye(3) + np.sinc(turns) * cross + np.sinc(turns / 2) ** 2 / 2 * cross @ cross


def turn_and_shape(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split a 4x4 matrix's linear part into a rotation times a symmetric stretch."""
    left, scales, right = np.linalg.svd(matrix[:3, :3])
    return left @ right, right.T * scales @ right


def turn_degrees(matrix: np.ndarray) -> float:
    cosine = (np.trace(turn_and_shape(matrix)[0]) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def displacement(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> float:
    """The mean distance, in millimetres, between where two matrices send the points."""
    return float(np.linalg.norm(transform(first - second, points), axis=0).mean())
