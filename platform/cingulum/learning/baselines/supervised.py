"""Supervised training of a comparison network: our fine-tuning, without what is ours in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from cingulum.learning.baselines import isbi
from cingulum.learning.baselines.network import Comparator
from cingulum.learning.covariates import Covariate
from cingulum.learning.finetuning import Finetuning
from cingulum.learning.sampling import step_generator
from cingulum.learning.settings import FinetuneSettings
from cingulum.learning.views import Views

_DROPOUT_STAGE = 3


class Supervised(Finetuning):
    """Learns from visits `as_read_by` the method."""

    network: Comparator

    def __init__(
        self,
        network: Comparator,
        visits: pd.DataFrame,
        covariates: Sequence[Covariate],
        settings: FinetuneSettings,
        seed: int,
    ) -> None:
        plain = settings.model_copy(update={"distillation": 0, "pet_dropout": 0})
        super().__init__(network, visits, covariates, plain, seed)
        self.whole_batch = any(isinstance(m, nn.BatchNorm3d) for m in network.encoders.modules())

    def plan(self, step: int) -> Views:
        """A visit's two scans are moved alike, so that they stay aligned."""
        views = super().plan(step)
        _, first, visit = np.unique(views.row, return_index=True, return_inverse=True)
        return replace(views, draws=views[first[visit]].draws)

    def loss(self, features: Tensor, views: Views, step: int) -> dict[str, Tensor]:
        # Dropout follows from the step, as the plan does, so that resuming is exact.
        with torch.random.fork_rng([features.device] if features.is_cuda else []):
            torch.manual_seed(step_generator(self.seed, _DROPOUT_STAGE, step).integers(2**63))
            terms = super().loss(features, views, step)
        del terms["distillation"]
        if isinstance(trunk := self.network.trunk, isbi.Fusion):
            modalities = torch.as_tensor(views.modality, device=features.device)
            terms["modality"] = trunk.adversary_loss(features, modalities)
            terms["loss"] = terms["loss"] + terms["modality"]
        return terms
