"""One number by which checkpoints are compared on validation people."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from cingulum.learning.targets import Target
from cingulum.metrics import point
from cingulum.metrics.weights import Undefined


def validation_score(
    tasks: Iterable[tuple[Target, np.ndarray, np.ndarray]], *, decided: bool
) -> dict[str, float]:
    """Score each (target, its values, outputs [people, k]), and average by the tasks' weights.

    Classes get the balanced accuracy of the largest output if `decided`, and else the AUC. Survival
    gets the C-index of a risk. A standardised quantity gets 1 - MAE / 2, which is about 0.6 for
    guessing the mean. A task that the people cannot support is left out.
    """
    scores, weights = {}, []
    for target, values, outputs in tasks:
        with suppress(Undefined):
            scores[f"score/{target.name}"] = _score(target, values, outputs, decided)
            weights.append(target.weight)
    if sum(weights):
        scores["score"] = float(np.average(list(scores.values()), weights=weights))
    return scores


def _score(target: Target, values: np.ndarray, outputs: np.ndarray, decided: bool) -> float:
    if not len(values):
        raise Undefined("No validation person has a label.")
    if target.survival:
        return point.c_index(values[:, 0], values[:, 1], outputs[:, 0])
    if target.kind == "regression":
        return 1 - point.mae((values[:, 0] - target.mean) / target.scale, outputs[:, 0]) / 2
    if decided:
        return point.balanced_accuracy(values[:, 0], outputs.argmax(axis=1), target.outputs)
    return point.auc(values[:, 0], outputs)
