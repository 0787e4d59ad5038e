"""ISBI'23 (Zhang, Sun, Liu and Shen), reimplemented: two CNNs, an adversary, cross-attention."""

import math

import torch
from torch import Tensor, nn

from cingulum.learning.baselines.layers import (
    Parts,
    Shape,
    TransformerLayer,
    convolution,
    halved,
    max_pool,
)
from cingulum.learning.losses.site import site_loss
from cingulum.records.visits import MODALITIES

_HEADS = 4
_REVERSAL = 2.0
_DROPOUT = 0.5


def parts(shape: Shape, narrow: bool) -> Parts:
    width, cells = 16 if narrow else 128, halved(shape, 4)
    fusion = Fusion(width, layers=1 if narrow else 3)
    backbones = {modality: _cnn(width, cells) for modality in MODALITIES}
    return Parts(backbones, width * math.prod(cells), fusion, fusion.outputs)


class CrossBlock(nn.Module):
    """One modality's tokens attend to the other's. The input is added again after the last norm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = TransformerLayer(width, _HEADS, 4 * width)
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        return self.norm(self.layer(tokens, context)) + tokens


class Fusion(nn.Module):
    """Both CNNs' maps, [B, 2, width × voxels] → [B, outputs]. Each voxel is a token."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.width, self.outputs = width, max(width // 2, 32)
        self.mri_blocks = nn.ModuleList(CrossBlock(width) for _ in range(layers))
        self.pet_blocks = nn.ModuleList(CrossBlock(width) for _ in range(layers))
        self.hidden = nn.Sequential(
            *_dense(4 * width, 4 * width),
            nn.Dropout(_DROPOUT),
            *_dense(4 * width, self.outputs),
            nn.Dropout(_DROPOUT),
        )
        self.discriminator = nn.Sequential(*_dense(width, width), nn.Linear(width, 2))

    def forward(self, features: Tensor) -> Tensor:
        mri, pet = self._tokens(features).unbind(dim=1)
        for mri_block, pet_block in zip(self.mri_blocks, self.pet_blocks, strict=True):
            mri = mri_block(mri, pet)
            pet = pet_block(pet, mri)
        pooled = [mri.mean(dim=1), pet.mean(dim=1), mri.amax(dim=1), pet.amax(dim=1)]
        return self.hidden(torch.cat(pooled, dim=1))

    def adversary_loss(self, features: Tensor, modalities: Tensor) -> Tensor:
        """CE(D(mean token), modality) of views [V, F]. The CNNs get its gradient times -2."""
        means = self._tokens(features).mean(dim=-2)
        return site_loss(self.discriminator, means, means[:, :0], modalities, _REVERSAL)

    def _tokens(self, features: Tensor) -> Tensor:
        return features.unflatten(-1, (self.width, -1)).mT


def _cnn(width: int, cells: Shape) -> nn.Module:
    def layer(inputs: int, outputs: int, side: int = 3) -> nn.Module:
        made = convolution(inputs, outputs, nn.LeakyReLU(), side)
        nn.init.kaiming_normal_(made.get_parameter("0.weight"), mode="fan_out")
        return made

    quarter, half = width // 4, width // 2
    return nn.Sequential(
        *(layer(1, quarter), max_pool()),
        *(layer(quarter, quarter), layer(quarter, half), max_pool()),
        *(layer(half, half), layer(half, width), max_pool()),
        *(layer(width, 2 * width), layer(2 * width, width, side=1), nn.AdaptiveAvgPool3d(cells)),
        nn.Flatten(),
    )


def _dense(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()]
