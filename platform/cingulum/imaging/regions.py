"""PET regions, drawn by anatomical limits on the template's brain tissue.

All keep a few millimetres from the brain's surface, where PET loses signal and where an affine
registration fits least.
"""

from typing import NamedTuple

import numpy as np


class Tissue(NamedTuple):
    """The template's tissue voxels, each field [N]."""

    x: np.ndarray  # millimetres from the midline
    y: np.ndarray  # MNI millimetres
    z: np.ndarray
    grey: np.ndarray  # grey-matter probability, at about a PET's resolution
    interior: np.ndarray  # the brain mask under a 4 mm Gaussian: 0.5 at the surface, 0.84 at 4 mm


def whole_cerebellum(at: Tissue) -> np.ndarray:
    """Without its top, into which the cortex spills, and its foot, which scanners often miss."""
    brainstem = (at.x < 12) & (at.y > -49)
    behind_peduncles = (at.y < -33) & ~brainstem
    return behind_peduncles & (at.z < _tentorium(at.x) - 3) & (at.z > -53) & (at.interior > 0.82)


def cerebellar_grey(at: Tissue) -> np.ndarray:
    return whole_cerebellum(at) & (at.grey > 0.68) & (at.y < -41) & (at.interior > 0.87)


def pons(at: Tissue) -> np.ndarray:
    """With the top of the medulla. The brainstem leans back by about 1 mm in 3."""
    axis = -27 + (at.z + 30) / 3
    half_width = np.interp(at.z, (-48, -38), (10, 18))
    brainstem = np.hypot(at.x / half_width, (at.y - axis) / 12) < 1
    return brainstem & (at.z > -53) & (at.z < -21) & (at.interior > 0.55)


def cortex(at: Tissue) -> np.ndarray:
    """Where amyloid gathers: frontal, cingulate, parietal and lateral temporal cortex."""
    x, y, z = at.x, at.y, at.z
    cerebrum = (z > _tentorium(at.x) + 8) | ((y > -30) & (z > -24))
    occipital = (y < -72) | ((y < -45) & (x < 38) & (z < 14))
    sensorimotor = (abs(y + 0.45 * (z - 30) + 8) < 14) & (z > 30) & ((x > 14) | (z > 50))
    deep_and_medial_temporal = (x < 38) & (y > -48) & (y < 8) & (z < 26)
    ventricular = (x > 8) & (x < 30) & (y > -48) & (y < 8) & (z < 36)
    spared = occipital | sensorimotor | deep_and_medial_temporal | ventricular | (z > 62)
    return cerebrum & ~spared & (at.grey > 0.4) & (at.interior > 0.985)


def hindbrain(points: np.ndarray) -> np.ndarray:
    """Tell which MNI points [3, N] lie in or around the cerebellum."""
    x, y, z = points
    return (z < _tentorium(x)) & (y < -30)


def _tentorium(x: np.ndarray) -> np.ndarray:
    """The height of the cerebellum's roof."""
    return -15 - 0.005 * x**2


REGIONS = {draw.__name__: draw for draw in (whole_cerebellum, cerebellar_grey, pons, cortex)}
