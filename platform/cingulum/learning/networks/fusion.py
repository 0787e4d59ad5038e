"""The fine-tuned network: encoders, the gate of Eq. 8, and one head for each task."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cingulum.learning.covariates import Covariate
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.settings import Architecture
from cingulum.learning.targets import Target
from cingulum.learning.views import MRI, PET

_HIDDEN = 128


def fuse(scans: Tensor, present: Tensor, covariates: Tensor, gate: Tensor) -> Tensor:
    """Eq. 8: e = [α z_MRI ‖ (1 - α) z_PET ‖ c], with α = σ(wᵀ[1_MRI, 1_PET]).

    `scans` is [B, 2, D], `present` is bool [B, 2] and `gate` is w. An absent scan gives zeros.
    """
    alpha = torch.sigmoid(present.to(gate.dtype) @ gate)[:, None]
    scans = scans * present[..., None]
    return torch.cat([alpha * scans[:, MRI], (1 - alpha) * scans[:, PET], covariates], dim=1)


class Predictor(nn.Module):
    def __init__(
        self,
        architecture: Architecture,
        targets: Sequence[Target],
        covariates: Sequence[Covariate],
        heads_read: str,
    ) -> None:
        super().__init__()
        self.encoders = Encoders(architecture)
        self.targets = tuple(targets)
        self.embedded = heads_read == "embeddings"
        width = architecture.network.embedding if self.embedded else self.encoders.features
        inputs = 2 * width + sum(covariate.width for covariate in covariates)
        self.gate = nn.Parameter(torch.zeros(2))
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(inputs, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, t.outputs))
            for t in targets
        )

    def forward(self, features: Tensor, present: Tensor, covariates: Tensor) -> list[Tensor]:
        """Return each head's [B, outputs] from features [B, 2, F] and bool `present` [B, 2]."""
        scans = features
        if self.embedded:  # At unit length, heads learn slowly. Features have unit variance too.
            scans = self.embed(features, present)
            scans = scans * scans.shape[-1] ** 0.5
        mri_alone = present & present.new_tensor([True, False])
        return [
            head(fuse(scans, present if target.uses_pet else mri_alone, covariates, self.gate))
            for target, head in zip(self.targets, self.heads, strict=True)
        ]

    def embed(self, features: Tensor, present: Tensor) -> Tensor:
        """Return z [B, 2, embedding], which is zero for an absent scan."""
        z = features.new_zeros(*present.shape, self.encoders.architecture.network.embedding)
        z[present] = self.encoders.embed(features[present], present.nonzero()[:, 1].cpu().numpy())
        return z
