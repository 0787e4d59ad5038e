"""Histogram matching: a piecewise-linear map from a scan's quantiles to a reference's."""

import numpy as np
import torch

from cingulum.records.errors import InputError

QUANTILES = (0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
_CACHED_VALUES = 2**17  # a CPU works on blocks that stay in its cache
_NARROWEST = 1e-4  # of the whole range: a segment between equal landmarks is widened to this


def landmarks(volume: np.ndarray) -> np.ndarray:
    """Return the `QUANTILES` of the brain, which is every voxel that is not 0.

    They are taken at the stored precision, so that a scan has the same ones in training and later.
    """
    brain = torch.tensor(volume).half().float().numpy()
    brain = np.sort(brain[brain != 0])  # faster than the partition inside `np.quantile`
    if brain.size:
        marks = brain[np.rint(np.multiply(QUANTILES, brain.size - 1)).astype(int)]
        if marks[0] < marks[-1] and np.isfinite(brain[[0, -1]]).all():
            return marks
    raise InputError(
        "A scan is empty, of one intensity or not finite, so its histogram cannot be matched. "
        "Set it aside."
    )


def match_histogram(values: torch.Tensor, own: torch.Tensor, to: torch.Tensor) -> torch.Tensor:
    """Map `values` [B, V] so that each scan's landmarks `own` [B, L] land on those of `to` [L].

    Beyond the outer landmarks the map goes on with its mean slope, so nothing is clipped.
    """
    span = own[:, -1:] - own[:, :1]
    widths = torch.maximum(own.diff(), _NARROWEST * span)
    starts = torch.cat([own[:, :1], own[:, :1] + widths.cumsum(1)], 1)
    mean_slope = (to[-1] - to[0]) / span
    matched = torch.addcmul(to[0] - mean_slope * own[:, :1], values, mean_slope)
    extra_rises = to.diff() - mean_slope * widths
    segments = list(
        zip(*(x.split(1, 1) for x in (starts[:, :-1], widths, extra_rises)), strict=True)
    )
    in_blocks = values.is_cpu and not torch.compiler.is_compiling()
    block = _CACHED_VALUES // max(len(values), 1) + 1 if in_blocks else values.shape[1]
    for given, result in zip(values.split(block, 1), matched.split(block, 1), strict=True):
        for start, width, rise in segments:
            result.addcmul_((given - start).div_(width).clamp_(0, 1), rise)
    return matched
