"""A comparison method's network, in the form that the loop and a model folder know."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.learning.baselines import diamond, isbi, radiology
from cingulum.learning.baselines.layers import Parts, Shape, resnet
from cingulum.learning.baselines.settings import Method
from cingulum.learning.covariates import Covariate
from cingulum.learning.features import VisitFeatures
from cingulum.learning.feed import Feed
from cingulum.learning.networks.encoders import Encoders, centred
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.passes import exact_features
from cingulum.learning.settings import Architecture
from cingulum.learning.targets import Target
from cingulum.learning.views import MRI, Views, scans_present
from cingulum.records.visits import MODALITIES, Modality


class Readers(Encoders):
    """A method's own backbones, behind our centring and augmentation. It has no projection head."""

    def __init__(self, architecture: Architecture, parts: Parts, shape: Shape) -> None:
        nn.Module.__init__(self)
        self.architecture, self.features, self.shape = architecture, parts.features, shape
        self.backbones = nn.ModuleDict({str(m): its for m, its in parts.backbones.items()})
        for modality in architecture.modalities:
            self.register_buffer(f"{modality}_mean", torch.zeros(architecture.shape))

    def forward(
        self,
        modality: Modality,
        volumes: Tensor,
        scanners: Sequence[str] = (),
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        """Harmonised [B, X, Y, Z], or a `PairedFeed`'s [B, 2, X, Y, Z] → [B, features]."""
        scans = volumes.unbind(dim=1) if volumes.ndim == 5 else (volumes,)
        names = sorted(MODALITIES, key=lambda name: name != modality)
        channels = [
            self._prepared(centred(scan, self.mean_volume(name)), augment)
            for name, scan in zip(names, scans, strict=False)
        ]
        return self.backbones[modality](torch.stack(channels, dim=1)).float()

    def _prepared(self, volumes: Tensor, augment: Callable[[Tensor], Tensor] | None) -> Tensor:
        volumes = augment(volumes) if augment else volumes
        finer = volumes.shape[1:] != self.shape
        return F.adaptive_avg_pool3d(volumes, self.shape) if finer else volumes  # type: ignore[arg-type]


class Comparator(Predictor):
    """Readers, a trunk that joins a visit's scans, and a head for each task.

    Each head also reads the covariates, but for those `withheld` from its task. Every method's
    survival head is the same: one linear layer, which gives the Cox log hazard.
    """

    encoders: Readers
    allowed: Tensor  # [tasks, covariates' columns], 1 or 0

    def __init__(
        self,
        method: Method,
        architecture: Architecture,
        voxel_mm: float,
        targets: Sequence[Target],
        covariates: Sequence[Covariate],
        withheld: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        nn.Module.__init__(self)
        self.method, self.targets = method, tuple(targets)
        share = min(voxel_mm / (method.voxel_mm or voxel_mm), 1)
        shape = tuple(math.ceil(side * share - 1e-6) for side in architecture.shape)
        parts = _parts(method, architecture.modalities, shape, sum(t.outputs for t in targets))
        self.encoders, self.trunk = Readers(architecture, parts, shape), parts.trunk

        columns = [c.column for c in covariates for _ in range(c.width)]
        allowed = [[c not in (withheld or {}).get(t.name, ()) for c in columns] for t in targets]
        self.register_buffer("allowed", torch.tensor(allowed).float())
        deep = method.name == "radiology23"
        self.heads = nn.ModuleList(
            (radiology.head if deep and not target.survival else nn.Linear)(
                parts.width + len(columns), target.outputs
            )
            for target in targets
        )

    def forward(self, features: Tensor, present: Tensor, covariates: Tensor) -> list[Tensor]:
        """Return each head's [B, outputs]. The features of an absent scan are zero."""
        joined = self.trunk(features)
        return [
            head(torch.cat([joined, covariates * allowed], dim=1))
            for head, allowed in zip(self.heads, self.allowed, strict=True)
        ]

    def embed(self, features: Tensor, present: Tensor) -> Tensor:
        """No comparison method distils PET into MRI, so its embeddings are empty."""
        return features[..., :0]

    def features_at(self, feed: Feed, visits: pd.DataFrame, rows: np.ndarray) -> VisitFeatures:
        """Encode ascending `rows` of visits `as_read_by` the method.

        `present` tells calibration which inputs occur: one that needs PET never has an MRI alone,
        and one that reads no scan has a single kind of input.
        """
        if not self.method.original.reads:
            nothing = torch.zeros(len(rows), len(MODALITIES), 0, device=feed.ranks.device)
            one_kind = torch.arange(len(MODALITIES), device=nothing.device) == MRI
            return VisitFeatures(rows, nothing, one_kind.repeat(len(rows), 1))
        features = exact_features(self.encoders, feed, Views.of(rows, scans_present(visits)))
        if "pet" in self.method.needs:
            return replace(features, present=features.without(MRI).present)
        return features


def _parts(method: Method, modalities: Sequence[Modality], shape: Shape, outputs: int) -> Parts:
    match method.name:
        case "isbi23":
            return isbi.parts(shape, method.narrow)
        case "anatcl":
            return resnet("mri", "basic", [2, 2, 2, 2], 7, 2, method.narrow)
        case "diamond":
            return diamond.parts(shape, method.narrow)
        case "smoco":
            return resnet("pet", "bottleneck", [3, 4, 6, 3], 3, 1, method.narrow)
        case "radiology23":
            return radiology.parts(shape, method.narrow)
    # A plain model: each scan that it reads adds a weighted sum of its voxels to each output.
    sums: dict[Modality, nn.Module] = {
        modality: nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), outputs, bias=False))
        for modality in modalities
    }
    features = outputs if modalities else 0
    return Parts(sums, features, nn.Flatten(), len(MODALITIES) * features)
