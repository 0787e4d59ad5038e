"""Batched augmentation on the training device. All geometry is one resampling."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional as F

from cingulum.learning.settings import Augmentation

# What each of a view's uniform numbers decides.
_FLIP, _ANGLE, _HEIGHT, _LONGITUDE, _BLUR, _GAIN, _OFFSET = range(7)
_SHIFT = slice(7, 10)
DRAWS = 10


def augment(volumes: Tensor, draws: np.ndarray, settings: Augmentation, voxel_mm: float) -> Tensor:
    """Make one view of each of float32 [B, X, Y, Z] from its row of `draws`, [B, DRAWS] in [0, 1).

    Half the views are not rotated, and shifts are whole voxels. Those views are as sharp as the
    scans that the model later predicts from.
    """
    shape = np.array(volumes.shape[1:])
    side = shape if settings.crop_mm is None else max(round(settings.crop_mm / voxel_mm), 1)
    size = np.minimum(shape, side)
    reach = round(settings.shift_mm / voxel_mm)
    corner = np.floor(draws[:, _SHIFT] * (shape - size + 2 * reach + 1)) - reach
    turns, turned = _turns(draws, settings), _angles(draws, settings) > 0
    views = volumes.new_empty(len(volumes), *size)
    if turned.any():
        rows = _rows(turned)
        views[rows] = resample(volumes[rows], turns[rows], corner[rows] + (size - 1) / 2, (*size,))
    for row in np.flatnonzero(~turned):  # Cutting out gives the same, several times faster.
        cut = _cut(volumes[row], corner[row].astype(int), size)
        views[row] = cut.flip(0) if turns[row, 0, 0] < 0 else cut

    sigma = _upper_half(draws[:, _BLUR]) * settings.blur_voxels
    if sigma.any():
        rows, radius = _rows(sigma > 0), int(np.ceil(2 * settings.blur_voxels))
        views[rows] = blur(views[rows], sigma[rows], radius)
    if settings.intensity:
        change = views.new_tensor((2 * draws[:, [_GAIN, _OFFSET]] - 1) * settings.intensity)
        gain, offset = change.T[..., None, None, None]
        views.mul_(1 + gain).add_(offset)
    return views


def resample(
    volumes: Tensor, turns: np.ndarray, centres: np.ndarray, size: tuple[int, ...]
) -> Tensor:
    """Give view voxel v the value at `turn @ (v - middle) + centre`, trilinear, zero outside."""
    shape = np.array(volumes.shape[1:])
    # grid_sample spans [-1, 1] and lists the last axis first.
    steps = volumes.new_tensor((turns * (2 / shape)[:, None])[:, ::-1].copy())
    origin = volumes.new_tensor(((2 * centres + 1) / shape - 1)[:, ::-1].copy())
    x, y, z = (
        steps[:, :, axis, None] * (torch.arange(n, device=volumes.device) - (n - 1) / 2)
        for axis, n in enumerate(size)
    )
    # Coordinates come second until the end: sums along a last axis of three are not vectorised.
    plane = (y + origin[..., None])[..., None] + z[:, :, None]
    grid = x[..., None, None] + plane[:, :, None]
    return F.grid_sample(volumes[:, None], grid.movedim(1, -1), align_corners=False)[:, 0]


def blur(volumes: Tensor, sigma: np.ndarray, radius: int) -> Tensor:
    """Smooth each volume with its own Gaussian (sigma in voxels), as sums of shifted copies."""
    taps = np.exp(-0.5 * (np.arange(radius + 1)[:, None] / sigma) ** 2)
    weights = volumes.new_tensor(taps / (2 * taps.sum(axis=0) - 1))[..., None, None, None]
    for axis in (1, 2, 3):
        source, volumes = volumes, volumes * weights[0]
        length = source.shape[axis]
        for shift in range(1, min(radius + 1, length)):
            for to, start in ((0, shift), (shift, 0)):
                neighbours = source.narrow(axis, start, length - shift)
                volumes.narrow(axis, to, length - shift).addcmul_(neighbours, weights[shift])
    return volumes


def _cut(volume: Tensor, corner: np.ndarray, size: np.ndarray) -> Tensor:
    """Return a box of the volume, zero outside. A box that lies inside is not copied."""
    margins = np.stack([-corner, corner + size - volume.shape], axis=1)
    if margins.max() > 0:
        return F.pad(volume, margins[::-1].ravel().tolist())
    return volume[tuple(map(slice, corner, corner + size))]


def _rows(chosen: np.ndarray) -> slice | np.ndarray:
    """Index the chosen rows: by a slice, which copies nothing, where they are neighbours."""
    rows = np.flatnonzero(chosen)
    return slice(rows[0], rows[-1] + 1) if np.ptp(rows) < len(rows) else rows


def _turns(draws: np.ndarray, settings: Augmentation) -> np.ndarray:
    """Return [B, 3, 3]: a rotation about a uniformly drawn axis, after any left-right flip."""
    height, longitude = 2 * draws[:, _HEIGHT] - 1, 2 * np.pi * draws[:, _LONGITUDE]
    ring = np.sqrt(1 - height**2)
    axis = np.stack([ring * np.cos(longitude), ring * np.sin(longitude), height], axis=1)
    turns = Rotation.from_rotvec(axis * _angles(draws, settings)[:, None], degrees=True).as_matrix()
    if settings.flip:
        turns[draws[:, _FLIP] >= 0.5, :, 0] *= -1
    return turns


def _angles(draws: np.ndarray, settings: Augmentation) -> np.ndarray:
    return _upper_half(draws[:, _ANGLE]) * settings.rotation_degrees


def _upper_half(draws: np.ndarray) -> np.ndarray:
    """Map the lower half of [0, 1) to zero, and stretch the upper half over [0, 1)."""
    return np.maximum(2 * draws - 1, 0)
