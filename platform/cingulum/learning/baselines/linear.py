"""Logistic, ridge and Cox regression with an L2 penalty that validation people choose."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from cingulum.learning.losses.diagnosis import diagnosis_loss
from cingulum.learning.losses.survival import cox_loss
from cingulum.learning.targets import Target

PENALTIES = np.logspace(1, -6, 15)
_WITHOUT_VALIDATION = 0.01
_TOLERANCES = {"maxiter": 2000, "ftol": 1e-12, "gtol": 1e-7}


@dataclass(frozen=True)
class Linear:
    weight: np.ndarray  # [outputs, inputs]
    bias: np.ndarray
    penalty: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weight.T + self.bias


def fit_linear(
    target: Target, x: np.ndarray, values: np.ndarray, training: np.ndarray
) -> tuple[Linear, str]:
    """Fit on the rows of `x` marked `training`, with the penalty whose loss on the rest is least.

    `values` are the target's. The second result says how the penalty was chosen.
    """
    known, held = values[training], values[~training]
    if len(np.unique(held[:, 0])) < 2 or (target.survival and not held[:, 1].any()):
        fitted = solve(target, x[training], known, _WITHOUT_VALIDATION)
        return fitted, f"is fixed at {fitted.penalty:g}: the validation people cannot choose one"
    path: list[Linear] = []
    for penalty in PENALTIES:
        path.append(solve(target, x[training], known, penalty, *path[-1:]))
    losses = [_loss(target, torch.from_numpy(fitted(x[~training])), held) for fitted in path]
    best = path[np.argmin(losses)]
    return best, f"is {best.penalty:.1g}, chosen on {len(held)} validation people"


def solve(
    target: Target, x: np.ndarray, values: np.ndarray, penalty: float, near: Linear | None = None
) -> Linear:
    """Minimise the task's mean loss + penalty × ‖weight‖² / 2, starting `near` another solution."""
    mean = x.mean(axis=0)
    # The solver sees centred columns of even curvature, and the bias as one more.
    scale = np.append(x.var(axis=0) + penalty, 1) ** -0.5
    inputs = torch.from_numpy(np.column_stack([x - mean, np.ones(len(x))]) * scale)
    penalties = torch.from_numpy(penalty * np.append(scale[:-1], 0) ** 2)

    @torch.enable_grad()
    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = torch.tensor(flat.reshape(target.outputs, -1), requires_grad=True)
        total = _loss(target, inputs @ scaled.T, values) + (penalties * scaled**2).sum() / 2
        return total.item(), torch.autograd.grad(total, scaled)[0].numpy().ravel()

    start = np.zeros((target.outputs, len(scale)))
    if near:
        start = np.column_stack([near.weight, near(mean)]) / scale
    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=_TOLERANCES).x
    solution = found.reshape(start.shape) * scale
    return Linear(solution[:, :-1], solution[:, -1] - solution[:, :-1] @ mean, penalty)


def _loss(target: Target, outputs: Tensor, values: np.ndarray) -> Tensor:
    """As in fine-tuning: every class counts alike, and a quantity is standardised."""
    known = torch.from_numpy(values)
    if target.survival:
        return cox_loss(outputs[:, 0], known[:, 0], known[:, 1].bool())
    if target.kind == "regression":
        return (outputs[:, 0] - (known[:, 0] - target.mean) / target.scale).square().mean()
    labels = known[:, 0].long()
    counts = torch.bincount(labels, minlength=target.outputs).clamp(min=1).double()
    return diagnosis_loss(outputs, labels, len(labels) / (target.outputs * counts))
