"""PET regions, drawn by anatomical limits on the template's brain tissue.

Each takes tissue voxels' MNI coordinates in millimetres (x as the distance from the midline) and
their grey-matter probability, and tells which belong to it.
"""

import numpy as np
from numpy import ndarray


def whole_cerebellum(x: ndarray, y: ndarray, z: ndarray, grey: ndarray) -> ndarray:
    """Without its top, into which the cortex spills, and its foot, which scanners often miss."""
    brainstem = (x < 12) & (y > -49)
    return (z < _tentorium(x) - 2) & (z > -53) & (y < -37) & ~brainstem


def cerebellar_grey(x: ndarray, y: ndarray, z: ndarray, grey: ndarray) -> ndarray:
    return whole_cerebellum(x, y, z, grey) & (grey > 0.7) & (y < -41)


def pons(x: ndarray, y: ndarray, z: ndarray, grey: ndarray) -> ndarray:
    """With the top of the medulla. The brainstem leans back by about 1 mm in 3."""
    axis = -28 + (z + 30) / 3
    return (z > -53) & (z < -21) & (x < 17) & (abs(y - axis) < 13) & (y < -13)


def cortex(x: ndarray, y: ndarray, z: ndarray, grey: ndarray) -> ndarray:
    """Where amyloid gathers: frontal, cingulate, parietal and lateral temporal cortex."""
    cerebrum = (z > _tentorium(x) + 4) | ((y > -30) & (z > -28))
    occipital = y < -72
    sensorimotor = (abs(y + 0.45 * (z - 30) + 8) < 14) & (z > 30) & ((x > 14) | (z > 50))
    deep_and_medial_temporal = (x < 38) & (y > -48) & (y < 8) & (z < 26)
    spared = occipital | sensorimotor | deep_and_medial_temporal | (z > 62)
    return cerebrum & ~spared & (grey > 0.4)


def _tentorium(x: ndarray) -> ndarray:
    return -15 - 0.006 * np.square(x)


REGIONS = {draw.__name__: draw for draw in (whole_cerebellum, cerebellar_grey, pons, cortex)}
