"""The site term: the adversary of Eq. 6, or a comparison of pairs that needs none."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.learning.losses.consistency import mean_of


def site_loss(
    adversary: nn.Module, z: Tensor, hints: Tensor, sites: Tensor, reversal: float
) -> Tensor:
    """Eq. 6: CE(D(z), site), whose gradient reaches z [B, d] multiplied by -`reversal`.

    D also reads `hints` [B, h]. Told the diagnosis, it gains nothing by finding disease in z.
    """
    reversed_z = z.detach() - reversal * (z - z.detach())
    logits = adversary(torch.cat([reversed_z, hints], dim=1))
    return mean_of(F.cross_entropy(logits, sites, reduction="none"))


def site_excess(z: Tensor, sites: np.ndarray, strata: np.ndarray) -> Tensor:
    """Return how much larger z₁·z₂ is within a site than between sites, for people's z [B, d].

    It is the least-squares slope of z₁·z₂ on "same site", over pairs within each of the `strata`.
    Its expectation is zero where the sites' mean embeddings agree, and one batch's may be negative.
    It shrinks where few pairs share a site, so that no pair weighs more than a person in Eq. 1.
    """
    same = sites[:, None] == sites
    contrast = np.zeros(same.shape)
    for stratum in np.unique(strata):
        pairs = np.outer(strata == stratum, strata == stratum) & ~np.eye(len(z), dtype=bool)
        contrast[pairs] = same[pairs] - same[pairs].sum() / max(pairs.sum(), 1)
    return (z @ z.T * z.new_tensor(contrast)).sum() / max(np.square(contrast).sum(), len(z), 1)


def reversal_ramp(progress: float) -> float:
    """Rise from 0 to nearly 1 over training, as 2 / (1 + exp(-10 p)) - 1."""
    return math.tanh(5 * progress)
