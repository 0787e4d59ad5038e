"""One visit's calibrated answers, averaged over an ensemble."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from cingulum.inference.fitting import head_outputs
from cingulum.inference.heads import Head
from cingulum.inference.inputs import Input
from cingulum.records.errors import InputError
from cingulum.records.visits import MODALITIES, Modality


@dataclass(frozen=True)
class TaskAnswer:
    head: Head  # with the ensemble's thresholds
    columns: dict[str, Any]  # see `Head.columns`
    probabilities: np.ndarray | None = None  # of each class
    survival: np.ndarray | None = None  # by month


@dataclass(frozen=True)
class Answer:
    tasks: dict[str, TaskAnswer]  # without those that cannot see the visit's scans
    scans: tuple[Modality, ...]
    flags: list[str]


@dataclass(frozen=True)
class Features:
    features: dict[Modality, np.ndarray]
    flags: list[str]


@torch.no_grad()
def answer(inputs: list[Input]) -> Answer:
    """Predict one visit, given as each model sees it."""
    outputs, flags = [], []
    for its in inputs:
        model, features = its.model, its.encode()
        outputs.append(
            head_outputs(model.predictor, model.description.covariates, features, its.visit)
        )
        flags += its.flags + its.far_flags(features)
    scans, tasks = inputs[0].volumes, {}
    for number, head in enumerate(inputs[0].model.description.heads):
        name, raw = head.target.name, [output[number] for output in outputs]
        if not ("mri" in scans or head.target.uses_pet):
            flags.append(f"{name} needs an MRI")
            continue
        if not np.isfinite(raw).all():
            raise InputError(f"The model's output for {name} is not finite. Check the covariates.")
        heads = [its.model.description.heads[number] for its in inputs]
        tasks[name] = combine(heads, raw, "pet" in scans)
        curve = tasks[name].survival
        if curve is not None and len(curve) <= max(head.target.horizons):
            flags.append(f"{name}: training's follow-up ends at {len(curve) - 1} months")
    return Answer(tasks, tuple(scans), list(dict.fromkeys(flags)))


def combine(heads: list[Head], outputs: list[np.ndarray], with_pet: bool) -> TaskAnswer:
    """Average calibrated answers to one task. A class is decided by the mean of the thresholds."""
    pairs, pet, head = list(zip(heads, outputs, strict=True)), np.array([with_pet]), heads[0]
    if head.target.classes:
        chances = np.mean([h.probabilities(o, pet) for h, o in pairs], axis=0)
        thresholds = tuple(np.mean([h.thresholds for h in heads], axis=0).tolist())
        head = head.model_copy(update={"thresholds": thresholds})
        columns = {name: values.item() for name, values in head.class_columns(chances).items()}
        return TaskAnswer(head, columns, probabilities=chances[0])
    each = [h.columns(o, pet) for h, o in pairs]
    columns = {name: float(np.mean([its[name] for its in each])) for name in each[0]}
    if not head.target.survival:
        return TaskAnswer(head, columns)
    curves = [h.survival(o)[0] for h, o in pairs]
    months = min(map(len, curves))
    return TaskAnswer(head, columns, survival=np.mean([c[:months] for c in curves], axis=0))


def column_names(heads: tuple[Head, ...]) -> list[str]:
    """List the columns that answers can have."""
    blank = [head.columns(np.zeros((1, head.target.outputs)), np.array([False])) for head in heads]
    return [name for columns in blank for name in columns]


@torch.no_grad()
def features_of(inputs: list[Input]) -> Features:
    """Encode one visit with a single model."""
    (only,) = inputs
    encoded = only.encode()
    pairs = zip(MODALITIES, encoded.features[0].numpy(), strict=True)
    features = {modality: values for modality, values in pairs if modality in only.volumes}
    return Features(features, only.flags + only.far_flags(encoded))
