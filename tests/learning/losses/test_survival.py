import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg

from cingulum.learning.losses.survival import cox_loss, discrete_loss

# Few different times, so that most are tied.
PEOPLE = st.lists(
    st.tuples(st.floats(-4, 4), st.integers(1, 5), st.booleans()), min_size=2, max_size=15
).filter(lambda people: any(event for *_, event in people))


def loss_and_gradient(people):
    risk, time, event = (torch.tensor(np.array(column)) for column in zip(*people, strict=True))
    loss = cox_loss(risk.requires_grad_(), time, event)
    return loss.item(), torch.autograd.grad(loss, risk)[0].numpy()


@given(PEOPLE)
def test_cox_matches_statsmodels_with_ties(people):
    risk, time, event = np.array(people, dtype=float).T
    # With one indicator for each person, the coefficients are the risks.
    model = PHReg(time, np.eye(len(people)), event, ties="breslow")
    loss, gradient = loss_and_gradient(people)
    assert loss == pytest.approx(-model.loglike(risk) / event.sum(), abs=1e-9)
    assert gradient == pytest.approx(-model.score(risk) / event.sum(), abs=1e-9)


@given(PEOPLE, st.randoms(use_true_random=False))
def test_cox_ignores_row_order_and_a_common_shift(people, random):
    order = random.sample(range(len(people)), len(people))
    loss, gradient = loss_and_gradient(people)
    moved = loss_and_gradient([(people[n][0] + 1000, *people[n][1:]) for n in order])
    assert moved[0] == pytest.approx(loss, abs=1e-9)
    assert moved[1] == pytest.approx(gradient[order], abs=1e-9)


def test_cox_without_an_event_is_zero():
    loss, gradient = loss_and_gradient([(0.3, 1, False), (2.0, 2, False)])
    assert loss == 0 and not gradient.any()


@pytest.mark.parametrize(
    ("months", "event", "survived", "fails"),
    [
        (0, True, 0, True),
        (12, True, 0, True),
        (12.1, True, 1, True),
        (48, True, 2, True),
        (49, True, 3, False),
        (5.9, False, 0, False),
        (6, False, 1, False),
        (17, False, 1, False),
        (19, False, 2, False),
        (90, False, 3, False),
    ],
)
def test_the_discrete_loss_is_the_likelihood_of_each_interval(months, event, survived, fails):
    logits = torch.tensor([[-1.0, 0.4, 1.5]])
    hazards = logits[0].sigmoid().tolist()
    chance = math.prod(1 - h for h in hazards[:survived]) * (hazards[survived] if fails else 1)
    time = torch.tensor([months], dtype=float)
    found = discrete_loss(logits, time, torch.tensor([event]), (12, 24, 48))
    assert found.item() == pytest.approx(-math.log(chance), rel=1e-5)
