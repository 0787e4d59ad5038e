"""The average head that every synthetic person is made from, and the regions that disease changes.

Grey and white matter come from ICBM152 2009a as nilearn ships it. Skull, scalp and neck are shells
around the brain. A region is a few ellipsoids at MNI coordinates, crossed with a tissue map.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import ndimage

from cingulum.cohorts.synthetic.fields import Shape, coordinates
from cingulum.imaging.template import Map, template_map

Region = Literal["hippocampus", "cortex", "ventricles", "amyloid"]

# Centre and radii in MNI mm. Each is mirrored about the midline.
_ELLIPSOIDS: dict[Region, list[tuple[tuple[int, int, int], tuple[int, int, int]]]] = {
    "hippocampus": [
        ((25, -12, -20), (12, 13, 10)),  # head, with the amygdala's edge
        ((28, -25, -13), (10, 12, 9)),  # body
        ((25, -36, -3), (9, 8, 9)),  # tail
    ],
    "cortex": [
        ((25, -4, -35), (13, 16, 9)),  # entorhinal
        ((54, -20, -16), (18, 36, 20)),  # lateral temporal
        ((47, -60, 33), (18, 20, 20)),  # inferior parietal
        ((6, -56, 35), (13, 20, 20)),  # precuneus and posterior cingulate
    ],
    "ventricles": [((14, -8, 17), (15, 42, 16)), ((25, -43, 10), (14, 18, 17))],
    "amyloid": [
        ((20, 38, 12), (42, 38, 46)),  # frontal, with the anterior cingulate
        ((52, -22, -2), (24, 50, 30)),  # lateral temporal and insula
        ((42, -55, 36), (28, 32, 28)),  # parietal
        ((5, -48, 36), (18, 36, 28)),  # precuneus and posterior cingulate
    ],
}
_CORNER = np.array([-96, -126, -96])  # MNI mm
_EXTENT = np.array([192, 228, 204])  # mm: a whole number of voxels at every step


@dataclass(frozen=True)
class Atlas:
    """Maps on one grid in MNI space. All but the distance are shares of a voxel, 0 to 1."""

    step_mm: int
    affine: np.ndarray
    grey: np.ndarray
    white: np.ndarray
    intracranial: np.ndarray
    skull: np.ndarray
    scalp: np.ndarray  # with the neck
    ventricle_distance: np.ndarray  # mm from the lateral ventricles' wall, negative inside
    regions: dict[Region, np.ndarray]  # the ellipsoids alone


@lru_cache(maxsize=2)
def atlas(step_mm: int) -> Atlas:
    """Build the head at 1, 2, 3 or 4 mm."""
    affine = np.diag([step_mm, step_mm, step_mm, 1.0])
    affine[:3, 3] = _CORNER + (step_mm - 1) / 2
    grey_1mm, white_1mm = _template("gm"), _template("wm")
    grey, white = (_shrink(tissue, step_mm) for tissue in (grey_1mm, white_1mm))
    points = coordinates(grey.shape, affine)

    outside = _signed_distance(_shrink(_template("mask"), step_mm) > 0.5, step_mm)
    within = {mm: _ramp(mm - outside, step_mm) for mm in (1, 7, 13)}
    x, y, z = points
    neck = _ramp(52 - np.hypot(x, y + 22), step_mm) * _ramp(-25 - z, step_mm)
    return Atlas(
        step_mm=step_mm,
        affine=affine,
        grey=grey,
        white=white,
        intracranial=np.maximum(within[1], np.minimum(grey + white, 1)),
        skull=within[7] - within[1],
        scalp=np.maximum(within[13], neck) - within[7],
        ventricle_distance=_shrink(_ventricle_distance(grey_1mm, white_1mm), step_mm),
        regions={name: _ellipsoids(name, points) for name in _ELLIPSOIDS},
    )


def region_weights(name: Region, shape: Shape, affine: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1 on an MNI grid, for measuring what was planted in a region.

    They lie on the region's grey matter, or for `ventricles` on the 4 mm that those grow into.
    """
    head = atlas(3)
    if name == "ventricles":
        weights = _ramp(4 - head.ventricle_distance, 3) * (head.grey + head.white)
    else:
        weights = head.regions[name] * head.grey
    voxels = coordinates(shape, np.linalg.solve(head.affine, affine))
    weights = ndimage.map_coordinates(weights, voxels, order=1)
    return weights / weights.sum()


def _template(name: Map) -> np.ndarray:
    """Return one of the template's maps on the head's 1 mm grid."""
    source, margin = template_map(name), 32
    start = (_CORNER - source.affine[:3, 3]).astype(int) + margin
    return np.pad(source.data, margin)[tuple(map(slice, start, start + _EXTENT))]


def _shrink(volume: np.ndarray, step: int) -> np.ndarray:
    """Average over cubes of `step` voxels a side."""
    for _ in range(3):
        volume = volume.reshape(-1, step, *volume.shape[1:]).mean(1, dtype=np.float32)
        volume = np.moveaxis(volume, 0, -1)
    return np.ascontiguousarray(volume)


def _ramp(depth_mm: np.ndarray, width_mm: float) -> np.ndarray:
    """Return the share of a voxel that is inside a surface, given its centre's depth."""
    return np.clip(0.5 + depth_mm / width_mm, 0, 1)


def _signed_distance(inside: np.ndarray, step_mm: int) -> np.ndarray:
    inside = ndimage.binary_fill_holes(inside)
    voxels = np.where(inside, -1, ndimage.distance_transform_edt(~inside) - 0.5)
    return ndimage.gaussian_filter(voxels.astype(np.float32) * step_mm, 0.6)


def _ventricle_distance(grey: np.ndarray, white: np.ndarray) -> np.ndarray:
    low, high = np.array([-52, -76, -20]), np.array([52, 48, 48])
    box = tuple(map(slice, low - _CORNER, high - _CORNER))
    affine = np.eye(4)
    affine[:3, 3] = low
    fluid = grey[box] + white[box] < 0.39
    parts, _ = ndimage.label(
        fluid & (_ellipsoids("ventricles", coordinates(fluid.shape, affine)) > 0.5)
    )
    sizes = np.bincount(parts.ravel())
    distance = np.full(grey.shape, 99, np.float32)
    distance[box] = _signed_distance((sizes > 2000)[parts] & (parts > 0), 1)
    return distance


def _ellipsoids(name: Region, points: np.ndarray) -> np.ndarray:
    x, y, z = np.abs(points[0]), points[1], points[2]
    shares = []
    for (cx, cy, cz), (rx, ry, rz) in _ELLIPSOIDS[name]:
        radius = np.sqrt(((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2 + ((z - cz) / rz) ** 2)
        shares.append(_ramp((1 - radius) * min(rx, ry, rz), 4))
    return np.max(shares, axis=0)
