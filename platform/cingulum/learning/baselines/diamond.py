"""DiaMond (Li et al., WACV 2025), reimplemented: block-wise ViTs, bi-attention and RegBN."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.learning.baselines.layers import Parts, Shape, TransformerLayer
from cingulum.learning.feed import Batch, Feed
from cingulum.learning.views import MRI, PET, Views
from cingulum.records.visits import MODALITIES, Modality

_PATCH = 8  # voxels a side
_PATCHES = 4  # a side of a block
_BLOCK = _PATCH * _PATCHES
_FEATURES = 128  # of all blocks together
_FLOOR = 0.01
_RATE = 0.02
_HALVINGS = 50


def parts(shape: Shape, narrow: bool) -> Parts:
    blocks = math.prod(math.ceil(side / _BLOCK) for side in shape)
    each = max(_FEATURES // blocks, 2)
    backbones: dict[Modality, nn.Module] = {m: Branches(blocks, each, narrow) for m in MODALITIES}
    return Parts(backbones, 2 * blocks * each, Fusion(blocks * each), blocks * each)


class PairedFeed(Feed):
    """Loads each view as [2, X, Y, Z]: its own scan, and the other one of its visit."""

    def load(self, batch: Batch, views: Views) -> tuple[Modality, Tensor, list[str]]:
        modality, own, scanners = super().load(batch, views)
        _, other, _ = super().load(batch, replace(views, modality=MRI + PET - views.modality))
        return modality, torch.stack([own, other], dim=1), scanners


def patches(volumes: Tensor) -> Tensor:
    """[B, X, Y, Z] → [B, blocks, 64 patches, 512 voxels], after padding evenly to whole blocks."""
    lacking = [-side % _BLOCK for side in reversed(volumes.shape[1:])]
    volumes = F.pad(volumes, [side for n in lacking for side in (n // 2, n - n // 2)])
    for axis in (3, 2, 1):
        volumes = volumes.unflatten(axis, (-1, _PATCHES, _PATCH))
    by_size = volumes.permute(0, 1, 4, 7, 2, 5, 8, 3, 6, 9)
    return by_size.reshape(len(volumes), -1, _PATCHES**3, _PATCH**3)


class BlockTransformer(nn.Module):
    """One ViT that reads each block apart: `patches` → [B, blocks × outputs].

    Given two scans, it embeds each itself, and the first one's tokens attend to the second's.
    """

    def __init__(self, scans: int, blocks: int, outputs: int, narrow: bool) -> None:
        super().__init__()
        width, heads, hidden, depth = (32, 2, 32, 1) if narrow else (512, 8, 309, 4)
        self.embeddings = nn.ModuleList(nn.Linear(_PATCH**3, width) for _ in range(scans))
        self.class_token, self.position, self.block = (
            nn.Parameter(0.02 * torch.randn(*shape, width))
            for shape in ((), (_PATCHES**3 + 1,), (blocks, _PATCHES**3 + 1))
        )
        self.layers = nn.ModuleList(
            TransformerLayer(width, heads, hidden, _FLOOR) for _ in range(depth)
        )
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))

    def forward(self, *scans: Tensor) -> Tensor:
        tokens, *context = (
            self._tokens(embed(scan)) for embed, scan in zip(self.embeddings, scans, strict=True)
        )
        for layer in self.layers:
            tokens = layer(tokens, *context)
        return self.out(tokens[:, 0]).view(len(scans[0]), -1)

    def _tokens(self, embedded: Tensor) -> Tensor:
        first = self.class_token.expand(*embedded.shape[:2], 1, -1)
        return (torch.cat([first, embedded], dim=2) + self.position + self.block).flatten(0, 1)


class Branches(nn.Module):
    """A scan's self-attention branch, and the half of bi-attention whose queries it gives."""

    def __init__(self, blocks: int, outputs: int, narrow: bool) -> None:
        super().__init__()
        self.alone = BlockTransformer(1, blocks, outputs, narrow)
        self.across = BlockTransformer(2, blocks, outputs, narrow)

    def forward(self, pairs: Tensor) -> Tensor:
        own, other = map(patches, pairs.unbind(dim=1))
        return torch.cat([self.alone(own), self.across(own, other)], dim=1)


class RegBN(nn.Module):
    """Takes from f what g linearly predicts: (f, g) → LN(LN f − (LN g) W), LN g, all [B, width].

    In training W is fitted to the batch. Otherwise it is the running mean of those fits, which is
    a buffer, and so in every checkpoint and model.
    """

    weights: Tensor
    batches: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(width, width))
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, f: Tensor, g: Tensor) -> tuple[Tensor, Tensor]:
        f, g, weights = _normed(f), _normed(g), self.weights
        if self.training:
            weights = unit_ridge(g, f)
            self.batches += 1
            self.weights.lerp_(weights, (1 / self.batches).clamp(min=_RATE))
        return _normed(f - g @ weights), g


@torch.no_grad()
def unit_ridge(g: Tensor, f: Tensor) -> Tensor:
    """Return W = (gᵀg + λI)⁻¹ gᵀf, with the least λ from e⁻²⁰ up at which ‖W‖ ≤ 1 (Frobenius)."""
    if not (g.isfinite().all() and f.isfinite().all()):
        return g.T @ f  # which the loop reports, where an SVD would only crash
    u, singular, vh = torch.linalg.svd(g.double().cpu(), full_matrices=False)
    projected = u.T @ f.double().cpu()

    def rotated(log_penalty: float) -> Tensor:
        return (singular / (singular**2 + math.exp(log_penalty)))[:, None] * projected

    low, high = -20.0, 20.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if rotated(middle).norm() > 1 else (low, middle)
    return (vh.T @ rotated(high)).to(g)


class Fusion(nn.Module):
    """The mean of the MRI's branch, the PET's after RegBN, and bi-attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.regbn = RegBN(width)

    def forward(self, features: Tensor) -> Tensor:
        alone, across = features.chunk(2, dim=2)
        pet, mri = self.regbn(alone[:, PET], alone[:, MRI])
        return (mri + pet + across.sum(dim=1)) / 3


def _normed(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])
