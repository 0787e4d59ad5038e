import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, roc_auc_score

from cingulum.metrics import tadpole
from cingulum.metrics.weights import Measure, Undefined


@given(st.integers(0, 10**6))
def test_scores_equal_scikit_learns_on_resampled_people_with_ties(seed):
    rng = np.random.default_rng(seed)
    owner = np.r_[0, 0, 0, rng.integers(12, size=37)]
    counts = np.r_[1, rng.integers(3, size=11)]
    drawn = np.repeat(np.arange(40), counts[owner])
    classes, relative = np.r_[0, 1, 2, rng.integers(3, size=37)], rng.integers(1, 4, (40, 3))
    values, guess = rng.integers(6, size=(2, 40)).astype(float)
    low, high = guess - rng.integers(1, 3, 40), guess + rng.integers(3, size=40)
    measures = tadpole.measures("diagnosis", 12, owner, classes, relative)
    measures |= tadpole.measures("x", 12, owner, values, np.c_[guess, low, high])
    ours = {k: m.over(np.arange(12), counts[:, None] * 1.0)[0] for k, m in measures.items()}

    classes, relative, values, guess, low, high = (
        column[drawn] for column in (classes, relative, values, guess, low, high)
    )
    called = relative.argmax(axis=1)
    inside = [a < value < b for a, value, b in zip(low, values, high, strict=True)]
    assert ours == pytest.approx(
        {
            "mauc:diagnosis": roc_auc_score(
                classes, relative / relative.sum(axis=1)[:, None], multi_class="ovo"
            ),
            "bca:diagnosis": np.mean(
                [balanced_accuracy_score(classes == k, called == k) for k in range(3)]
            ),
            "mae:x": mean_absolute_error(values, guess),
            "wes:x": mean_absolute_error(values, guess, sample_weight=1 / (high - low)),
            "cpa:x": abs(np.mean(inside) - 0.5),
        }
    )


def test_the_challenges_rules_for_an_absent_class_and_an_interval_without_width():
    perfect = np.eye(3)[[0, 1]]
    assert Measure(tadpole.bca, [0, 1], perfect).value() == pytest.approx((1 + 1 + 0.75) / 3)
    assert Measure(tadpole.wes, [1.0, 5.0], [[0, 0, 0], [2, 1, 9]]).value() == 2


@pytest.mark.parametrize(
    ("name", "truth", "forecast", "reason"),
    [
        ("mauc:diagnosis", [0, 1], np.ones((2, 3)), "only 2 of the 3 classes"),
        ("bca:diagnosis", [1, 1], np.ones((2, 3)), "only one class"),
        ("mae:x", [], np.ones((0, 3)), "no later visit"),
        ("cpa:x", [1, 2], np.full((2, 3), np.nan), "forecasts are missing"),
    ],
)
def test_a_score_that_the_visits_cannot_support_is_undefined(name, truth, forecast, reason):
    owner = np.arange(len(truth))
    with pytest.raises(Undefined, match=reason):
        tadpole.measures(name.partition(":")[2], 2, owner, np.array(truth), forecast)[name].value()
