"""What the training loop asks of a stage."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from torch import Tensor, nn

from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.settings import Augmentation, Schedule
from cingulum.learning.views import Part, Views
from cingulum.records.visits import Modality


class Objective(nn.Module, ABC):
    """A network, a sampling plan and a loss. Its `state_dict` is all that a checkpoint needs."""

    network: nn.Module  # what the stage is for: kept as it was at the best validation
    schedule: Schedule
    augmentation: Mapping[Modality, Augmentation]
    validation: Views
    whole_batch = False  # True where the encoders take statistics over a batch, in one pass

    @abstractmethod
    def plan(self, step: int) -> Views:
        """Return the views of all ranks, as a pure function of the step."""

    @abstractmethod
    def encoders_for(self, part: Part) -> Encoders:
        """Return the encoders that turn such views into features."""

    @abstractmethod
    def loss(self, features: Tensor, views: Views, step: int) -> dict[str, Tensor]:
        """Return `loss` and its named terms, from the features [views, F] of all ranks."""

    @abstractmethod
    def validate(self, features: Tensor) -> dict[str, float]:
        """Measure the features of `validation`. A higher `score` is better; it may be absent."""

    def after_step(self) -> None:
        """Update whatever follows the weights."""
