"""Which metrics each kind of task gets, by their public names. The headline comes first."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cingulum.metrics import calibration, classification, regression, survival
from cingulum.metrics.weights import Array, Measure, mean, undefined

HORIZONS = (12.0, 24.0, 36.0)  # months
CONVERSION = max(HORIZONS)
_AT_THRESHOLD = {
    "sensitivity": classification.sensitivity,
    "specificity": classification.specificity,
    "precision": classification.precision,
    "f1": classification.f1,
}
_DECISIONS = {"balanced_accuracy": classification.balanced_accuracy} | _AT_THRESHOLD
_TITLES = {
    "auc": "AUC",
    "f1": "F1",
    "sensitivity_at_80_specificity": "Sensitivity at 80% specificity",
    "ece": "Calibration error (ECE)",
    "mae": "Mean absolute error",
    "mae_guessing_mean": "Mean absolute error of guessing the training mean",
    "rmse": "Root mean squared error",
    "r2": "R²",
    "r": "Pearson's r",
    "c_index": "C-index",
    "brier": "Brier score",
    "integrated_brier": "Integrated Brier score",
    "icc": "ICC(3,1)",
    "within_subject_cv": "Within-subject CV",
    "srm": "SRM",
}


def title(name: str, unit: str = "") -> str:
    """Return a metric's name for people. `unit` follows a horizon, as in " months"."""
    if ":" in name:
        metric, _, of_class = name.partition(":")
        return f"{title(metric)}: {of_class}"
    metric, _, horizon = name.rpartition("_at_")
    if name in _TITLES or not metric:
        return _TITLES.get(name, name.replace("_", " ").capitalize())
    return f"{title(metric)}, by {horizon}{unit}"


def binary(label: Array, score: Array, called: Array | None) -> dict[str, Measure]:
    """`called` [n] marks those called positive. It is None where no threshold is known."""
    unknown = undefined("the scores are not probabilities, and no threshold was given")
    return {
        "auc": Measure(classification.auc, label, score),
        **{
            name: unknown if called is None else Measure(metric, label, called)
            for name, metric in _DECISIONS.items()
        },
        "sensitivity_at_80_specificity": Measure(
            classification.sensitivity_at_specificity, label, score
        ),
        "ece": Measure(calibration.ece, label, score),
    }


def classes(
    truth: Array, probabilities: Array, decided: Array, names: Sequence[str]
) -> dict[str, Measure]:
    """Of two classes the second is the positive one. With more, each is set against the rest."""
    if len(names) == 2:
        return binary(truth == 1, probabilities[:, 1], decided == 1)
    balanced = partial(classification.balanced_accuracy, classes=len(names))
    measures = {
        "auc": Measure(classification.macro_auc, truth, probabilities),
        "balanced_accuracy": Measure(balanced, truth, decided),
        "ece": Measure(calibration.ece, *calibration.calibrated_event(truth, probabilities)),
    }
    for k, name in enumerate(names):
        measures[f"auc:{name}"] = Measure(classification.auc, truth == k, probabilities[:, k])
        for key, metric in _AT_THRESHOLD.items():
            measures[f"{key}:{name}"] = Measure(metric, truth == k, decided == k)
    return measures


def numbers(truth: Array, prediction: Array, training_mean: Array) -> dict[str, Measure]:
    return {
        "mae": Measure(regression.mae, truth, prediction),
        "mae_guessing_mean": Measure(regression.mae, truth, training_mean),
        "rmse": Measure(regression.rmse, truth, prediction),
        "r2": Measure(regression.r2, truth, prediction),
        "r": Measure(regression.pearson_r, truth, prediction),
    }


def risks(time: Array, event: Array, risk: Array, horizons: Sequence[float]) -> dict[str, Measure]:
    """What a risk score alone supports."""
    measures = {"c_index": Measure(survival.c_index, time, event, risk)}
    for horizon in sorted(horizons):
        metric = partial(survival.auc_at, horizon=horizon)
        measures[f"auc_at_{horizon:g}"] = Measure(metric, time, event, risk)
    last = max(horizons)
    measures[f"sensitivity_at_80_specificity_at_{last:g}"] = Measure(
        partial(survival.sensitivity_at, horizon=last), time, event, risk
    )
    return measures


def conversion(
    time: Array, event: Array, called: Array | None, horizon: float
) -> dict[str, Measure]:
    """`called` [n] marks those predicted to have the event by `horizon`, if a threshold says so."""
    unknown = undefined("the validation subjects give no threshold at the horizon")
    return {
        f"{name}_at_{horizon:g}": unknown
        if called is None
        else Measure(
            partial(survival.decision_at, horizon=horizon, metric=metric), time, event, called
        )
        for name, metric in _DECISIONS.items()
    }


def curves(
    time: Array, event: Array, predicted: Array, times: Array, horizon: float
) -> dict[str, Measure]:
    """What survival curves, `predicted` [n, T] at rising `times` [T], support up to `horizon`."""
    names = [
        f"{name}_at_{horizon:g}" for name in ("integrated_brier", "brier", "predicted_conversion")
    ]
    if horizon in times:
        within = times <= horizon
        final = predicted[:, within][:, -1]
        integrated = partial(survival.integrated_brier, times=times[within])
        measures = [
            Measure(integrated, time, event, predicted[:, within]),
            Measure(partial(survival.brier_at, horizon=horizon), time, event, final),
            Measure(mean, np.subtract(1, final)),
        ]
    else:
        measures = [undefined("survival was not predicted at the horizon")] * len(names)
    observed = Measure(partial(survival.incidence, horizon=horizon), time, event)
    return dict(zip(names, measures, strict=True)) | {
        f"observed_conversion_at_{horizon:g}": observed
    }
