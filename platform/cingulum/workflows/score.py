"""Metrics and tests for anyone's predictions file."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from cingulum.metrics import suites
from cingulum.metrics.bootstrap import Bootstrap, Estimate
from cingulum.metrics.comparison import Comparison, compare, corrected, delong, difference
from cingulum.metrics.weights import Array, Measure
from cingulum.records.errors import InputError
from cingulum.store.sources import absolute
from cingulum.workflows.prediction_file import class_columns, positive_label, read_predictions

Models = dict[str, dict[str, Measure]]


@dataclass(frozen=True)
class FileScores:
    subjects: int
    models: dict[str, dict[str, Estimate]]  # by column, then metric
    comparisons: list[Comparison]
    notes: list[str]  # how the file was read
    format: int = field(default=1, init=False)


def score_file(
    path: str,
    *,
    positive: str | None = None,
    threshold: float | None = None,
    horizons: Sequence[float] = suites.HORIZONS,
    drop_incomplete: bool = False,
) -> FileScores:
    """Score a CSV or TSV with `subject`, `label` and `score…`, or `time`, `event` and `risk…`."""
    if not horizons or not all(0 < horizon < math.inf for horizon in horizons):
        raise InputError("--horizon must be a positive number, in the unit of the time column.")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError("--threshold must be a finite number.")
    file = read_predictions(absolute(path), drop_incomplete=drop_incomplete)
    bootstrap, notes = Bootstrap(file.folds), list(file.notes)
    models: Models = {}
    comparisons = []
    if file.label is not None:
        models, label = _classifiers(file.label, file.scores, positive, threshold, notes)
        comparisons += _compare(
            models,
            "auc",
            bootstrap,
            lambda a, b: delong(label, file.scores[a], file.scores[b], file.folds),
        )
    if file.time is not None and file.event is not None:
        risks, cut = {}, 0.5 if threshold is None else threshold
        for name, risk in file.risks.items():
            risks[name] = suites.risks(file.time, file.event, risk, horizons)
            if curve := file.survival[name]:
                predicted, times = np.column_stack(list(curve.values())), np.array(list(curve))
                risks[name] |= suites.curves(file.time, file.event, predicted, times, max(horizons))
            if (final := curve.get(max(horizons))) is not None:
                called = (1 - final).round(12) >= cut  # In floats, 1 - 0.8 is below 0.2.
                risks[name] |= suites.conversion(file.time, file.event, called, max(horizons))
        if any(max(horizons) in curve for curve in file.survival.values()):
            notes.append(
                f"A chance of the event by {max(horizons):g} of {cut:g} or more is called "
                "positive; --threshold changes that."
            )
        notes.append(
            f"{file.event.sum()} events and {(~file.event).sum()} censored. A higher risk means an "
            "earlier event. Horizons are in the unit of the time column."
        )
        comparisons += _compare(risks, "c_index", bootstrap, None)
        models |= risks
    if len(bootstrap.folds) > 1:
        notes.append(f"Metrics are computed within {len(bootstrap.folds)} folds, and averaged.")
    estimates = {name: bootstrap.estimates(measures) for name, measures in models.items()}
    for name, metrics in estimates.items():
        headline = next(iter(metrics.values()))
        if headline.high is not None and headline.high < 0.5:
            notes.append(f"{name} is worse than chance. Check its direction: it was not reversed.")
    return FileScores(len(file.folds), estimates, comparisons, notes)


def _classifiers(
    labels: pd.Series,
    scores: dict[str, Array],
    positive: str | None,
    threshold: float | None,
    notes: list[str],
) -> tuple[Models, Array]:
    """Return the models and the truth, and add to `notes` how the labels and scores were read."""
    counts = labels.value_counts().sort_index()
    names = list(counts.index)
    tally = ", ".join(f"{name} ({count})" for name, count in counts.items())
    columns = class_columns(names, scores)
    if columns:
        notes.append(f"{', '.join(columns.values())} add up to 1, so they are read as one model.")
    if len(columns) > 2:
        if positive is not None or threshold is not None:
            raise InputError("--positive and --threshold need two classes. Leave them out.")
        notes.append(f"Labels: {tally}. The most probable class is the predicted one.")
        truth = pd.Index(names).get_indexer(labels)
        chances = np.column_stack([scores[column] for column in columns.values()])
        return {"score": suites.classes(truth, chances, chances.argmax(axis=1), names)}, truth
    positive = positive_label(names, positive)
    notes.append(f"Labels: {tally}. A higher score speaks for {positive}, the positive class.")
    label = (labels == positive).to_numpy(bool)
    models = {}
    for name in [columns[positive]] if columns else scores:
        score, cut = scores[name], threshold
        if score.min() < 0 or score.max() > 1:
            notes.append(f"{name} has values outside 0 to 1, so it is not read as a probability.")
        elif cut is None:
            cut = 0.5
        models[name] = suites.binary(label, score, None if cut is None else score >= cut)
    notes.append(
        "A probability of 0.5 or more is called positive; --threshold changes that."
        if threshold is None
        else f"A score of {threshold} or more is called positive."
    )
    return models, label


def _compare(
    models: Models,
    metric: str,
    bootstrap: Bootstrap,
    by_delong: Callable[[str, str], tuple[float, float]] | None,
) -> list[Comparison]:
    """Test every pair. The pairs are one family for Holm's correction."""
    if len(models) < 2:
        return []
    draws = {name: bootstrap.draws(measures[metric]) for name, measures in models.items()}
    pairs = []
    for a, b in combinations(models, 2):
        test = partial(by_delong, a, b) if by_delong else None
        pairs.append(compare(a, b, metric, difference(draws[a], draws[b]), test))
    return corrected(pairs)
