import numpy as np
import pytest
import torch
from lifelines import KaplanMeierFitter
from sksurv.linear_model.coxph import BreslowEstimator

from cingulum.inference.heads import cox_head
from cingulum.learning.hazards import cumulative_hazard, risk_of, survival_curves
from cingulum.learning.losses.survival import discrete_loss
from cingulum.learning.targets import Target

COX = Target(name="prognosis", kind="cox", columns=("months", "event"))
DISCRETE = COX.model_copy(update={"kind": "discrete", "cuts": (6, 12, 24)})


@pytest.mark.parametrize("seed", range(3))
def test_the_baseline_hazard_matches_scikit_survival_with_ties_in_any_order(seed):
    generator = np.random.default_rng(seed)
    time, event = generator.integers(1, 9, 40).astype(float), generator.random(40) < 0.6
    risk, order = generator.normal(size=40), generator.permutation(40)
    reference = BreslowEstimator().fit(risk, event, time)
    at = reference.unique_times_
    for rows in (np.arange(40), order):
        found = cumulative_hazard(time[rows], event[rows], risk[rows], np.append(0, at))
        assert found == pytest.approx(np.append(0, reference.cum_baseline_hazard_.y))
    head = cox_head(COX, risk[:, None], np.stack([time, event], axis=1))
    expected = [curve(at) for curve in reference.get_survival_function(risk[:3])]
    np.testing.assert_allclose(head.survival(risk[:3, None])[:, at.astype(int)], expected)


def test_the_discrete_head_fits_kaplan_meier_with_ties_in_any_order():
    generator = np.random.default_rng(0)
    time, event = generator.choice([6.0, 12.0, 24.0], 60), generator.random(60) < 0.5
    logits = torch.zeros(1, 3, requires_grad=True)

    def loss(rows=slice(None)):
        columns = torch.tensor(time[rows]), torch.tensor(event[rows])
        return discrete_loss(logits.expand(60, 3), *columns, DISCRETE.cuts)

    for _ in range(100):
        logits.data -= 4 * torch.autograd.grad(loss(), logits)[0]
    assert loss(generator.permutation(60)).item() == pytest.approx(loss().item())
    found = survival_curves(DISCRETE, logits.detach().numpy(), ())[0, [6, 12, 24]]
    expected = KaplanMeierFitter().fit(time, event).survival_function_at_times([6, 12, 24])
    assert found == pytest.approx(expected.to_numpy(), abs=1e-4)


def test_a_discrete_hazard_is_even_within_an_interval_and_risk_rises_with_it():
    outputs = np.array([[0.0, 0.0, 0.0], [0.0, 1.0, 0.0]])
    curves = survival_curves(DISCRETE, outputs, ())
    assert curves[0, [0, 3, 6, 12, 18, 24]] == pytest.approx(
        0.5 ** np.array([0, 0.5, 1, 2, 2.5, 3])
    )
    assert np.diff(risk_of(DISCRETE, outputs)) > 0
