import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.metrics import point
from cingulum.metrics.decisions import choose_thresholds, decide
from cingulum.metrics.weights import Undefined


def test_values_worked_by_hand():
    assert point.auc([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8]) == 0.875
    assert point.auc([0.0, 1.0], [[0.8, 0.2], [0.3, 0.7]]) == 1
    assert point.auc([0, 1, 2], np.eye(3)) == 1
    assert point.balanced_accuracy([0, 0, 0, 1], [0, 0, 0, 0]) == 0.5
    assert point.c_index([1, 2, 3], [1, 1, 0], [2, 1, 1]) == pytest.approx(2.5 / 3)
    assert point.mae(np.uint8([1, 5]), np.uint8([2, 2])) == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: point.auc([], []),
        lambda: point.auc([1, 1], [0.1, 0.2]),
        lambda: point.auc([0, 1, -1], [0.1, 0.2, 0.3]),
        lambda: point.auc([0, 1], [0.1, np.nan]),
        lambda: point.c_index([1, 2], [1, np.nan], [2, 1]),
    ],
)
def test_no_value_is_made_up(call):
    with pytest.raises(Undefined):
        call()


def test_logits_are_not_taken_for_probabilities():
    with pytest.raises(ValueError, match="softmax"):
        point.auc([0, 1], [[9.0, 5.0], [0.0, 1.0]])


@given(st.integers(0, 10_000))
def test_the_threshold_gives_the_best_balanced_accuracy(seed):
    rng = np.random.default_rng(seed)
    truth = (np.arange(30) < 8).astype(int)
    score = (0.3 * rng.random(30) + 0.1 * truth).round(2)
    chances = np.c_[1 - score, score]
    ours = point.balanced_accuracy(truth, decide(chances, choose_thresholds(truth, chances)))
    assert ours == pytest.approx(max(point.balanced_accuracy(truth, score >= t) for t in score))


def test_a_rare_class_can_win_among_three():
    thresholds = choose_thresholds(np.repeat([0, 1, 2], [7, 2, 1]), np.full((10, 3), 1 / 3))
    assert decide(np.array([[0.6, 0.2, 0.2], [0.8, 0.15, 0.05]]), thresholds).tolist() == [2, 0]
