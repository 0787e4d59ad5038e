"""InfoNCE, for Eq. 1 within a modality and Eq. 2 across the two."""

import torch
from torch import Tensor, nn


def info_nce(
    anchors: Tensor, people: Tensor, keys: Tensor, owners: Tensor, positive: Tensor, tau: float
) -> Tensor:
    """Return -log [exp(z·k⁺/τ) / Σ exp(z·k/τ)] for each anchor, [A].

    `anchors` [A, d] belong to `people`, and `keys` [K, d] to `owners`; `keys[positive]` are the k⁺.
    The sum leaves out the anchor's own person's other keys, and empty slots (owner -1).
    """
    logits = anchors @ keys.T / tau
    chosen = torch.arange(len(anchors), device=anchors.device), positive
    ignored = (owners == people[:, None]) | (owners < 0)
    ignored[chosen] = False
    return logits.masked_fill(ignored, -torch.inf).logsumexp(dim=1) - logits[chosen]


class KeyQueue(nn.Module):
    """The newest keys of one modality with their people. Being buffers, they are checkpointed."""

    keys: Tensor
    owners: Tensor

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(length, width))
        self.register_buffer("owners", torch.full((length,), -1))

    def forward(self, keys: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        """Return this batch's keys and owners followed by the queue's, and enqueue the batch's."""
        keys, owners = torch.cat([keys, self.keys]), torch.cat([owners, self.owners])
        self.keys, self.owners = keys[: len(self.keys)].clone(), owners[: len(self.owners)].clone()
        return keys, owners
