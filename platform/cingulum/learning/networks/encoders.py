"""The encoders f and the shared projection head g."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.learning.networks.backbones import Backbone
from cingulum.learning.settings import NetworkSettings
from cingulum.records.settings import Settings
from cingulum.records.visits import Modality

SCANNER_COLUMNS = {"mri": "scanner", "pet": "pet_scanner"}


class Architecture(Settings):
    """All that it takes to build the encoders again."""

    network: NetworkSettings
    modalities: tuple[Modality, ...]
    scanners: dict[Modality, tuple[str, ...]] = {}  # noqa: RUF012 (for DSBN only)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


class Encoders(nn.Module):
    """One backbone for each modality, and one projection head for all."""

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

    def forward(self, modality: Modality, volumes: Tensor, scanners: Sequence[str]) -> Tensor:
        """f(x): [B, X, Y, Z] → [B, features]."""
        known = self.architecture.scanners.get(modality, ())
        numbers = [known.index(name) if name in known else -1 for name in scanners]
        return self.backbones[modality](volumes, numbers)

    def embed(self, features: Tensor) -> Tensor:
        """z = g(f) / ‖g(f)‖: [B, features] → [B, embedding]."""
        return F.normalize(self.projection(features), dim=-1)
