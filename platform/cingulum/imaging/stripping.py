"""The brain mask. This is the only module that knows of deepbet."""

import warnings
from functools import cache
from typing import Any

import numpy as np
from scipy import ndimage

from cingulum.imaging.motion import turn_and_shape, turn_degrees
from cingulum.imaging.volume import Volume
from cingulum.records.errors import InputError

# At 192³ the masks are as good as at deepbet's own 256³, in less than half the time.
_NETWORK_SHAPE = (192, 192, 192)
_LARGEST_STRIPPED_ML = 2400
# deepbet's outline drifts as a head turns away from upright, and breaks down at about 45°.
_LARGEST_TURN_DEGREES = 25
_UPRIGHT_EXTENT_MM = np.array([200, 240, 230])
_UPRIGHT_CENTRE_MM = np.array([0, -17, -10])


def is_stripped(head: Volume) -> bool:
    """Tell whether what is not zero is too small to be a head, and has a background around it."""
    filled = int(np.count_nonzero(head.data))
    return filled * head.voxel_ml < _LARGEST_STRIPPED_ML and filled < 0.7 * head.data.size


def brain_mask(head: Volume) -> np.ndarray:
    """Return the intracranial mask of a RAS-ordered T1. A stripped one keeps its own outline."""
    if is_stripped(head):
        return ndimage.binary_fill_holes(head.data != 0)
    import torch

    network = _network()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the order of sums, and so the outline, depends on the count
    try:
        with torch.jit.optimized_execution(False):
            mask = network.run_model(head.data, shape=_NETWORK_SHAPE) > 0.5
        return network.postprocess(mask)
    except (AssertionError, ValueError) as error:  # how deepbet meets an empty mask
        raise InputError("No brain was found. Check that this is a T1 of a head.") from error
    finally:
        torch.set_num_threads(threads)


def upright_brain_mask(head: Volume, from_template: np.ndarray) -> np.ndarray | None:
    """Mask a strongly turned head again, on an upright copy. Returns None for other heads."""
    if turn_degrees(from_template) < _LARGEST_TURN_DEGREES:
        return None
    voxel_mm = float(np.clip(head.spacing.min() / 2, 1.25, 2))
    shape = (_UPRIGHT_EXTENT_MM / voxel_mm).astype(int)
    affine = np.eye(4)
    affine[:3, :3] = voxel_mm * turn_and_shape(from_template)[0]
    affine[:3, 3] = from_template[:3] @ [*_UPRIGHT_CENTRE_MM, 1] - affine[:3, :3] @ (shape - 1) / 2
    upright = Volume(head.on_grid(tuple(shape), affine), affine)
    mask = upright.holding(brain_mask(upright)).on_grid(head.data.shape, head.affine) > 0.5
    return mask if mask.any() else None


@cache
def _network() -> Any:
    from deepbet import BrainExtraction

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*torch.jit.load")
        return BrainExtraction(no_gpu=True)
