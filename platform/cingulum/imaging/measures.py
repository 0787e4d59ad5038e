"""Measuring a registered scan. Volumes here are in template space, on their native voxels.

Everything is read at fixed points and resolutions, so no measure depends on the stored voxel size.
"""

from functools import cache

import numpy as np

from cingulum.imaging.correlation import correlation
from cingulum.imaging.registration import points_around_brain
from cingulum.imaging.template import Map, smooth_map
from cingulum.imaging.volume import Volume

_POINTS = 12_000
_RESOLUTION_MM = 7


def measure_t1(
    brain: Volume, raw: Volume, mask: Volume, view: Volume, from_template: np.ndarray
) -> dict[str, float]:
    points, in_template = _points(), _template("mask", 1) > 0.5
    seen = view.contains(points)
    values = brain.at_resolution(_RESOLUTION_MM).sample(points)
    in_mask = mask.sample_or_zero(points) > 0.5
    both = in_mask & in_template
    mask_ml = np.count_nonzero(mask.data) * mask.voxel_ml
    template = smooth_map("mask", 1)
    template_ml = template.data.sum(dtype=float) * template.voxel_ml
    shared_ml = template_ml * both.sum() / in_template.sum()
    white, grey = (_median(values[both & (_template(tissue, 2) > 0.7)]) for tissue in ("wm", "gm"))
    return {
        "template_fit": correlation(
            values[in_template & seen], _template("t1", 3)[None, in_template & seen]
        ),
        "mask_overlap": float(2 * shared_ml / (mask_ml + template_ml)),
        "coverage": float(seen[in_template].mean()),
        "stretch": stretch(from_template),
        "tissue_contrast": (white - grey) / max(white + grey, 1e-6) * 2,
    }


def measure_pet(pet: Volume) -> dict[str, float]:
    points = _points()
    seen = pet.contains(points)
    values = pet.at_resolution(_RESOLUTION_MM).sample(points)
    tissues = np.array([_template("gm", 4), _template("wm", 4)])
    return {
        "template_fit": correlation(values[seen], tissues[:, seen]),
        "coverage": float(seen[_template("mask", 1) > 0.5].mean()),
    }


def stretch(matrix: np.ndarray) -> float:
    """A matrix's largest scale over its smallest."""
    scales = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return float(scales[0] / scales[-1])


def _points() -> np.ndarray:
    return points_around_brain(_POINTS, 4)


@cache
def _template(name: Map, sigma_mm: float) -> np.ndarray:
    return smooth_map(name, sigma_mm).sample(_points())


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if values.size else 0.0
