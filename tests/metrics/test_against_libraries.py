"""Each metric, under resampling weights, equals its library on the rows repeated that often."""

from functools import partial

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import pearsonr, variation
from sklearn import metrics as sk
from sksurv import metrics as sksurv
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

from cingulum.metrics import calibration, classification, regression, reliability, suites, survival
from cingulum.metrics.weights import Measure

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sizes = st.integers(40, 150)


def resample(rng, n):
    rows = rng.integers(n, size=n)
    return rows, np.bincount(rows, minlength=n)[:, None].astype(float)


def values(measures, weights):
    return {name: m.over(np.arange(len(weights)), weights)[0] for name, m in measures.items()}


@given(generators, sizes, st.sampled_from([1, 2, 9]))
def test_two_classes_equal_scikit_learn(rng, n, decimals):
    label, score = rng.permutation(n) % 2 == 1, rng.random(n).round(decimals)
    rows, weights = resample(rng, n)
    ours = values(suites.binary(label, score, score >= 0.5), weights)
    label, score = label[rows], score[rows]
    false_positive, true_positive, _ = sk.roc_curve(label, score, drop_intermediate=False)
    del ours["ece"]
    assert ours == pytest.approx(
        {
            "auc": sk.roc_auc_score(label, score),
            "balanced_accuracy": sk.balanced_accuracy_score(label, score >= 0.5),
            "sensitivity": sk.recall_score(label, score >= 0.5),
            "specificity": sk.recall_score(~label, score < 0.5),
            "precision": sk.precision_score(label, score >= 0.5),
            "f1": sk.f1_score(label, score >= 0.5),
            "sensitivity_at_80_specificity": true_positive[false_positive <= 0.2].max(),
        },
        abs=1e-12,
    )


@given(generators, sizes)
def test_three_classes_equal_scikit_learn(rng, n):
    truth, votes = rng.permutation(n) % 3, rng.integers(1, 5, (n, 3))
    chances, decided = votes / votes.sum(axis=1, keepdims=True), rng.permutation(n) % 3
    rows, weights = resample(rng, n)
    ours = values(suites.classes(truth, chances, decided, "abc"), weights)
    truth, chances, decided = truth[rows], chances[rows], decided[rows]
    assert ours["auc"] == pytest.approx(sk.roc_auc_score(truth, chances, multi_class="ovr"))
    assert ours["balanced_accuracy"] == pytest.approx(sk.balanced_accuracy_score(truth, decided))
    expected = sk.precision_recall_fscore_support(truth, decided)[:3]
    for metric, per_class in zip(("precision", "sensitivity", "f1"), expected, strict=True):
        assert [ours[f"{metric}:{name}"] for name in "abc"] == pytest.approx(per_class)


@given(generators, sizes, st.sampled_from([1, 9]))
def test_ece_equals_sorting_into_equal_bins(rng, n, decimals):
    label, score = rng.random(n) < 0.4, rng.random(n).round(decimals)
    rows, weights = resample(rng, n)
    gaps = pd.Series(label[rows] - score[rows]).groupby(score[rows]).transform("mean")
    tenths = np.repeat(gaps.to_numpy()[np.argsort(score[rows])], 10).reshape(10, n)
    assert calibration.ece(weights, label, score)[0] == pytest.approx(abs(tenths.mean(1)).mean())


def test_ece_of_more_classes_judges_the_most_probable():
    chances, truth = np.tile([0.1, 0.7, 0.2], (20, 1)), np.repeat([1, 0, 2, 1], 5)
    assert suites.classes(truth, chances, truth, "abc")["ece"].value() == pytest.approx(0.2)


@given(generators, sizes, st.sampled_from([0, 1e6]))
def test_regression_equals_scikit_learn(rng, n, offset):
    truth, prediction = offset + rng.integers(0, 9, (2, n)).astype(float)
    rows, weights = resample(rng, n)
    ours = values(suites.numbers(truth, prediction, np.full(n, offset)), weights)
    truth, prediction = truth[rows], prediction[rows]
    assert ours == pytest.approx(
        {
            "mae": sk.mean_absolute_error(truth, prediction),
            "mae_guessing_mean": truth.mean() - offset,
            "rmse": sk.root_mean_squared_error(truth, prediction),
            "r2": sk.r2_score(truth, prediction),
            "r": pearsonr(truth, prediction)[0],
        },
        abs=1e-8,
    )


@given(generators, sizes, st.sampled_from([0, 1, 6]))
def test_survival_equals_scikit_survival(rng, n, decimals):
    time = (6 * rng.uniform(0.6, 10, n).round(decimals)).round(6)
    event, risk = (rng.random(n) < 0.6) & (time < 54), rng.normal(size=n).round(decimals)
    times = np.array([18.0, 24, 36])
    predicted = np.exp(-np.exp(risk)[:, None] * times / 40)
    rows, weights = resample(rng, n)
    assume((event & (time <= 18))[rows].any() and time[rows].max() >= 54)
    measures = suites.risks(time, event, risk, times)
    ours = values(measures | suites.curves(time, event, predicted, times, 36), weights)
    curve = survival.kaplan_meier(weights, time, event, np.unique(time[rows]))[:, 0]
    time, event, risk, predicted = time[rows], event[rows], risk[rows], predicted[rows]
    y = Surv.from_arrays(event, time)
    steps, expected_curve = kaplan_meier_estimator(event, time)
    aucs = sksurv.cumulative_dynamic_auc(y, y, risk, times)[0]
    expected = {
        "c_index": sksurv.concordance_index_censored(event, time, risk)[0],
        **dict(zip(["auc_at_18", "auc_at_24", "auc_at_36"], aucs, strict=True)),
        "brier_at_36": sksurv.brier_score(y, y, predicted, times)[1][-1],
        "integrated_brier_at_36": sksurv.integrated_brier_score(y, y, predicted, times),
        "observed_conversion_at_36": 1 - expected_curve[steps <= 36][-1],
        "predicted_conversion_at_36": 1 - predicted[:, -1].mean(),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert curve == pytest.approx(expected_curve)


def test_early_censoring_does_not_bias_conversion():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=20_000)
    onset, end = rng.exponential(50 / np.exp(risk)), rng.uniform(0, 70, len(risk))
    seen = np.minimum(onset, end), onset <= end
    for ours, uncensored in [
        (survival.auc_at, classification.auc),
        (survival.sensitivity_at, classification.sensitivity_at_specificity),
    ]:
        expected = Measure(uncensored, onset <= 36, risk).value()
        found = Measure(partial(ours, horizon=36), *seen, risk).value()
        assert found == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("scans", [2, 3, 5])
def test_reliability_equals_pingouin_and_scipy(scans):
    rng = np.random.default_rng(scans)
    rescans = (10 + 2 * rng.normal(size=(30, 1)) + rng.normal(size=(30, scans))).round()
    rescans += np.arange(scans)
    rows, weights = resample(rng, 30)
    long = pd.DataFrame(rescans[rows]).reset_index().melt("index")
    iccs = pingouin.intraclass_corr(long, "index", "variable", "value")
    expected = iccs.ICC[iccs.Type.isin(["ICC3", "ICC(C,1)"])].item()
    assert reliability.icc31(weights, rescans)[0] == pytest.approx(expected)
    spread = np.sqrt(np.mean(variation(rescans[rows], axis=1, ddof=1) ** 2))
    assert reliability.within_subject_cv(weights, rescans)[0] == pytest.approx(spread)
    change = rescans[:, 1] - rescans[:, 0]
    effect = pingouin.compute_effsize(change[rows], [0], eftype="cohen")
    assert reliability.srm(weights, change)[0] == pytest.approx(effect)


def test_atrophy_sensitivity_counts_changes_beyond_the_rescan_noise():
    rescans = np.array([[0, 1], [5, 4], [0, 0], [0, 0], [0, 0.0]])  # the limit is 1.96
    change, number = np.array([9, 1.95, 1.97, -3, 2.5]), np.arange(5)
    measure = Measure(reliability.atrophy_sensitivity, change, number > 0, rescans, number < 2)
    assert measure.value() == 0.5


def test_a_resample_of_one_value_has_no_r2():
    truth = np.array([0.1, 0.1, 0.1, 0.7])
    assert np.isnan(regression.r2(np.array([[2.0], [1], [1], [0]]), truth, truth + 1)[0])


def test_early_censoring_does_not_bias_decisions_about_conversion():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=20_000)
    onset, end = rng.exponential(50 / np.exp(risk)), rng.uniform(0, 70, len(risk))
    ours = suites.conversion(np.minimum(onset, end), onset <= end, risk > 0, 36)
    for name, metric in {
        "balanced_accuracy": sk.balanced_accuracy_score,
        "precision": sk.precision_score,
        "sensitivity": sk.recall_score,
        "f1": sk.f1_score,
    }.items():
        assert ours[f"{name}_at_36"].value() == pytest.approx(
            metric(onset <= 36, risk > 0), abs=0.01
        )


def test_many_resamples_at_once_equal_each_alone():
    rng = np.random.default_rng(0)
    score, time = rng.random(60).round(1), rng.integers(1, 9, 60) * 8.0
    flag, weights = rng.random(60) < 0.5, rng.multinomial(60, np.full(60, 1 / 60), 300).T * 1.0
    for measure in (
        suites.binary(flag, score, None) | suites.risks(time, flag, score, [36])
    ).values():
        if measure.columns:
            alone = [measure.over(np.arange(60), weights[:, [b]])[0] for b in range(0, 300, 30)]
            assert measure.over(np.arange(60), weights)[::30] == pytest.approx(alone)
