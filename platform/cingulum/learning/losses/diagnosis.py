"""The class-weighted cross-entropy of Eq. 9."""

from torch import Tensor
from torch.nn import functional as F

from cingulum.learning.losses.consistency import mean_of


def diagnosis_loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """Eq. 9: -(1/N) Σ w_y log softmax(l)_y. It divides by N, and not by the sum of the weights."""
    return mean_of(F.cross_entropy(logits, labels, weight=class_weights, reduction="none"))
