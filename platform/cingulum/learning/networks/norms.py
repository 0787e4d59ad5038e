"""Normalisation layers."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_FEWEST_ROWS = 4
_RATE = 0.2
_EPSILON = 1e-8


def group_norm(channels: int) -> nn.GroupNorm:
    """Up to 32 groups of at least four channels, which leaves a spread even on a 1x1x1 map."""
    return GroupNorm(math.gcd(32, channels // 4), channels)


class GroupNorm(nn.GroupNorm):
    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling() and input.dtype == torch.bfloat16:
            return self.by_moments(input)
        return super().forward(input)

    def by_moments(self, x: Tensor) -> Tensor:
        """The same as x · gain + offset, from each channel's mean and mean square.

        Compiled, that is two passes over channels-last memory each way. It keeps `x`'s precision.
        """
        wide, space = x.float(), tuple(range(2, x.ndim))
        moments = torch.stack([wide.mean(space), wide.square().mean(space)])
        by_group = moments.unflatten(2, (self.num_groups, -1))
        mean, square = by_group.mean(3, keepdim=True).expand_as(by_group).flatten(2)
        gain = self.weight * ((square - mean.square()).clamp(min=0) + self.eps).rsqrt()
        offset, everywhere = self.bias - mean * gain, (..., *[None] * len(space))
        return (wide * gain[everywhere] + offset[everywhere]).to(x.dtype)


class DomainBatchNorm(nn.Module):
    """BatchNorm with its own statistics, gain and bias for each scanner.

    `domains` gives each sample's scanner, and is set before every pass. An unseen scanner (-1) is
    normalised as the equal mixture of the known ones, with their mean gain and bias.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int, scanners: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(scanners, channels))
        self.bias = nn.Parameter(torch.zeros(scanners, channels))
        self.register_buffer("mean", torch.zeros(scanners, channels))
        self.register_buffer("variance", torch.ones(scanners, channels))
        self.domains: list[int] = []

    def forward(self, x: Tensor) -> Tensor:
        result = torch.empty_like(x)
        for domain in sorted(set(self.domains)):
            chosen = [sample for sample, its in enumerate(self.domains) if its == domain]
            result[chosen] = self._normalise(x[chosen], domain)
        return result

    def _normalise(self, x: Tensor, domain: int) -> Tensor:
        if domain < 0:
            variance = self.variance.mean(0) + self.mean.var(0, correction=0)
            return F.batch_norm(
                x, self.mean.mean(0), variance, self.weight.mean(0), self.bias.mean(0)
            )
        # Copies, since autograd refuses a buffer that another scanner's row changed in place.
        mean, variance = self.mean[domain].clone(), self.variance[domain].clone()
        learning = self.training and x.numel() > x.shape[1]
        x = F.batch_norm(x, mean, variance, self.weight[domain], self.bias[domain], learning)
        self.mean[domain], self.variance[domain] = mean, variance
        return x


class Standardise(nn.Module):
    """Gives each column of [B, d] mean 0 and variance 1, by running statistics outside training.

    It acts on embeddings that were gathered from all ranks, so workers and micro-batches cannot
    change it. Fewer than four rows are scaled by the running statistics, and still move them.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        mean, variance = self.mean, self.variance
        if self.training and len(x):
            if len(x) >= _FEWEST_ROWS:
                variance, mean = torch.var_mean(x, dim=0, correction=0)
            self.variance = self.variance.lerp((x - mean).square().mean(dim=0).detach(), _RATE)
            self.mean = self.mean.lerp(x.mean(dim=0).detach(), _RATE)
        return (x - mean) * (variance + _EPSILON).rsqrt()
