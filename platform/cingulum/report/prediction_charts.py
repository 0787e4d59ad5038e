"""ROC, calibration, Kaplan-Meier, and predicted against true.

Without `participant_level`, every point stands for a group of people, and a plot that would have
too few such points is left out.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from cingulum.metrics.calibration import BINS, bin_means, calibrated_event
from cingulum.metrics.classification import roc
from cingulum.metrics.suites import CONVERSION
from cingulum.metrics.survival import cases_and_controls, kaplan_meier
from cingulum.metrics.weights import Array, Undefined
from cingulum.report.chart import Chart
from cingulum.report.contents import ClassPredictions, NumberPredictions, RiskPredictions, Scores
from cingulum.report.disclosure import MIN_OUTCOMES, MIN_PEOPLE

Curve = tuple[Array, Array]  # x and y
_GROUPED = f"Each point stands for at least {MIN_PEOPLE} subjects."


def prediction_charts(scores: Scores, participant_level: bool) -> dict[str, Chart | None]:
    """Return a task's plots by name, with None for those that the subjects cannot support."""
    match scores.predictions:
        case ClassPredictions() as p:
            return {
                "ROC": _roc(p, scores.folds, participant_level),
                "calibration": _calibration(p, participant_level),
            }
        case NumberPredictions() as p:
            return {"predicted against true": against_truth(p, participant_level)}
        case RiskPredictions() as p:
            return {"Kaplan-Meier": kaplan_meier_chart(p, scores.folds, participant_level)}


def mean_roc(scores: Scores, participant_level: bool) -> Curve | None:
    """One curve, the mean over folds and classes. For a risk, that of conversion by the horizon."""
    p, members = scores.predictions, _members(scores.folds)
    if isinstance(p, RiskPredictions):
        return _mean([_conversion_roc(p, rows, participant_level) for rows in members])
    assert isinstance(p, ClassPredictions)
    classes = [1] if len(p.classes) == 2 else range(len(p.classes))
    return _mean([_class_roc(p, k, rows, participant_level) for k in classes for rows in members])


def calibration_points(p: ClassPredictions, participant_level: bool) -> Curve | None:
    happened, probability = calibrated_event(p.truth, p.probabilities)
    least = MIN_OUTCOMES if participant_level else MIN_PEOPLE
    return _binned(probability, happened, least) if len(probability) >= 2 * least else None


def _roc(p: ClassPredictions, folds: Array, participant_level: bool) -> Chart | None:
    chart, members = Chart("ROC curve", "1 − specificity", "Sensitivity"), _members(folds)
    against = {1: p.classes[0]} if len(p.classes) == 2 else dict.fromkeys(range(len(p.classes)))
    for k, other in against.items():
        if curve := _mean([_class_roc(p, k, rows, participant_level) for rows in members]):
            chart.line(*curve, f"{p.classes[k]} against {other or 'the rest'}")
    chart.diagonal(0, 1)
    if len(members) > 1:
        chart.caption += "The mean of the folds' curves. "
    if not participant_level:
        chart.caption += f"Thresholds are at least {MIN_PEOPLE} subjects apart."
    return chart if chart.legend else None


def _members(folds: Array) -> list[Array]:
    return [folds == fold for fold in np.unique(folds)]


def _mean(found: Sequence[Curve | None]) -> Curve | None:
    curves = [curve for curve in found if curve]
    if not curves or len(curves) < len(found):
        return None
    if len(curves) == 1:
        return curves[0]
    x = np.linspace(0, 1, 501)
    return np.r_[0, x], np.r_[0, np.mean([np.interp(x, *curve) for curve in curves], axis=0)]


def _class_roc(p: ClassPredictions, k: int, rows: Array, participant_level: bool) -> Curve | None:
    ones = np.ones((rows.sum(), 1))
    return _roc_points(ones, p.truth[rows] == k, p.probabilities[rows, k], participant_level)


def _conversion_roc(p: RiskPredictions, rows: Array, participant_level: bool) -> Curve | None:
    columns = np.ones((rows.sum(), 1)), p.months[rows], p.event[rows], p.risk[rows]
    try:
        return _roc_points(*cases_and_controls(*columns, CONVERSION), participant_level)
    except Undefined:
        return None


def _roc_points(
    weights: Array, label: Array, score: Array, participant_level: bool
) -> Curve | None:
    if min(label.sum(), (~label).sum()) < (1 if participant_level else MIN_OUTCOMES):
        return None
    if not participant_level:
        ranked = np.sort(score)
        cuts, passed = [], 0
        for place in np.flatnonzero(np.diff(ranked)) + 1:
            if min(place - passed, len(score) - place) >= MIN_PEOPLE:
                cuts.append(ranked[place])
                passed = int(place)
        if not cuts:
            return None
        score = np.digitize(score, cuts)
    specificity, sensitivity = roc(weights, label, score)
    return 1 - specificity[::-1, 0], sensitivity[::-1, 0]


def _calibration(p: ClassPredictions, participant_level: bool) -> Chart | None:
    if not (points := calibration_points(p, participant_level)):
        return None
    x, y = points
    chart = Chart("Calibration", "Mean predicted probability", "Observed share")
    chart.caption = f"{len(x)} equal bins of about {len(p.truth) / len(x):.0f} subjects."
    chart.diagonal(0, 1)
    chart.line(x, y, p.classes[1] if len(p.classes) == 2 else "most probable class", marker="o")
    return chart


def against_truth(
    p: NumberPredictions, participant_level: bool, place: Axes | None = None
) -> Chart | None:
    if len(p.truth) < (1 if participant_level else 2 * MIN_PEOPLE):
        return None
    x, y = (p.truth, p.prediction)
    if not participant_level:
        x, y = _binned(x, y, MIN_PEOPLE)
    chart = Chart("Predicted against true", "True", "Predicted", place=place)
    chart.caption = "Each point is one subject." if participant_level else _GROUPED
    chart.diagonal(min(x.min(), y.min()), max(x.max(), y.max()))
    chart.line(x, y, linestyle="", marker="o", alpha=0.8 if len(x) < 200 else 0.3, mew=0)
    return chart


def kaplan_meier_chart(
    p: RiskPredictions, folds: Array, participant_level: bool, place: Axes | None = None
) -> Chart | None:
    if not p.event.any():
        return None
    names = ["low", "middle", "high"] if len(p.risk) >= 60 else ["low", "high"]
    group = np.zeros(len(p.risk), int)
    for fold in np.unique(folds):
        group[folds == fold] = _rank_groups(p.risk[folds == fold], len(names))
    chart = Chart(
        "Kaplan-Meier by predicted risk", "Months", "Share without the event", place=place
    )
    for number in np.unique(group):
        time, event = p.months[group == number], p.event[group == number]
        at = np.unique(time) if participant_level else _shareable_months(time, event)
        if not len(at):
            continue
        share = kaplan_meier(np.ones((len(time), 1)), time, event, at)[:, 0]
        name = f"{names[number]} risk" if group.min() < group.max() else "everyone"
        style = {"drawstyle": "steps-post"} if participant_level else {"marker": "o"}
        chart.line(np.r_[0, at], np.r_[1, share], f"{name} ({len(time)})", **style)
    chart.axes.set(ylim=(-0.03, 1.03), xlim=(0, None))
    chart.caption = f"Groups are {'thirds' if len(names) == 3 else 'halves'} of the risk score."
    if not participant_level:
        chart.caption += (
            f" Whole years only, with at least {MIN_OUTCOMES} events or none between points. "
            "A group with too few subjects has no curve."
        )
    return chart if chart.legend else None


def _shareable_months(time: Array, event: Array) -> Array:
    """Whole years at which enough people are still followed, and no step is a few people's."""
    months, shown = [], 0
    for month in range(12, 12 * 50, 12):
        if (time > month).sum() < MIN_PEOPLE:
            break
        events = (event & (time <= month)).sum()
        if not 0 < events - shown < MIN_OUTCOMES:
            months.append(month)
            shown = events
    return np.array(months)


def _rank_groups(values: Array, groups: int) -> Array:
    """Number equal-sized groups from the lowest values up. Equal values stay together."""
    return np.searchsorted(np.sort(values), values) * groups // len(values)


def _binned(x: Array, y: Array, least: int) -> Curve:
    """The means of x and y in equal-mass bins of x that hold at least `least` people."""
    ones, bins = np.ones((len(x), 1)), min(BINS, len(x) // least)
    return bin_means(ones, x, x, bins)[:, 0], bin_means(ones, x, y, bins)[:, 0]
