import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from cingulum.metrics import bootstrap as module
from cingulum.metrics import reliability, suites
from cingulum.metrics.bootstrap import Bootstrap
from cingulum.metrics.classification import auc
from cingulum.metrics.weights import Measure, mean

N = 40
RISING = np.linspace(0, 1, N)
NOBODY, HALF = np.zeros(N, bool), np.arange(N) % 2 == 1
CURVES = np.full((N, 2), 0.5), np.array([0.0, 36]), 36


def estimate(measure, folds=None):
    return Bootstrap(np.zeros(N) if folds is None else folds).draws(measure).estimate()


def test_interval_equals_scipys_and_is_seeded():
    values = np.random.default_rng(0).exponential(size=200)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=1).confidence_interval
    ours = estimate(Measure(mean, values), np.zeros(200))
    assert (ours.low, ours.high) == pytest.approx(tuple(expected), abs=0.015)
    assert ours == estimate(Measure(mean, values), np.zeros(200))


def test_working_in_blocks_changes_nothing(monkeypatch):
    whole = estimate(Measure(auc, HALF, RISING))
    monkeypatch.setattr(module, "_BLOCK", 7 * N)
    assert estimate(Measure(auc, HALF, RISING)) == whole


def test_folds_are_never_pooled():
    folds = np.repeat([0, 1], [10, 30])
    score = np.random.default_rng(0).normal(size=N) + HALF
    ours = estimate(Measure(auc, HALF, score + 100 * folds), folds)
    each = [roc_auc_score(HALF[folds == k], score[folds == k]) for k in (0, 1)]
    assert ours.value == pytest.approx(np.mean(each))
    assert ours == estimate(Measure(auc, HALF, score), folds)


def test_a_fold_with_one_class_is_named():
    folds = np.where(HALF & (RISING < 0.3), "b", "a")
    ours = estimate(Measure(auc, HALF, RISING), folds)
    assert (ours.value, ours.reason) == (None, "in fold b, only one class is present")


def test_one_positive_gives_a_value_but_no_interval():
    ours = estimate(Measure(auc, np.arange(N) == 13, RISING))
    assert (ours.value, ours.low, ours.high) == (pytest.approx(1 / 3), None, None)


def test_an_interval_without_width_is_flagged():
    assert "too narrow" in estimate(Measure(auc, RISING > 0.5, RISING)).reason


@pytest.mark.parametrize(
    ("measure", "reason"),
    [
        (suites.binary(NOBODY, RISING, HALF)["auc"], "one class"),
        (suites.binary(NOBODY, RISING, HALF)["balanced_accuracy"], "one class"),
        (suites.binary(NOBODY, RISING, HALF)["sensitivity"], "no subject is positive"),
        (suites.binary(NOBODY, RISING, HALF)["f1"], "one class"),
        (suites.binary(HALF, RISING, NOBODY)["precision"], "no subject is predicted"),
        (suites.binary(HALF, 2 * RISING, HALF)["ece"], "not probabilities"),
        (suites.binary(HALF, RISING * np.nan, HALF)["auc"], "missing"),
        (suites.classes(HALF * 1, np.full((N, 3), 1 / 3), HALF * 1, "abc")["auc"], "2 of the 3"),
        (suites.numbers(np.full(N, 0.1), RISING, RISING)["r2"], "all the same"),
        (suites.numbers(RISING, np.full(N, 0.1), RISING)["r"], "all the same"),
        (suites.risks(RISING, NOBODY, RISING, [0.5])["c_index"], "no events"),
        (suites.risks(RISING, RISING == 1, RISING, [0.5])["c_index"], "beyond an event"),
        (suites.risks(RISING, RISING > 0.7, RISING, [0.5])["auc_at_0.5"], "no events by"),
        (suites.risks(RISING, HALF, RISING, [1])["auc_at_1"], "end of follow-up"),
        (suites.curves(RISING, HALF, *CURVES)["integrated_brier_at_36"], "end of follow-up"),
        (suites.curves(99 * RISING, NOBODY, *CURVES)["brier_at_36"], "no events"),
        (suites.curves(RISING, HALF, *CURVES[:2], 0.5)["brier_at_0.5"], "not predicted"),
        (Measure(reliability.icc31, RISING[:, None]), "no rescans"),
        (Measure(reliability.icc31, np.full((N, 2), 0.1)), "do not vary"),
        (Measure(reliability.within_subject_cv, -np.ones((N, 2))), "positive"),
        (Measure(reliability.srm, np.full(N, 0.1)), "changes differ"),
    ],
)
def test_what_the_data_cannot_support_is_undefined(measure, reason):
    ours = estimate(measure)
    assert (ours.value, ours.low, ours.high) == (None, None, None)
    assert reason in ours.reason


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.booleans(), *[st.integers(0, 4)] * 2), max_size=25))
def test_any_small_table_gives_a_number_or_a_reason(rows):
    flag, score, time = np.array(rows, float).reshape(-1, 3).T
    flag, score, time = flag == 1, score / 4, time * 12
    measures = (
        suites.binary(flag, score, score > 0.5)
        | suites.numbers(time, score, score)
        | suites.risks(time, flag, score, suites.HORIZONS)
        | suites.curves(time, flag, np.c_[score, score], *CURVES[1:])
    )
    for ours in Bootstrap(np.zeros(len(rows))).estimates(measures).values():
        if ours.low is None:
            assert ours.reason and (ours.value is None or np.isfinite(ours.value))
        else:
            assert ours.low <= ours.value <= ours.high
