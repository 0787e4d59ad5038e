"""AnatCL (Barbano et al., 2024), in its style: like ages and anatomies are drawn together."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.learning.baselines.contrastive import EMBEDDING, Contrastive
from cingulum.learning.feed import Feed
from cingulum.learning.losses.consistency import mean_of
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.passes import inference_plan
from cingulum.learning.settings import PretrainSettings
from cingulum.learning.targets import Target
from cingulum.learning.views import MRI, Part, Views, scans_present

_TAU, _BASE_TAU = 0.1, 0.07
_AGE_SIGMA = 2.0  # years
_CELLS = 4  # a side of the grid that cuts the template's grey matter into regions
_LEAST_GREY = 0.1  # in a region, as a share of the fullest one's
_FLUID = -1.0  # a T1's z-score below which a voxel counts as no tissue


class AnatCL(Contrastive):
    """`measures` is [visits, measures, regions], NaN where unknown. Training rows alone are read.

    Its two views of a scan are not augmented. They are equal, so one is encoded for both.
    """

    parts = (Part.ANCHOR,)

    def __init__(
        self,
        encoders: Encoders,
        visits: pd.DataFrame,
        targets: Sequence[Target],
        settings: PretrainSettings,
        seed: int,
        measures: np.ndarray,
        local: bool,
    ) -> None:
        super().__init__(encoders, visits, targets, settings, seed)
        width = encoders.features
        self.projector = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, EMBEDDING)
        )
        self.age = visits["age"].to_numpy(dtype=float, na_value=np.nan)
        low, high = np.fmin.reduce(measures[self.rows]), np.fmax.reduce(measures[self.rows])
        self.measures, self.local = (measures - low) / np.where(high > low, high - low, 1), local

    def loss(self, features: Tensor, views: Views, step: int) -> dict[str, Tensor]:
        z, age = F.normalize(self.projector(features)), features.new_tensor(self.age[views.row])
        alike = {
            "age": torch.exp(-((age[:, None] - age) ** 2) / (2 * _AGE_SIGMA**2)),
            "anatomy": likeness(features.new_tensor(self.measures[views.row]), self.local),
        }
        terms = {name: weighted_contrast(z, weights) for name, weights in alike.items()}
        return {"loss": terms["age"] + terms["anatomy"], **terms}


def likeness(measures: Tensor, local: bool) -> Tensor:
    """[B, measures, regions] → [B, B]: the mean cosine within regions, or else within measures."""
    vectors = F.normalize(measures.mT if local else measures, dim=2)
    return vectors.flatten(1) @ vectors.flatten(1).T / vectors.shape[1]


def weighted_contrast(z: Tensor, weights: Tensor) -> Tensor:
    """The mean over anchors i of −(τ / 0.07) Σ_j w_ij log softmax_j(z_i·z_j / τ) / Σ_j w_ij.

    Each of `z` [B, d] counts as two views, and j is any other view. A weight of NaN is none.
    """
    z, weights = z.repeat(2, 1), weights.nan_to_num().repeat(2, 2)
    own = torch.eye(len(z), dtype=torch.bool, device=z.device)
    logs = (z @ z.T / _TAU).masked_fill(own, -torch.inf).log_softmax(dim=1).masked_fill(own, 0)
    weights = weights.masked_fill(own, 0)
    known = weights.sum(dim=1) > 0
    each = (weights * logs).sum(dim=1)[known] / weights.sum(dim=1)[known]
    return -_TAU / _BASE_TAU * mean_of(each)


def regional_measures(volumes: Tensor, grey: Tensor) -> Tensor:
    """Summarise T1s [B, X, Y, Z] under the template's grey matter [X, Y, Z]: [B, 3, regions].

    They are the mean intensity, its SD, and the share that looks like tissue.
    """
    amount = F.adaptive_avg_pool3d(grey[None], _CELLS).flatten()
    regions = amount >= _LEAST_GREY * amount.max()
    mean, square, tissue = (
        F.adaptive_avg_pool3d(grey * x, _CELLS).flatten(1)[:, regions] / amount[regions]
        for x in (volumes, volumes.square(), (volumes != 0) & (volumes > _FLUID))
    )
    return torch.stack([mean, (square - mean**2).clamp(min=0).sqrt(), tissue], dim=1)


def measure_scans(feed: Feed, visits: pd.DataFrame, grey: np.ndarray) -> np.ndarray:
    """Return the `regional_measures` of each training visit's harmonised MRI; NaN for the rest."""
    present = scans_present(visits)
    rows = np.flatnonzero((visits["split"] == "train") & present[:, MRI])
    weights = torch.tensor(grey, dtype=torch.float32, device=feed.ranks.device)
    measures = np.full((len(visits), *regional_measures(weights[None], weights).shape[1:]), np.nan)
    with closing(feed.stream(inference_plan(Views.of(rows, present), feed))) as batches:
        for batch in batches:
            volumes = feed.load(batch, batch.views)[1]
            measures[batch.views.row] = regional_measures(volumes, weights).cpu().numpy()
    return measures
