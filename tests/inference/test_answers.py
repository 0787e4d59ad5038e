import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.inference.answers import column_names, combine
from cingulum.inference.heads import Head
from cingulum.learning.targets import Target

STAGE = Target(name="stage", kind="classification", columns=("x",), classes=("CN", "MCI", "AD"))
RISK = Target(name="risk", kind="cox", columns=("t", "e"), horizons=(1, 3))


@given(st.lists(st.lists(st.floats(-9, 9), min_size=3, max_size=3), min_size=1, max_size=5))
def test_classes_are_averaged_after_each_models_own_calibration(logits):
    heads = [
        Head(target=STAGE, log_prior=(0, 0, 0), temperature_pet=n + 1, thresholds=(1 / 3,) * 3)
        for n in range(len(logits))
    ]
    odds = np.exp(np.array(logits) / np.arange(1, len(logits) + 1)[:, None])
    expected = (odds / odds.sum(axis=1, keepdims=True)).mean(axis=0)
    columns = combine(heads, [np.array([row]) for row in logits], with_pet=True).columns
    assert [columns[f"stage_{name}"] for name in STAGE.classes] == pytest.approx(expected)
    assert columns[f"stage_{columns['stage']}"] == pytest.approx(expected.max())
    assert list(columns) == column_names(heads[:1])


def test_risks_are_averaged_as_far_as_every_model_has_follow_up():
    heads = [Head(target=RISK, baseline_hazard=h) for h in ((0, 0.1, 0.2), (0, 0.3, 0.4, 0.5))]
    task = combine(heads, [np.zeros((1, 1)), np.log([[2]])], with_pet=False)
    assert task.columns["risk_1m"] == pytest.approx(1 - (np.exp(-0.1) + np.exp(-0.6)) / 2)
    assert np.isnan(task.columns["risk_3m"])
    assert len(task.survival) == 3
