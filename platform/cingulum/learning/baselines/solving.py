"""Solves for a linear method's heads, on each person's index visit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from cingulum.learning.baselines.linear import Linear, fit_linear
from cingulum.learning.baselines.network import Comparator
from cingulum.learning.baselines.voxels import gram, weighted_sums
from cingulum.learning.covariates import Covariate, encode_covariates
from cingulum.learning.feed import Feed
from cingulum.learning.views import Views, scans_present
from cingulum.records.visits import MODALITIES, Modality

_SMALLEST = 1e-7  # eigenvalue that is kept, as a share of the largest


@torch.no_grad()
def solve_heads(
    network: Comparator, feed: Feed, visits: pd.DataFrame, covariates: Sequence[Covariate]
) -> list[str]:
    """Fit on training people of visits `as_read_by` the method, and say what validation chose.

    Each scan's inputs are scaled to a total variance of 1, which is that of one covariate.
    """
    solver = _Solver(network.to(feed.ranks.device).eval(), visits, covariates)
    (solver.on_voxels if network.method.name == "voxels" else solver.on_features)(feed)
    return solver.notes


class _Solver:
    def __init__(
        self, network: Comparator, visits: pd.DataFrame, covariates: Sequence[Covariate]
    ) -> None:
        indices = [target.index_rows(visits) for target in network.targets]
        self.network, self.visits, self.rows = network, visits, np.unique(np.concatenate(indices))
        # From here on, positions are those in `rows`.
        self.people = [np.searchsorted(self.rows, index) for index in indices]
        self.training = (visits["split"] == "train").to_numpy(dtype=bool)[self.rows]
        self.covariates = encode_covariates(covariates, visits)[self.rows]
        self.notes: list[str] = []

    def on_features(self, feed: Feed) -> None:
        """Read what the frozen encoders give, which for a model without scans is nothing."""
        encoded = self.network.features_at(feed, self.visits, self.rows).features
        features = self.network.trunk(encoded).double().cpu().numpy()
        for task, people in enumerate(self.people):
            spread = features[people[self.training[people]]].std(axis=0)
            scale = 1 / np.where(spread > 1e-6, spread * len(spread) ** 0.5, np.inf)
            fitted = self._fit(task, features[people] * scale)
            self._install(task, fitted.weight[:, : len(scale)] * scale, fitted)

    def on_voxels(self, feed: Feed) -> None:
        """Solve in the span of the training scans, which gives what all their voxels would."""
        encoders, targets = self.network.encoders, self.network.targets
        kernels = {m: self._kernel(feed, m) for m in encoders.architecture.modalities}
        ends = np.cumsum([target.outputs for target in targets])
        shares = {modality: np.zeros((ends[-1], len(self.rows))) for modality in kernels}
        for task, (target, people) in enumerate(zip(targets, self.people, strict=True)):
            seen = [modality for modality in kernels if modality == "mri" or target.uses_pet]
            fit, outputs = (
                people[self.training[people]],
                slice(ends[task] - target.outputs, ends[task]),
            )
            kernel = np.sum([kernels[m][0][np.ix_(people, fit)] for m in seen], axis=0)
            sizes, directions = np.linalg.eigh(kernel[self.training[people]])
            kept = sizes > _SMALLEST * sizes[-1]
            basis = directions[:, kept] / np.sqrt(sizes[kept])
            fitted = self._fit(task, kernel @ basis)
            for modality in seen:
                shares[modality][outputs, fit] = fitted.weight[:, : kept.sum()] @ basis.T
            own_sums = np.eye(ends[-1])[outputs]
            self._install(task, np.hstack([own_sums * (m in seen) for m in MODALITIES]), fitted)
        for modality, (_, variance) in kernels.items():
            views, mean = self._scans(modality)
            weights = shares[modality][:, np.searchsorted(self.rows, views.row)] / variance
            layer = encoders.backbones[modality].get_parameter("1.weight")
            layer.copy_(weighted_sums(feed, views, mean, weights))

    def _kernel(self, feed: Feed, modality: Modality) -> tuple[np.ndarray, float]:
        """Return the scaled products of all rows' scans, and the scale. No scan is the mean one."""
        views, mean = self._scans(modality)
        at, products = np.searchsorted(self.rows, views.row), gram(feed, views, mean)
        squares = products.diagonal()[self.training[at]]
        variance = squares.mean() if squares.any() else 1.0
        kernel = np.zeros((len(self.rows), len(self.rows)))
        kernel[np.ix_(at, at)] = products / variance
        return kernel, variance

    def _scans(self, modality: Modality) -> tuple[Views, torch.Tensor]:
        present = scans_present(self.visits) & (np.array(MODALITIES) == modality)
        return Views.of(self.rows, present), self.network.encoders.get_buffer(f"{modality}_mean")

    def _fit(self, task: int, from_scans: np.ndarray) -> Linear:
        target, people = self.network.targets[task], self.people[task]
        allowed = self.network.allowed[task].cpu().numpy()
        inputs = np.hstack([from_scans, self.covariates[people] * allowed])
        values = target.values(self.visits)[self.rows[people]]
        fitted, choice = fit_linear(target, inputs, values, self.training[people])
        self.notes.append(f"{target.name}: the L2 penalty {choice}.")
        return fitted

    def _install(self, task: int, on_trunk: np.ndarray, fitted: Linear) -> None:
        on_covariates = fitted.weight[:, fitted.weight.shape[1] - self.covariates.shape[1] :]
        weights = {"weight": np.hstack([on_trunk, on_covariates]), "bias": fitted.bias}
        self.network.heads[task].load_state_dict({n: torch.tensor(w) for n, w in weights.items()})
