"""Three slices of a stored volume under the template's outlines.

Only masked voxels are drawn. Where a mask may hold a face, see `quality.may_show_face`.
"""

import io
from functools import cache

import numpy as np
from PIL import Image
from scipy import ndimage

from cingulum.imaging.template import grid, smooth_map
from cingulum.imaging.volume import Volume, transform

_PIXEL_MM = 1.25
_BRAIN, _WHITE_MATTER, _REGION = (255, 90, 60), (255, 210, 60), (60, 200, 255)


def draw(
    volume: np.ndarray, voxel_mm: float, limits: tuple[float, float], region: Volume | None = None
) -> bytes:
    """Return a JPEG: sagittal (x = -26), coronal (y = -24) and axial; left is on the left.

    With a `region`, the axial slice passes through it, and its outline replaces white matter's.
    """
    height = 8 if region is None else round(region.centre()[2])
    points, stored = _pixels(height), Volume(volume, grid(voxel_mm)[1])
    values = _shown(stored, points)
    inside = _shown(stored.holding(volume != 0), points)
    shades = (values / np.maximum(inside, 0.5) - limits[0]) / (limits[1] - limits[0])
    pixels = np.repeat((255 * shades.clip(0, 1) * (inside > 0.5))[..., None], 3, -1)
    brain, white_matter = _template_outlines(height)
    pixels[brain] = _BRAIN
    if region is None:
        pixels[white_matter] = (pixels[white_matter] + _WHITE_MATTER) / 2
    else:
        pixels[_outline(region, points)] = _REGION
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(file, "JPEG", quality=75, subsampling=0)
    return file.getvalue()


def contact_sheet(pictures: list[bytes]) -> bytes:
    """Stack pictures into one PNG, at twice their size."""
    sheet = Image.fromarray(np.concatenate([Image.open(io.BytesIO(data)) for data in pictures]))
    file = io.BytesIO()
    sheet.resize((2 * sheet.width, 2 * sheet.height)).save(file, "PNG")
    return file.getvalue()


@cache
def _pixels(axial_z: int) -> np.ndarray:
    """Where each pixel of the three panels lies, [3, rows, columns]."""
    x = np.arange(-80, 80, _PIXEL_MM)
    y = np.arange(-113, 79, _PIXEL_MM)
    down = np.arange(0, 192, _PIXEL_MM)[:, None]
    panels = ((-26, y, 102 - down), (x, -24, 102 - down), (x, 79 - down, axial_z))
    return np.concatenate([np.array(np.broadcast_arrays(*panel)) for panel in panels], axis=2)


@cache
def _template_outlines(axial_z: int) -> tuple[np.ndarray, np.ndarray]:
    points = _pixels(axial_z)
    return _outline(smooth_map("mask", 1), points), _outline(smooth_map("wm", 3), points)


def _outline(mask: Volume, points: np.ndarray) -> np.ndarray:
    inside = _shown(mask, points) > 0.5
    return inside & ~ndimage.binary_erosion(inside)


def _shown(volume: Volume, points: np.ndarray) -> np.ndarray:
    index = transform(np.linalg.inv(volume.affine), points.reshape(3, -1))
    return ndimage.map_coordinates(volume.data, index, np.float32, 1).reshape(points.shape[1:])
