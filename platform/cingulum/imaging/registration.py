"""Coarse-to-fine registrations. Every matrix here leads from template space to a scan's."""

import math
from functools import cache

import numpy as np

from cingulum.imaging.correlation import Target, align
from cingulum.imaging.motion import rotation
from cingulum.imaging.template import Map, smooth_map
from cingulum.imaging.volume import FWHM_PER_SIGMA, Volume, transform

# The Gaussian's sigma in millimetres, and the number of points.
_LEVELS = {4.0: 3_000, 2.0: 12_000, 1.0: 60_000}
# Heads nod far more than they turn or tilt, and a nod is what a single start gets wrong.
_NODS_DEGREES = (0, -30, 30)
_PET_SIGMA_MM = 6 / FWHM_PER_SIGMA
_TEMPLATE_ML = 1887
_BRAIN_HEIGHT_MM = 150


def register_t1(brain: Volume, view: Volume, brain_ml: float) -> np.ndarray:
    """Fit the template to a stripped T1 with 12 parameters."""
    matrix = None
    for sigma in _sigmas(brain):
        image, target = brain.blurred(sigma, 2 * min(sigma, 2)), _t1_target(sigma)
        if matrix is None:
            scale = np.clip((brain_ml / _TEMPLATE_ML) ** (1 / 3), 0.85, 1.05)
            matrix = _best_start(image, view, target, scale * np.eye(3), image.centre())
        matrix, _ = align(image, view, target, matrix, rigid=False)
    assert matrix is not None
    return matrix


def refit_interior(head: Volume, matrix: np.ndarray) -> np.ndarray:
    """Move a T1's fit rigidly to suit the inside of the brain alone, whatever the mask's outline.

    It stays near `matrix` only if that, and the mask that led to it, were right.
    """
    for sigma in (4.0, 2.0):
        image = head.blurred(sigma, 2 * min(sigma, 2))
        matrix, _ = align(image, image, _interior_target(sigma), matrix, rigid=True)
    return matrix


def register_pet_alone(pet: Volume) -> np.ndarray:
    """Fit the template's tissue maps, in whatever mixture suits the tracer, with 12 parameters."""
    matrix = _place_pet(pet, 0.92 * np.eye(3))
    for sigma in (4.0, 2.0):
        matrix, _ = align(pet.blurred(sigma, sigma), pet, _pet_target(sigma), matrix, rigid=False)
    return matrix


def register_pet_to_t1(pet: Volume, brain: Volume, to_t1: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the matrix to the PET, a rigid motion from `to_t1`, and the first guess at it.

    The guess comes from the template's tissue maps, and the result from mutual information with
    the person's own T1. The two are independent enough that their distance is a check.
    """
    from cingulum.imaging.information import align_by_information

    guess = _place_pet(pet, to_t1[:3, :3])
    coarse = max(pet.spacing.min(), brain.spacing.min()) >= 3.5
    points = points_around_brain(12_000 if coarse else 80_000, margin_sigma_mm=4)
    fixed = brain.at_resolution(4).sample(transform(to_t1, points))
    return align_by_information(pet.at_resolution(4), points, fixed, guess), guess


@cache
def points_around_brain(count: int, margin_sigma_mm: float) -> np.ndarray:
    """Fixed points, spread evenly over the template's brain and a margin of about 1.5 sigma.

    They lie on no grid, which would make a scan's voxels favour the positions that line up with it.
    """
    near = smooth_map("mask", margin_sigma_mm)
    centres = near.holding(near.data > 0.07).points()
    chosen = centres[:, np.linspace(0, centres.shape[1] - 1, count).astype(int)]
    return chosen + np.random.RandomState(0).uniform(-1, 1, chosen.shape)


def _sigmas(image: Volume) -> list[float]:
    """Levels finer than the scan would cost time and add nothing."""
    return [sigma for sigma in _LEVELS if sigma > 1 or image.spacing.min() < 3]


@cache
def _t1_target(sigma: float) -> Target:
    points = points_around_brain(_LEVELS[sigma], max(sigma, 2))
    return Target(points, smooth_map("t1", sigma).sample(points)[None])


@cache
def _interior_target(sigma: float) -> Target:
    whole = _t1_target(sigma)
    deep = smooth_map("mask", 4).sample(whole.points) > 0.8
    return Target(whole.points[:, deep], whole.patterns[:, deep])


@cache
def _pet_target(sigma: float) -> Target:
    points = points_around_brain(_LEVELS[sigma], 4)
    blur = math.hypot(sigma, _PET_SIGMA_MM)
    maps: tuple[Map, ...] = ("gm", "wm")
    return Target(points, np.array([smooth_map(name, blur).sample(points) for name in maps]))


def _place_pet(pet: Volume, linear: np.ndarray) -> np.ndarray:
    """Find the brain's place and turn in a PET, for a given size and shape."""
    image = pet.blurred(4, 4)
    # The brain is at the top of what is bright, however much neck and chest follow.
    level = np.quantile(image.data[image.data >= image.data.mean()], 0.9)
    bright = image.holding(image.data >= level - abs(level) / 2).points()
    head = bright[:, bright[2] >= np.quantile(bright[2], 0.995) - _BRAIN_HEIGHT_MM]
    # Keep the size and shape, and drop the turn that the head had in another scanner.
    _, sizes, axes = np.linalg.svd(linear)
    return _best_start(image, pet, _pet_target(4.0), axes.T * sizes @ axes, head.mean(1))


def _best_start(
    image: Volume, view: Volume, target: Target, linear: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    fits = []
    for nod in _NODS_DEGREES:
        start = np.eye(4)
        start[:3, :3] = rotation(np.radians([nod, 0, 0])) @ linear
        start[:3, 3] = centre - start[:3, :3] @ target.points.mean(1)
        fits.append(align(image, view, target, start, rigid=True))
    return max(fits, key=lambda fit: fit[1])[0]
