"""A head with what was fitted after training: from its raw outputs to calibrated answers."""

from contextlib import suppress

import numpy as np

from cingulum.learning.calibration import fit_temperature, log_probabilities
from cingulum.learning.hazards import cumulative_hazard, risk_of, survival_curves
from cingulum.learning.targets import Target
from cingulum.metrics.decisions import choose_thresholds, decide
from cingulum.metrics.weights import Undefined
from cingulum.records.settings import Settings


class Head(Settings):
    """In every method, `outputs` is [visits, k] and `with_pet` is bool [visits]."""

    target: Target
    log_prior: tuple[float, ...] = ()  # of the classes among training people
    temperature_mri: float = 1.0
    temperature_pet: float = 1.0
    thresholds: tuple[float, ...] = ()
    baseline_hazard: tuple[float, ...] = ()  # cumulative, by month

    def probabilities(self, outputs: np.ndarray, with_pet: np.ndarray) -> np.ndarray:
        sees_pet = with_pet & self.target.uses_pet
        temperature = np.where(sees_pet, self.temperature_pet, self.temperature_mri)[:, None]
        return np.exp(log_probabilities(outputs, np.array(self.log_prior), temperature))

    def decisions(self, probabilities: np.ndarray) -> np.ndarray:
        return np.array(self.target.classes)[decide(probabilities, np.array(self.thresholds))]

    def survival(self, outputs: np.ndarray) -> np.ndarray:
        return survival_curves(self.target, outputs, self.baseline_hazard)

    def columns(self, outputs: np.ndarray, with_pet: np.ndarray) -> dict[str, np.ndarray]:
        """Return the task's columns of a predictions table. The first has the task's name.

        It holds the value, the risk score, the positive class's probability, or of more classes
        the decision. A risk at a horizon past the training people's follow-up is NaN.
        """
        target, name = self.target, self.target.name
        if target.kind == "regression":
            return {name: target.mean + target.scale * outputs[:, 0]}
        if target.survival:
            curves = np.pad(
                self.survival(outputs), ((0, 0), (0, max(target.horizons))), constant_values=np.nan
            )
            risks = {f"{name}_{month}m": 1 - curves[:, month] for month in target.horizons}
            return {name: risk_of(target, outputs), **risks}
        return self.class_columns(self.probabilities(outputs, with_pet))

    def class_columns(self, chances: np.ndarray) -> dict[str, np.ndarray]:
        target, name = self.target, self.target.name
        if len(target.classes) == 2:
            return {name: chances[:, 1], f"{name}_class": self.decisions(chances)}
        each = {f"{name}_{c}": p for c, p in zip(target.classes, chances.T, strict=True)}
        return {name: self.decisions(chances), **each}


def cox_head(target: Target, outputs: np.ndarray, values: np.ndarray) -> Head:
    """Fit the baseline hazard on the training people's outputs."""
    time, event = values.T
    months = np.arange(int(np.ceil(time.max())) + 1)
    hazard = cumulative_hazard(time, event, outputs[:, 0], months)
    return Head(target=target, baseline_hazard=tuple(hazard))


def class_head(
    target: Target,
    training_labels: np.ndarray,
    labels: np.ndarray,
    as_scanned: np.ndarray,
    with_pet: np.ndarray,
    without_pet: np.ndarray,
    has_mri: np.ndarray,
    calibrate: bool,
) -> tuple[Head, list[str]]:
    """Fit temperatures and thresholds on validation people, and say what they could not support.

    `as_scanned` are their logits from all their scans, and `without_pet` those from the MRI alone.
    """
    notes = []
    shares = np.bincount(training_labels) / len(training_labels)
    log_prior = np.log(shares) if calibrate else np.zeros(len(shares))
    fitted: dict[str, float] = {}
    sees_pet = with_pet & target.uses_pet
    for field, inputs, logits, people in (
        ("temperature_mri", "MRI alone", without_pet, has_mri),
        ("temperature_pet", "input with PET", as_scanned, sees_pet),
    ):
        if calibrate and people.any():
            if temperature := fit_temperature(logits[people], labels[people], log_prior):
                fitted[field] = temperature
            else:
                notes.append(
                    f"{target.name}: probabilities for {inputs} have no fitted temperature. The "
                    f"{people.sum()} validation people were too few, of one class, or all right."
                )
    if calibrate and not len(labels):
        notes.append(f"{target.name}: no validation person has a label, so it is not calibrated.")
    head = Head(target=target, log_prior=tuple(log_prior), **fitted)
    thresholds = shares if calibrate else np.full(len(shares), 1 / len(shares))
    with suppress(Undefined):
        thresholds = choose_thresholds(labels, head.probabilities(as_scanned, with_pet))
    return head.model_copy(update={"thresholds": tuple(map(float, thresholds))}), notes
