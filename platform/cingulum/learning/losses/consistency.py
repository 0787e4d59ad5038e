"""Squared distances: across time (Eq. 3 and 4), to BYOL's target (Eq. 5), to PET (Eq. 11)."""

import torch
from torch import Tensor


def mean_of(*terms: Tensor) -> Tensor:
    """Return the mean of all entries, or zero if there are none."""
    every = torch.cat(terms)
    return every.sum() / max(len(every), 1)


def longitudinal(first: Tensor, second: Tensor, gap: Tensor, fade: float | None) -> Tensor:
    """Eq. 3 and 4: the mean of exp(-|gap| / fade) ‖z₁ - z₂‖² over pairs [P, d], gaps in months."""
    distance = (first - second).square().sum(dim=1)
    return mean_of(distance if fade is None else distance * torch.exp(-gap.abs() / fade))


def regress_to(student: Tensor, teacher: Tensor) -> Tensor:
    """Eq. 5 and 11: the mean of ‖student - sg(teacher)‖² over pairs [P, d]."""
    return mean_of((student - teacher.detach()).square().sum(dim=1))
