"""Measuring a registered scan. `quality.MEASURES` says what each figure means.

Volumes come in scanner space with the matrix from the template to it. They are read at fixed points
and resolutions, so no measure depends on the stored voxel size.
"""

import math
from functools import cache

import numpy as np
from scipy import ndimage

from cingulum.imaging.correlation import correlation
from cingulum.imaging.motion import displacement, turn_degrees
from cingulum.imaging.registration import points_around_brain, refit_interior
from cingulum.imaging.template import Map, smooth_map
from cingulum.imaging.volume import FWHM_PER_SIGMA, Volume, transform

_POINTS = 12_000
_RESOLUTION_MM = 6.5
_COARSEST_FOR_EDGES_MM = 4.5


def measure_t1(
    brain: Volume, head: Volume, mask: Volume, view: Volume, from_template: np.ndarray
) -> dict[str, float]:
    """`brain` is stripped and corrected, `head` is neither, and `view` is the field of view."""
    in_template = _template("mask", 1) > 0.5
    points = transform(from_template, _points()[:, in_template])
    seen, in_mask = view.contains(points), mask.sample_or_zero(points) > 0.5
    values = brain.at_resolution(_RESOLUTION_MM).sample(points)
    white, grey = (
        _median(values[in_mask & (_template(tissue, 2)[in_template] > 0.7)])
        for tissue in ("wm", "gm")
    )
    brain_ml = mask.total_ml
    template_ml = smooth_map("mask", 1).moved(from_template).total_ml
    return _edge_width(head, from_template) | {
        "template_fit": correlation(values[seen], _template("t1", 3)[None, in_template][:, seen]),
        "brain_ml": brain_ml,
        "mask_overlap": float(2 * template_ml * in_mask.mean() / (brain_ml + template_ml)),
        "mask_misfit": _mask_misfit(head, mask),
        "turn_degrees": turn_degrees(from_template),
        "coverage": float(seen.mean()),
        "stretch": stretch(from_template),
        "disagreement_mm": distance_mm(refit_interior(head, from_template), from_template),
        "tissue_contrast": 2 * (white - grey) / max(white + grey, 1e-6),
    }


def measure_pet(pet: Volume, from_template: np.ndarray) -> dict[str, float]:
    in_template = _template("mask", 1) > 0.5
    points = transform(from_template, _points())
    seen = pet.contains(points)
    values = pet.at_resolution(_RESOLUTION_MM).sample(points)
    tissues = np.array([_template("gm", 4), _template("wm", 4)])
    scalp = pet.at_resolution(4).sample_or_zero(transform(from_template, _scalp()))
    brain = _median(values[in_template])
    return _edge_width(pet, from_template) | {
        "template_fit": correlation(values[seen], tissues[:, seen]),
        "turn_degrees": turn_degrees(from_template),
        "coverage": float(seen[in_template].mean()),
        "scalp_brightness": float(np.quantile(scalp, 0.9)) / brain if brain > 0 else 0.0,
    }


def distance_mm(first: np.ndarray, second: np.ndarray) -> float:
    """The mean distance between where two matrices send the template's brain."""
    return displacement(first, second, _points()[:, _template("mask", 1) > 0.5])


def stretch(matrix: np.ndarray) -> float:
    """A matrix's largest scale over its smallest."""
    scales = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return float(scales[0] / scales[-1])


def _edge_width(image: Volume, from_template: np.ndarray) -> dict[str, float]:
    """The blur of the strongest edges, beyond that of the voxels. Coarse scans do not show it.

    A Gaussian of sigma g flattens an edge of sigma s by the factor √(1 + g² / s²). Slopes are
    taken along the blurred image's gradient and averaged with their sign, so noise cancels.
    """
    if image.spacing.max() > _COARSEST_FOR_EDGES_MM:
        return {}
    sigma_mm = 3
    smooth = image.blurred(sigma_mm, voxel_mm=3)
    points = transform(from_template, points_around_brain(2 * _POINTS, 8))
    gradient = smooth.sample_with_gradient(points)[1]
    strength = np.linalg.norm(gradient, axis=0)
    edge = strength > np.quantile(strength, 0.97)
    if not edge.any():
        return {}
    points, half_step = points[:, edge], gradient[:, edge] / strength[edge] / 2
    sharp, blunt = (
        (volume.sample(points + half_step) - volume.sample(points - half_step)).sum(dtype=float)
        for volume in (image, smooth)
    )
    squared = (FWHM_PER_SIGMA * sigma_mm) ** 2 / max((sharp / blunt) ** 2 - 1, 0.01)
    return {"edge_mm": math.sqrt(max(squared - 0.75 * np.mean(image.spacing**2), 0))}


def _mask_misfit(head: Volume, mask: Volume) -> float:
    """A true outline runs through dark fluid and bone, so shifting it makes it brighter."""
    coarse = mask.blurred(0, voxel_mm=4)
    inside = coarse.data > 0.5
    outline = coarse.holding(ndimage.binary_dilation(inside) & ~ndimage.binary_erosion(inside))
    points, dark = outline.points(), 0.6 * _median(head.data[mask.data])
    if not points.size:
        return 0.0
    shifts = 8 * np.concatenate([np.zeros((1, 3)), np.eye(3), -np.eye(3)])
    here, *shifted = (np.mean(head.sample(points + shift[:, None]) < dark) for shift in shifts)
    return float(max(shifted) - here)


def _points() -> np.ndarray:
    return points_around_brain(_POINTS, 4)


@cache
def _scalp() -> np.ndarray:
    """Points about 6 to 18 mm outside the upper half of the template's brain."""
    near = smooth_map("mask", 8)
    points = near.holding((near.data > 0.01) & (near.data < 0.2)).points()
    return points[:, points[2] > 10][:, ::17]


@cache
def _template(name: Map, sigma_mm: float) -> np.ndarray:
    return smooth_map(name, sigma_mm).sample(_points())


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if values.size else 0.0
