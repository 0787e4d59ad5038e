"""Coarse-to-fine registrations. Every matrix here leads from template space to a scan's."""

import itertools
import math
from functools import cache

import numpy as np

from cingulum.imaging.correlation import Target, align, correlation
from cingulum.imaging.motion import rotation, turn_and_shape
from cingulum.imaging.regions import hindbrain
from cingulum.imaging.template import smooth_map
from cingulum.imaging.volume import FWHM_PER_SIGMA, Volume, transform

# By the Gaussian's sigma in millimetres.
_POINTS = {4.0: 2_000, 2.0: 12_000, 1.0: 60_000}
_TOLERANCE_MM = {4.0: 0.4, 2.0: 0.05, 1.0: 0.01}
# Heads nod far more than they turn or tilt, and a nod is what a single start gets wrong.
_NODS_DEGREES = (0, -30, 30)
_PET_SIGMA_MM = 6 / FWHM_PER_SIGMA
_TEMPLATE_ML = 1887
_BRAIN_HEIGHT_MM = 150


def register_t1(brain: Volume, mask: Volume, view: Volume) -> np.ndarray:
    """Fit the template to a stripped T1 with 12 parameters."""
    matrix = None
    for sigma in _sigmas(brain):
        image, target = brain.blurred(sigma, 2 * min(sigma, 2)), _t1_target(sigma)
        if matrix is None:
            scale = np.clip((mask.total_ml / _TEMPLATE_ML) ** (1 / 3), 0.85, 1.05)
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

    guess = _place_pet(pet, turn_and_shape(to_t1)[1])
    coarse = max(pet.spacing.min(), brain.spacing.min()) >= 3.5
    points = points_around_brain(12_000 if coarse else 80_000, margin_sigma_mm=4)
    fixed = brain.at_resolution(4).sample(transform(to_t1, points))
    found = align_by_information(pet.at_resolution(4), points, fixed, _parts(points), guess)
    return found, guess


@cache
def points_around_brain(count: int, margin_sigma_mm: float) -> np.ndarray:
    """Fixed points, spread evenly over the template's brain and a margin of about 1.5 sigma.

    They lie on no grid, which would make a scan's voxels favour the positions that line up with it.
    """
    near = smooth_map("mask", margin_sigma_mm)
    centres = near.holding(near.data > 0.07).points()
    chosen = centres[:, np.linspace(0, centres.shape[1] - 1, count).astype(int)]
    return chosen + np.random.RandomState(0).uniform(-1, 1, chosen.shape)


def _parts(points: np.ndarray) -> np.ndarray:
    """Number the cerebellum and the cerebrum's eighths: uptake varies where a T1 does not."""
    eighth = np.array([1, 2, 4]) @ (points > np.array([[0], [-17], [15]]))
    return np.where(hindbrain(points), 8, eighth)


def _sigmas(image: Volume) -> list[float]:
    """Levels finer than the scan would cost time and add nothing."""
    return [sigma for sigma in _POINTS if sigma > 1 or image.spacing.min() < 3]


@cache
def _t1_target(sigma: float) -> Target:
    points = points_around_brain(_POINTS[sigma], max(sigma, 2))
    return Target(points, smooth_map("t1", sigma).sample(points)[None], _TOLERANCE_MM[sigma])


@cache
def _interior_target(sigma: float) -> Target:
    whole = _t1_target(sigma)
    deep = smooth_map("mask", 4).sample(whole.points) > 0.8
    return Target(whole.points[:, deep], whole.patterns[:, deep], tolerance_mm=0.4)


@cache
def _pet_target(sigma: float) -> Target:
    points = points_around_brain(_POINTS[sigma], 4)
    blur = math.hypot(sigma, _PET_SIGMA_MM)
    grey = smooth_map("gm", 1)
    cerebellar = np.zeros_like(grey.data)
    cerebellar[grey.data != 0] = grey.data[grey.data != 0] * hindbrain(grey.points())
    maps = (
        smooth_map("gm", blur),
        smooth_map("wm", blur),
        grey.holding(cerebellar).blurred(math.sqrt(blur**2 - 1)),
    )
    return Target(
        points, np.array([tissue.sample(points) for tissue in maps]), _TOLERANCE_MM[sigma]
    )


def _place_pet(pet: Volume, linear: np.ndarray) -> np.ndarray:
    """Find the brain's place and turn in a PET, for a given size and shape."""
    image = pet.blurred(4, 4)
    # The brain is at the top of what is bright, however much neck and chest follow.
    level = np.quantile(image.data[image.data >= image.data.mean()], 0.9)
    bright = image.holding(image.data >= level - abs(level) / 2).points()
    head = bright[:, bright[2] >= np.quantile(bright[2], 0.995) - _BRAIN_HEIGHT_MM]
    return _best_start(image, pet, _pet_target(4.0), linear, head.mean(1))


def _best_start(
    image: Volume, view: Volume, target: Target, linear: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    """Search rigidly from upright, and from the likeliest two of the other 23 ways to lie.

    A brain fits the template passably even back to front. Finding the better, turned fit is what
    lets quality control see that a header is wrong.
    """
    middle = target.points.mean(1)

    def start(turn: np.ndarray) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([turn @ linear, centre - turn @ linear @ middle])
        return matrix

    def unrefined(matrix: np.ndarray) -> float:
        return correlation(image.sample(transform(matrix, target.points)), target.patterns)

    starts = [start(rotation(np.radians([nod, 0, 0]))) for nod in _NODS_DEGREES]
    starts += sorted(map(start, _quarter_turns()), key=unrefined)[-2:]
    fits = (align(image, view, target, matrix, rigid=True) for matrix in starts)
    return max(fits, key=lambda fit: fit[1])[0]


@cache
def _quarter_turns() -> list[np.ndarray]:
    swaps = itertools.product(
        itertools.permutations(np.eye(3)), itertools.product((1, -1), repeat=3)
    )
    matrices = (np.array(rows) * signs for rows, signs in swaps)
    return [turn for turn in matrices if np.linalg.det(turn) > 0 and np.trace(turn) < 3]
