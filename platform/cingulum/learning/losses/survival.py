"""The Cox partial likelihood of Eq. 10, and the discrete-time alternative."""

import os
import tempfile
from collections.abc import Sequence

import torch
from torch import Tensor

from cingulum.learning.losses.consistency import mean_of


def cox_loss(risk: Tensor, time: Tensor, event: Tensor) -> Tensor:
    """Eq. 10: the mean over events of log Σ_{T_j ≥ T_n} exp(r_j) - r_n. Ties follow Breslow."""
    at_risk = time >= time[event, None]
    return mean_of(torch.where(at_risk, risk, -torch.inf).logsumexp(dim=1) - risk[event])


def discrete_loss(logits: Tensor, time: Tensor, event: Tensor, cuts: Sequence[int]) -> Tensor:
    """pycox's logistic-hazard likelihood, for logits [B, intervals] that end at `cuts` months.

    Someone censored counts as having survived an interval if they were seen past its middle.
    """
    # Importing pycox takes seconds, and makes a folder inside the package unless given one.
    os.environ.setdefault("PYCOX_DATA_DIR", tempfile.gettempdir())
    from pycox.models.loss import nll_logistic_hazard

    ends = time.new_tensor(cuts)
    middles = (ends + time.new_tensor([0, *cuts[:-1]])) / 2
    event = event & (time <= ends[-1])
    last = torch.where(event, (time[:, None] > ends).sum(1), (time[:, None] >= middles).sum(1) - 1)
    if not (seen := last >= 0).any():
        return mean_of(logits[seen, 0])
    return mean_of(nll_logistic_hazard(logits[seen], last[seen], event[seen].float(), "none"))
