"""Layers that several comparison networks share."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.records.visits import MODALITIES, Modality

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Parts:
    """A method's network up to its heads."""

    backbones: dict[Modality, nn.Module]  # [B, 1, X, Y, Z] → [B, features]
    features: int
    trunk: nn.Module  # a visit's features [B, 2, features] → [B, width]
    width: int


class OneScan(nn.Module):
    """[B, 2, F] → [B, F]."""

    def __init__(self, modality: Modality) -> None:
        super().__init__()
        self.number = MODALITIES.index(modality)

    def forward(self, features: Tensor) -> Tensor:
        return features[:, self.number]


class TransformerLayer(nn.Module):
    """Pre-norm attention and feed-forward, each with a residual, on tokens [B, T, width].

    Keys and values come from `context` as it is, or else from the tokens themselves. Attention
    weights at or below `floor` become zero, and the others are not scaled up again.
    """

    def __init__(self, width: int, heads: int, hidden: int, floor: float = 0) -> None:
        super().__init__()
        self.heads, self.floor = heads, floor
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        normed = self.norm(tokens)
        context = normed if context is None else context
        query, key, value = (
            x.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for x in (self.query(normed), self.key(context), self.value(context))
        )
        if self.floor:
            weights = torch.softmax(query @ key.mT / math.sqrt(query.shape[-1]), dim=-1)
            attended = F.threshold(weights, self.floor, 0) @ value
        else:
            attended = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


def convolution(inputs: int, outputs: int, activation: nn.Module, side: int = 3) -> nn.Sequential:
    layer = nn.Conv3d(inputs, outputs, side, padding=side // 2)
    return nn.Sequential(layer, nn.BatchNorm3d(outputs), activation)


def halved(shape: Shape, times: int) -> Shape:
    """The shape after `times` pools, which keep an odd last voxel so that no side vanishes."""
    return tuple(math.ceil(side / 2**times) for side in shape)


def max_pool() -> nn.Module:
    return nn.MaxPool3d(2, ceil_mode=True)


def resnet(
    modality: Modality, block: str, depths: list[int], stem: int, stride: int, narrow: bool
) -> Parts:
    """MONAI's 3D ResNet with BatchNorm. A narrow one has an eighth the width, a block a stage."""
    from monai.networks.nets import ResNet  # MONAI takes seconds to import.

    widths = [(8 if narrow else 64) * 2**stage for stage in range(4)]
    backbone = ResNet(
        block,
        [1] * len(depths) if narrow else depths,
        widths,
        n_input_channels=1,
        conv1_t_size=stem,
        conv1_t_stride=stride,
        feed_forward=False,
        bias_downsample=False,
    )
    features = widths[-1] * (4 if block == "bottleneck" else 1)
    return Parts({modality: backbone}, features, OneScan(modality), features)
