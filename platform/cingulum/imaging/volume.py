"""An image with its place in space. Points are [3, N] arrays of RAS millimetres."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

FWHM_PER_SIGMA = 2.3548


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 4x4 matrix to points [3, N]."""
    return matrix[:3, :3] @ points + matrix[:3, 3:]


def along_axes(data: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Apply a separable linear filter: out[a,b,c] = Σ x[a,i] y[b,j] z[c,k] data[i,j,k]."""
    _, rows, columns = data.shape
    return y @ (x @ data.reshape(-1, rows * columns)).reshape(-1, rows, columns) @ z.T


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels [X, Y, Z], and the 4x4 matrix from their indices to millimetres."""

    data: np.ndarray
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def total_ml(self) -> float:
        """The volume of a mask."""
        return float(self.data.sum(dtype=float)) * self.voxel_ml

    def holding(self, data: np.ndarray) -> "Volume":
        """Other voxels on the same grid."""
        return Volume(data, self.affine)

    def moved(self, matrix: np.ndarray) -> "Volume":
        """The same voxels, seen in the space to which `matrix` leads. Nothing is interpolated."""
        return Volume(self.data, matrix @ self.affine)

    def points(self) -> np.ndarray:
        """The centres of the voxels that are not zero, in the array's order."""
        return transform(self.affine, np.array(np.nonzero(self.data), dtype=float))

    def centre(self) -> np.ndarray:
        """The centre of mass, [3]."""
        profiles = (self.data.sum(others, dtype=float) for others in ((1, 2), (0, 2), (0, 1)))
        index = [profile @ np.arange(len(profile)) / profile.sum() for profile in profiles]
        return self.affine[:3] @ [*index, 1]

    def box(self, margin_mm: float = 0) -> tuple[slice, ...]:
        """The indices around the voxels that are not zero. There must be one."""
        filled = self.data != 0
        spans = (np.flatnonzero(filled.any(others)) for others in ((1, 2), (0, 2), (0, 1)))
        margins = np.ceil(margin_mm / self.spacing - 1e-3).astype(int)
        return tuple(
            slice(max(span[0] - margin, 0), span[-1] + 1 + margin)
            for span, margin in zip(spans, margins, strict=True)
        )

    def cropped(self, box: tuple[slice, ...]) -> "Volume":
        affine = self.affine.copy()
        affine[:, 3] = self.affine @ [*(side.start for side in box), 1]
        return Volume(np.ascontiguousarray(self.data[box]), affine)

    def blurred(self, sigma_mm: float | np.ndarray, voxel_mm: float = 0) -> "Volume":
        """Apply a Gaussian, and thin the grid out to no more than `voxel_mm`.

        Thinning keeps every n-th voxel, so the caller's `sigma_mm` is what prevents aliasing.
        At the edge of the grid the kernel is renormalised: nothing is assumed beyond it.
        """
        steps = np.maximum((voxel_mm / self.spacing + 0.05).astype(int), 1)
        sigmas = np.broadcast_to(sigma_mm / self.spacing, 3)
        data = self.data.astype(np.float32, copy=False)
        if sigmas.max() < 0.2 and steps.max() == 1:
            return self.holding(data)
        kernels = map(_gaussian, data.shape, sigmas, steps)
        return Volume(along_axes(data, *kernels), self.affine @ np.diag([*steps, 1]))

    def at_resolution(self, fwhm_mm: float) -> "Volume":
        """Blur to a resolution, taking the present one to be the voxel size.

        Sampling the result every `fwhm_mm` does not alias.
        """
        missing = np.sqrt(np.maximum(fwhm_mm**2 - self.spacing**2, 0))
        return self.blurred(missing / FWHM_PER_SIGMA, fwhm_mm / 3)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Tell which points lie in the field of view, [N]."""
        index = transform(np.linalg.inv(self.affine), points) + 0.5
        return ((index >= 0) & (index <= np.array(self.data.shape)[:, None])).all(0)

    def sample(self, points: np.ndarray) -> np.ndarray:
        """Interpolate trilinearly, [N]. The outermost voxels continue beyond the grid."""
        index = transform(np.linalg.inv(self.affine), points)
        return ndimage.map_coordinates(self.data, index, np.float32, order=1, mode="nearest")

    def sample_or_zero(self, points: np.ndarray) -> np.ndarray:
        return self.sample(points) * self.contains(points)

    def sample_with_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `sample(points)` and its exact gradient per millimetre, [3, N]."""
        to_index = np.linalg.inv(self.affine)
        shape = np.array(self.data.shape)[:, None]
        index = transform(to_index, points)
        clamped = np.clip(index, 0, shape - 1)
        low = np.minimum(clamped.astype(np.intp), shape - 2)
        x, y, z = (clamped - low).astype(np.float32)
        strides = np.array([shape[1, 0] * shape[2, 0], shape[2, 0], 1])
        offsets = np.tensordot(strides, np.indices((2, 2, 2)), 1)[..., None]
        cube = self.data.ravel().take(offsets + (low * strides[:, None]).sum(0))
        along_x = cube[1] - cube[0]
        face = cube[0] + x * along_x
        along_y = face[1] - face[0]
        edge = face[0] + y * along_y
        along_x = along_x[0] + y * (along_x[1] - along_x[0])
        along_z = edge[1] - edge[0]
        slopes = [*(low + z * (high - low) for low, high in (along_x, along_y)), along_z]
        return edge[0] + z * along_z, to_index[:3, :3].T @ (np.array(slopes) * (index == clamped))

    def on_grid(self, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
        """Interpolate trilinearly on another grid, with zeros beyond this one."""
        to_index = np.linalg.inv(self.affine) @ affine
        return ndimage.affine_transform(
            self.data, to_index, output_shape=shape, output=np.float32, order=1
        )


def _gaussian(length: int, sigma: float, step: int) -> np.ndarray:
    distance = (np.arange(0, length, step)[:, None] - np.arange(length)) / max(sigma, 1e-3)
    weights = np.exp(-0.5 * distance**2) * (abs(distance) < 4)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
