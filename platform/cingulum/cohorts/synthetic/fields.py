"""Smooth random fields, for anatomy, bias and scanner patterns."""

from dataclasses import dataclass

import numpy as np

Shape = tuple[int, ...]
_WAVES = 32


@dataclass(frozen=True)
class Field:
    """f(x) = sd · √(2/K) · Σₖ cos(ωₖ·x + φₖ), with x in mm.

    With ωₖ ~ N(0, 1/length²) this is close to a Gaussian field whose correlation at distance d is
    exp(−d² / 2·length²). It is defined everywhere, so it is the same field at any voxel size.
    """

    frequencies: np.ndarray  # [K, 3], radians per mm
    phases: np.ndarray  # [K]
    sd: float

    @classmethod
    def draw(cls, rng: np.random.Generator, sd: float, length_mm: float) -> "Field":
        return cls(rng.normal(0, 1 / length_mm, (_WAVES, 3)), rng.uniform(0, 2 * np.pi, _WAVES), sd)

    def on(self, shape: Shape, affine: np.ndarray) -> np.ndarray:
        """Evaluate on a grid, where each wave is a product of one factor per axis."""
        steps = self.frequencies @ affine[:3, :3]
        x, y, z = (np.exp(1j * np.outer(np.arange(n), steps[:, i])) for i, n in enumerate(shape))
        x *= np.exp(1j * (self.frequencies @ affine[:3, 3] + self.phases))
        x, y, z = (factor.astype(np.complex64) for factor in (x, y, z.conj()))
        # Re(a·b) is the dot product of a and b̄, each taken as a pair of reals.
        waves = (x[:, None] * y).view(np.float32).reshape(-1, 2 * _WAVES) @ z.view(np.float32).T
        return waves.reshape(shape) * np.float32(self.sd * np.sqrt(2 / _WAVES))


def coordinates(shape: Shape, affine: np.ndarray) -> np.ndarray:
    """Return where `affine` takes every voxel of a grid, as float32 [3, X, Y, Z]."""
    matrix = affine.astype(np.float32)
    i, j, k = np.indices(shape, np.float32, sparse=True)
    return np.stack([a * i + b * j + (c * k + offset) for a, b, c, offset in matrix[:3]])
