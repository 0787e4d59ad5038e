"""The site adversary of Eq. 6."""

import math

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


def reversal_ramp(progress: float) -> float:
    """Rise from 0 to nearly 1 over training, as 2 / (1 + exp(-10 p)) - 1."""
    return math.tanh(5 * progress)
