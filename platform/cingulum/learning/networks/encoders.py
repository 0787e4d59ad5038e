"""The encoders f and the shared projection head g."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.learning.augment import blur
from cingulum.learning.networks.backbones import Backbone
from cingulum.learning.networks.norms import Standardise
from cingulum.learning.settings import Architecture
from cingulum.records.visits import MODALITIES, Modality

SCANNER_COLUMNS = {"mri": "scanner", "pet": "pet_scanner"}


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


def centred(volumes: Tensor, mean: Tensor | None) -> Tensor:
    """Return each scan's departure from the `mean` scan. Outside its own mask there is none.

    Otherwise a rim voxel that falls in or out of the mask would be the scan's loudest signal.
    """
    return volumes if mean is None else (volumes - mean) * (volumes != 0)


class Encoders(nn.Module):
    """One backbone for each modality, and one projection head for all.

    Registered brains look so alike that their features differ by about 1%. With `centre`, the
    training people's mean volume is taken from the input, and the embeddings are standardised.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        network = architecture.network
        backbones = {
            str(modality): Backbone(network, len(architecture.scanners.get(modality, ())))
            for modality in architecture.modalities
        }
        self.backbones = nn.ModuleDict(backbones)
        self.features = next(iter(backbones.values())).features
        self.projection = mlp(self.features, 4 * network.embedding, network.embedding)
        centred = architecture.modalities if network.centre else ()
        self.standardise = nn.ModuleDict({m: Standardise(network.embedding) for m in centred})
        for modality in centred:
            self.register_buffer(f"{modality}_mean", torch.zeros(architecture.shape))

    def mean_volume(self, modality: Modality) -> Tensor | None:
        return getattr(self, f"{modality}_mean", None)

    def forward(
        self,
        modality: Modality,
        volumes: Tensor,
        scanners: Sequence[str] = (),
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """f(x): harmonised [B, X, Y, Z] → [B, features]."""
        volumes = centred(volumes, self.mean_volume(modality))
        known = self.architecture.scanners.get(modality, ())
        numbers = [known.index(name) if name in known else -1 for name in scanners]
        volumes = augment(volumes) if augment else volumes
        if sigma := self.architecture.network.smooth_voxels:
            volumes = blur(volumes, np.array([sigma]), math.ceil(2 * sigma))
        return self.backbones[modality](volumes, numbers)

    def embed(self, features: Tensor, modalities: np.ndarray) -> Tensor:
        """z = g(f) / ‖g(f)‖: [B, features] → [B, embedding]. `modalities` numbers each row's."""
        projected = self.projection(features)
        result = projected.clone()
        for name, standardise in self.standardise.items():
            rows = np.flatnonzero(modalities == MODALITIES.index(name))
            result[rows] = standardise(projected[rows])
        return F.normalize(result, dim=-1)
