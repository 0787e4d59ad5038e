"""The linear probe that picks a pretraining checkpoint, and the watch for collapse."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cingulum.learning.features import VisitFeatures
from cingulum.learning.hazards import cumulative_hazard
from cingulum.learning.targets import Target
from cingulum.learning.validation import validation_score
from cingulum.learning.views import PET

_MOST_PEOPLE = 512  # training people for each task, to bound the time that a validation takes
_PENALTIES = np.logspace(-2, 2, 9)  # per feature


class LinearProbe:
    """Ridge regression from frozen features: fitted on training people, scored on validation."""

    def __init__(
        self, visits: pd.DataFrame, targets: Sequence[Target], generator: np.random.Generator
    ) -> None:
        split = visits["split"].to_numpy()
        self._tasks = []
        for target in targets:
            index = target.index_rows(visits)
            fit = np.sort(generator.permutation(index[split[index] == "train"])[:_MOST_PEOPLE])
            if len(held := index[split[index] == "validation"]):
                self._tasks.append((target, target.values(visits), fit, held))
        used = [rows for _, _, *both in self._tasks for rows in both]
        self.rows = np.unique(np.concatenate([np.empty(0, dtype=int), *used]))

    def __call__(self, features: VisitFeatures) -> dict[str, float]:
        tasks = []
        for target, values, fit, held in self._tasks:
            seen = features if target.uses_pet else features.without(PET)
            inputs = standardised(seen.at(fit), seen.at(held))
            tasks.append((target, values[held], ridge(*inputs, _response(target, values[fit]))))
        return validation_score(tasks, decided=False)


def standardised(fit: VisitFeatures, held: VisitFeatures) -> tuple[np.ndarray, np.ndarray]:
    """Scale features by the scans in `fit`, and flatten. An absent scan counts as the mean."""
    count = fit.present.sum(dim=0).clamp(min=1)[:, None]
    mean = fit.features.sum(dim=0) / count
    first, second = ((part.features - mean) * part.present[..., None] for part in (fit, held))
    scale = (first.square().sum(dim=0) / count).sqrt()
    scale = torch.where(scale > 1e-6, scale, torch.inf)
    return tuple((part / scale).flatten(1).double().cpu().numpy() for part in (first, second))  # type: ignore[return-value]


def ridge(fit: np.ndarray, held: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Predict `response` [n, k] for `held`, with the penalty chosen by leaving one out."""
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(alphas=_PENALTIES * fit.shape[1]).fit(fit, response)
    return model.predict(held).reshape(len(held), -1)


def spread_and_rank(z: Tensor) -> tuple[float, float]:
    """Return the RMS distance of embeddings [n, d] from their mean, and their effective rank."""
    singular = torch.linalg.svdvals((z - z.mean(dim=0)).double())
    share = singular / singular.sum().clamp(min=1e-30)
    return (singular.norm() / len(z) ** 0.5).item(), torch.special.entr(share).sum().exp().item()


def _response(target: Target, values: np.ndarray) -> np.ndarray:
    """Classes become indicators, and survival its martingale residual."""
    if target.survival:
        time, event = values.T
        return (event - cumulative_hazard(time, event, np.zeros(len(time)), time))[:, None]
    if target.kind == "regression":
        return (values - target.mean) / target.scale
    return np.eye(target.outputs)[values[:, 0].astype(int)]
