"""From one task's test predictions to its metrics, overall and by subgroup.

Each function takes a table with a row per `person`. Subgroups come from those of `cohort`, `site`,
`tracer`, `sex` and `age` that it has. With a `fold` column, metrics are computed within folds.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cingulum.metrics import suites
from cingulum.metrics.bootstrap import Bootstrap, Estimates
from cingulum.metrics.weights import Array, Measure, supporting, within_folds
from cingulum.records.errors import InputError
from cingulum.report.contents import (
    ClassPredictions,
    NumberPredictions,
    Predictions,
    RiskPredictions,
    Scores,
    Subgroup,
)

DIVISIONS = ("cohort", "site", "tracer", "sex", "age")
_AGE_EDGES = [-np.inf, 60, 70, 80, np.inf]
_AGE_GROUPS = ["under 60", "60 to 69", "70 to 79", "80 and over"]
# What a subgroup gets. Ranks hold only within a fold; decisions and errors can be pooled.
_RANKED = ("auc", "c_index", f"auc_at_{suites.CONVERSION:g}")
_POOLED = (
    *("balanced_accuracy", "sensitivity", "specificity"),
    *("mae", "mae_guessing_mean", "r", f"brier_at_{suites.CONVERSION:g}"),
)


def score_classification(
    table: pd.DataFrame, probabilities: ArrayLike, classes: Sequence[str]
) -> Scores:
    """Score `probabilities` [n, K] of `classes`. Of two classes the second is the positive one.

    `truth` and `prediction` hold class names. Make `prediction` with `metrics.decisions`, from
    thresholds that were chosen on validation subjects.
    """
    table, probabilities = _by_person(table, probabilities)
    if probabilities.shape[1:] != (len(classes),):
        raise InputError(f"Expected one probability for each of {', '.join(classes)}.")
    _refuse(table, ~(abs(probabilities.sum(axis=1) - 1) < 0.01), "probabilities not adding up to 1")
    truth, decided = (_class_numbers(table, name, classes) for name in ("truth", "prediction"))
    note = (
        f"The positive class is {classes[1]}."
        if len(classes) == 2
        else "AUC is the mean over classes of each class against the rest."
    )
    return _score(
        table,
        suites.classes(truth, probabilities, decided, classes),
        ClassPredictions(truth, probabilities, classes),
        outcome=truth,
        counts={name: int((truth == k).sum()) for k, name in enumerate(classes)},
        notes=[note],
    )


def score_regression(table: pd.DataFrame, training_mean: ArrayLike) -> Scores:
    """Score `prediction` against `truth`. `training_mean` is one number, or one per row."""
    table, _ = _by_person(table.assign(training_mean=training_mean), np.zeros(len(table)))
    truth, prediction, guess = (
        _numbers(table, n) for n in ("truth", "prediction", "training_mean")
    )
    return _score(
        table,
        suites.numbers(truth, prediction, guess),
        NumberPredictions(truth, prediction),
        outcome=np.zeros(len(table)),
        counts={},
        notes=[],
    )


def score_survival(table: pd.DataFrame, survival: ArrayLike, months: ArrayLike) -> Scores:
    """Score a risk, `prediction`, against `months_to_event`, `event` and `censored_by`.

    `survival` [n, T] is the predicted chance of no event by each of the rising `months` [T]. The
    Brier scores need 36 among them, and the integrated one runs from the first month to that.
    With a column `threshold`, conversion is predicted where its chance by then is at least that.
    """
    table, survival = _by_person(table, survival)
    months = np.asarray(months, float)
    if survival.shape[1:] != months.shape or not (np.diff(months) > 0).all():
        raise InputError("Expected survival curves with one value for each of some rising months.")
    time, event, risk = (_numbers(table, n) for n in ("months_to_event", "event", "prediction"))
    _refuse(table, time < 0, "a negative time to the event")
    _refuse(table, ~np.isin(event, (0, 1)), "an event that is neither 0 nor 1")
    event = event == 1
    reasons = _text(table.reindex(columns=["censored_by"])["censored_by"], "reason not given")
    censored = {f"censored ({name})": int(n) for name, n in reasons[~event].value_counts().items()}
    measures = suites.risks(time, event, risk, suites.HORIZONS)
    measures |= suites.curves(time, event, survival, months, suites.CONVERSION)
    if "threshold" in table:
        threshold, chance = (
            table["threshold"].to_numpy(),
            1 - survival[:, months == suites.CONVERSION],
        )
        called = chance[:, 0] >= threshold if chance.size and np.isfinite(threshold).all() else None
        measures |= suites.conversion(time, event, called, suites.CONVERSION)
    return _score(
        table,
        measures,
        RiskPredictions(time, event, risk),
        outcome=event,
        counts={"with the event": int(event.sum()), **censored},
        notes=[
            "Risks are cause-specific: death and other dementias censor follow-up, so a risk "
            "overstates the share of people who will live to have the event.",
            "People censored before a horizon are not counted as stable: the metrics at a horizon "
            "use inverse censoring weights.",
        ],
    )


def _score(
    table: pd.DataFrame,
    measures: dict[str, Measure],
    predictions: Predictions,
    *,
    outcome: Array,
    counts: dict[str, int],
    notes: list[str],
) -> Scores:
    folds = np.zeros(len(table), int)
    if "fold" in table and table["fold"].notna().any():
        _refuse(table, table["fold"].isna(), "no fold")
        folds = table["fold"].to_numpy(str)
    if (count := len(set(folds))) > 1:
        notes = [*notes, f"Each metric is computed within each of {count} folds, and averaged."]
    main = {
        name: within_folds(measure, folds) if name in _RANKED else measure
        for name, measure in measures.items()
        if name in _RANKED + _POOLED
    }
    subgroups = []
    for by, groups in _groupings(table).items():
        for name, rows in groups.groupby(groups, observed=True).indices.items():
            rarest = np.unique(outcome[rows], return_counts=True)[1].min()
            metrics = Bootstrap(np.zeros(len(table)), keep=groups.isin([name])).estimates(main)
            for metric in metrics.keys() & set(_RANKED):
                if 0 < (used := supporting(measures[metric], folds, rows)) < len(rows):
                    note = f"of {used} subjects: the other folds lack a class or an event"
                    metrics[metric] = metrics[metric].noting(note)
            subgroups.append(Subgroup(by, name, len(rows), int(rarest), metrics))
    bootstrap = Bootstrap(folds)
    overall = Estimates({name: (bootstrap, measure) for name, measure in measures.items()})
    return Scores(overall, counts, subgroups, notes, predictions, folds)


def _groupings(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Each person's group, for the columns that divide the people."""
    groups = {
        by: _text(table[by], "no PET" if by == "tracer" else "not given")
        for by in DIVISIONS
        if by in table and by != "age"
    }
    if {"cohort", "site"} <= groups.keys() and groups["cohort"].nunique() > 1:
        cohorts, sites = groups.pop("cohort"), groups.pop("site")  # cohorts reuse site numbers
        within = {f"site in {name}": sites.where(cohorts == name) for name in sorted(set(cohorts))}
        groups = {"cohort": cohorts} | within | groups
    if "age" in table:
        ages = pd.cut(table["age"].astype(float), _AGE_EDGES, right=False, labels=_AGE_GROUPS)
        groups["age"] = ages.cat.add_categories("not given").fillna("not given")
    return {by: names for by, names in groups.items() if names.nunique() > 1}


def _by_person(table: pd.DataFrame, chances: ArrayLike) -> tuple[pd.DataFrame, Array]:
    """Sort a table and its probabilities by person, so that row order changes no interval."""
    chances = np.asarray(chances, float)
    if len(chances) != len(table):
        raise InputError(f"There are {len(table)} people but {len(chances)} predictions.")
    _refuse(table, table["person"].duplicated(), "more than one row")
    valid = ((chances >= 0) & (chances <= 1)).all(axis=tuple(range(1, chances.ndim)))
    _refuse(table, ~valid, "a probability that is missing or outside 0 to 1")
    order = np.argsort(table["person"].to_numpy(str))
    return table.iloc[order].reset_index(drop=True), chances[order]


def _text(column: pd.Series, missing: str) -> pd.Series:
    return column.astype("string").fillna(missing)


def _numbers(table: pd.DataFrame, column: str) -> Array:
    values = table[column].to_numpy(float, na_value=np.nan)
    _refuse(table, ~np.isfinite(values), f"a missing or infinite {column}")
    return values


def _class_numbers(table: pd.DataFrame, column: str, classes: Sequence[str]) -> Array:
    numbers = pd.Index(classes).get_indexer(table[column])
    _refuse(table, numbers < 0, f"a {column} that is none of {', '.join(classes)}")
    return numbers


def _refuse(table: pd.DataFrame, wrong: ArrayLike, problem: str) -> None:
    people = table["person"][np.asarray(wrong)]
    if len(people):
        raise InputError(
            f"Cannot score the predictions: {people.iloc[0]} has {problem} ({len(people)} of "
            f"{len(table)} rows). Scoring needs one complete row for each person."
        )
