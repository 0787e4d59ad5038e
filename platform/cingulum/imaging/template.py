"""The template, ICBM152 2009a symmetric as nilearn ships it, and the grid that volumes lie on."""

import math
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import nibabel as nib
import numpy as np
from isal import igzip

from cingulum.imaging.regions import REGIONS, Tissue
from cingulum.imaging.settings import grid_shape
from cingulum.imaging.volume import Volume, transform
from cingulum.records.errors import InputError

Map = Literal["t1", "gm", "wm", "mask"]

_CENTRE_MM = (0.0, -17.5, 6.5)


def grid(voxel_mm: float) -> tuple[tuple[int, int, int], np.ndarray]:
    """Return the shape and affine of stored volumes: RAS, 160x192x160 at 1 mm.

    It is symmetric about x = 0, so flipping axis 0 swaps left and right.
    """
    x, y, z = grid_shape(voxel_mm)
    affine = np.diag([voxel_mm, voxel_mm, voxel_mm, 1.0])
    affine[:3, 3] = _CENTRE_MM - voxel_mm * (np.array([x, y, z]) - 1) / 2
    return (x, y, z), affine


@cache
def template_map(name: Map) -> Volume:
    """The stripped T1, a tissue probability or the brain mask, from 0 to 1, at 1 mm."""
    if name == "mask":
        t1 = template_map("t1")
        return t1.holding(_frozen(t1.data > 0))
    # Importing nilearn takes seconds, and only its files are needed.
    spec = find_spec("nilearn")
    assert spec and spec.origin
    file = f"datasets/data/mni_icbm152_{name}_tal_nlin_sym_09a_converted.nii.gz"
    stored = (Path(spec.origin).parent / file).read_bytes()
    image = nib.Nifti1Image.from_bytes(igzip.decompress(stored))
    data = np.ascontiguousarray(image.get_fdata(dtype=np.float32))
    return Volume(_frozen(data / data.max()), image.affine)


@cache
def smooth_map(name: Map, sigma_mm: float) -> Volume:
    """A map under a Gaussian of at least 1 mm, on a 2 mm grid."""
    if sigma_mm == 1:
        return template_map(name).blurred(1, voxel_mm=2)
    return smooth_map(name, 1).blurred(math.sqrt(sigma_mm**2 - 1))


@cache
def template_mask(voxel_mm: float) -> np.ndarray:
    """The template's brain, ventricles included, on `grid(voxel_mm)`. It is read-only."""
    return _mostly(template_map("mask"), voxel_mm)


@cache
def region_mask(name: str, voxel_mm: float) -> np.ndarray:
    """`whole_cerebellum`, `cerebellar_grey`, `pons` or `cortex` on `grid(voxel_mm)`, read-only."""
    return _mostly(region(name), voxel_mm)


@cache
def region(name: str) -> Volume:
    """A region on a 2 mm grid."""
    if name not in REGIONS:
        raise InputError(f"Unknown region {name!r}. Known regions: {', '.join(REGIONS)}.")
    grey, white = smooth_map("gm", 1), smooth_map("wm", 1)
    tissue = grey.data + white.data > 0.5
    x, y, z = grey.holding(tissue).points()
    inside = np.zeros_like(tissue)
    near_grey, interior = smooth_map("gm", 3).data[tissue], smooth_map("mask", 4).data[tissue]
    inside[tissue] = REGIONS[name](Tissue(abs(x), y, z, near_grey, interior))
    return grey.holding(_frozen(inside))


def _mostly(mask: Volume, voxel_mm: float) -> np.ndarray:
    """The voxels of the grid that lie mostly in a symmetric mask."""
    (x, y, z), affine = grid(voxel_mm)
    left = transform(affine, np.indices(((x + 1) // 2, y, z), dtype=float).reshape(3, -1))
    half = (mask.at_resolution(voxel_mm).sample_or_zero(left) > 0.499).reshape(-1, y, z)
    return _frozen(np.concatenate([half, half[: x // 2][::-1]]))


def _frozen(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array
