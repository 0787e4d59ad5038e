"""SMoCo (Kwak et al., 2023), reimplemented: momentum contrast on PET that also reads labels."""

import copy
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.learning.baselines.contrastive import EMBEDDING, Contrastive
from cingulum.learning.losses.consistency import mean_of
from cingulum.learning.losses.contrastive import KeyQueue
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.settings import PretrainSettings
from cingulum.learning.targets import Target
from cingulum.learning.views import PET, Part, Views

UNLABELLED = -1
_TAU = 0.2
_HORIZON_MONTHS = 36


class SMoCo(Contrastive):
    """The key network takes no batch statistics, from which a query could tell its own key.

    Its running statistics follow those of the query network, as its weights do.
    """

    parts = (Part.ANCHOR, Part.KEY)

    def __init__(
        self,
        encoders: Encoders,
        visits: pd.DataFrame,
        targets: Sequence[Target],
        settings: PretrainSettings,
        seed: int,
        narrow: bool,
    ) -> None:
        super().__init__(encoders, visits, targets, settings, seed)
        width = encoders.features
        self.projector = nn.Sequential(
            nn.Linear(width, width, bias=False),
            nn.BatchNorm1d(width),
            nn.ReLU(),
            nn.Linear(width, EMBEDDING),
        )
        self.key_network = copy.deepcopy(encoders).requires_grad_(False)
        self.key_projector = copy.deepcopy(self.projector).requires_grad_(False)
        self.momentum, length = (0.9, 64) if narrow else (0.999, 512)
        self.queue = KeyQueue(length, EMBEDDING)  # whose owners are labels
        self.labels = training_labels(visits, targets)

    def train(self, mode: bool = True) -> "SMoCo":
        super().train(mode)
        self.key_network.eval()
        self.key_projector.eval()
        return self

    def encoders_for(self, part: Part) -> Encoders:
        return self.key_network if part == Part.KEY else self.network

    def loss(self, features: Tensor, views: Views, step: int) -> dict[str, Tensor]:
        anchors, second = views.where(PET, Part.ANCHOR), views.where(PET, Part.KEY)
        queries = F.normalize(self.projector(features[anchors]))
        keys = F.normalize(self.key_projector(features[second].detach()))
        labels = torch.as_tensor(self.labels[views.row[anchors]], device=features.device)
        queued, their_labels = (part[len(keys) :] for part in self.queue(keys, labels))
        terms = semi_supervised_contrast(queries, keys, labels, queued, their_labels)
        return {"loss": terms["instance"] + terms["class"], **terms}

    @torch.no_grad()
    def after_step(self) -> None:
        for key, query in ((self.key_network, self.network), (self.key_projector, self.projector)):
            pairs = zip(key.state_dict().values(), query.state_dict().values(), strict=True)
            following, leading = zip(*(p for p in pairs if p[0].is_floating_point()), strict=True)
            torch._foreach_lerp_(following, leading, 1 - self.momentum)


def semi_supervised_contrast(
    queries: Tensor, keys: Tensor, labels: Tensor, queued: Tensor, their_labels: Tensor
) -> dict[str, Tensor]:
    """Each query has one softmax over its own key and the queue. Return two means of −log p.

    `instance` is that of its own key, and `class` that of queued keys with its label, if any.
    """
    own = (queries * keys).sum(dim=1, keepdim=True)
    logs = (torch.cat([own, queries @ queued.T], dim=1) / _TAU).log_softmax(dim=1)
    alike = (labels[:, None] == their_labels) & (their_labels != UNLABELLED)
    matched = alike.any(dim=1)
    each = (logs[:, 1:] * alike).sum(dim=1)[matched] / alike.sum(dim=1)[matched]
    return {"instance": -logs[:, 0].mean(), "class": -mean_of(each)}


def training_labels(visits: pd.DataFrame, targets: Sequence[Target]) -> np.ndarray:
    """Label training visits by conversion within 36 months; censored earlier is unlabelled.

    A job without a survival task gives the classes of its first classification task.
    """
    labels = np.full(len(visits), np.nan)
    if survival := [target for target in targets if target.survival]:
        months, event = survival[0].values(visits).T
        labels[(months >= _HORIZON_MONTHS) & ~np.isnan(event)] = 0
        labels[(months <= _HORIZON_MONTHS) & (event == 1)] = 1
    elif classified := [target for target in targets if target.classes]:
        labels = classified[0].values(visits)[:, 0]
    known = ~np.isnan(labels) & (visits["split"] == "train").to_numpy(dtype=bool)
    return np.where(known, labels, UNLABELLED).astype(np.int64)
