"""Each loss against a slow version written from its equation."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from cingulum.learning.losses.consistency import longitudinal, regress_to
from cingulum.learning.losses.contrastive import KeyQueue, info_nce
from cingulum.learning.losses.diagnosis import diagnosis_loss
from cingulum.learning.losses.site import reversal_ramp, site_loss


def embeddings(count, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return F.normalize(torch.randn(count, 5, generator=generator, dtype=float), dim=1)


@given(st.lists(st.integers(-1, 5), max_size=12), st.sampled_from([0.05, 0.2]))
def test_info_nce_leaves_out_the_own_persons_entries_and_empty_slots(queued, tau):
    people, owners = [2, 0, 1], [0, 1, 2, *queued]
    anchors, keys = embeddings(3), embeddings(len(owners), seed=1)
    expected = []
    for anchor, person in zip(anchors, people, strict=True):
        weights = [math.exp(anchor @ key / tau) for key in keys]
        negatives = sum(w for w, o in zip(weights, owners, strict=True) if o not in (person, -1))
        expected.append(-math.log(weights[person] / (weights[person] + negatives)))
    people = torch.tensor(people)
    found = info_nce(anchors, people, keys, torch.tensor(owners), people, tau)
    assert found.tolist() == pytest.approx(expected, abs=1e-9)


@given(st.integers(0, 6), st.lists(st.integers(0, 8), min_size=1, max_size=5))
def test_the_queue_holds_the_newest_keys_with_their_people(length, batches):
    queue, held, count = KeyQueue(length, 1), [-1] * length, 0
    for size in batches:
        fresh, count = torch.arange(count, count + size), count + size
        keys, owners = queue(fresh[:, None].float(), fresh)
        assert owners.tolist() == fresh.tolist() + held
        assert torch.equal(keys[owners >= 0, 0].long(), owners[owners >= 0])
        held = owners.tolist()[:length]
    assert queue.state_dict()["owners"].tolist() == held


@pytest.mark.parametrize("fade", [None, 12.0])
def test_longitudinal_is_equation_3(fade):
    first, second, gaps = embeddings(3), embeddings(3, seed=1), [6.0, -24.0, 60.0]
    expected = [
        math.dist(a.tolist(), b.tolist()) ** 2 * (math.exp(-abs(gap) / fade) if fade else 1)
        for a, b, gap in zip(first, second, gaps, strict=True)
    ]
    found = longitudinal(first, second, torch.tensor(gaps), fade)
    assert found.item() == pytest.approx(sum(expected) / 3)


def test_regression_moves_the_student_and_not_the_teacher():
    student, teacher = embeddings(4).requires_grad_(), embeddings(4, seed=1).requires_grad_()
    loss = regress_to(student, teacher)
    loss.backward()
    assert loss.item() == pytest.approx(
        math.dist(*(t.flatten().tolist() for t in (student, teacher))) ** 2 / 4
    )
    torch.testing.assert_close(student.grad, 2 * (student - teacher) / 4)
    assert teacher.grad is None


@given(st.lists(st.integers(0, 4), min_size=1, max_size=9))
def test_the_diagnosis_loss_is_equation_9(labels):
    logits, weights = 3 * embeddings(len(labels)), [0.5, 1, 2, 3, 7]
    expected = [
        -weights[y] * math.log(math.exp(row[y]) / sum(map(math.exp, row)))
        for row, y in zip(logits.tolist(), labels, strict=True)
    ]
    found = diagnosis_loss(logits, torch.tensor(labels), logits.new_tensor(weights))
    assert found.item() == pytest.approx(sum(expected) / len(labels))


def test_the_site_loss_trains_the_adversary_and_reverses_for_the_encoders():
    adversary, z = torch.nn.Linear(6, 3).double(), embeddings(4).requires_grad_()
    hints, sites = torch.tensor([[0.0], [1], [1], [0]]), torch.tensor([0, 2, 1, 2])
    plain = -adversary(torch.cat([z, hints], dim=1)).softmax(1)[range(4), sites].log().mean()
    found = site_loss(adversary, z, hints, sites, 0.4)
    of_z, of_adversary = torch.autograd.grad(plain, [z, adversary.weight])
    torch.testing.assert_close(found, plain)
    gradients = torch.autograd.grad(found, [z, adversary.weight])
    torch.testing.assert_close(gradients, (-0.4 * of_z, of_adversary))


@given(st.floats(0, 1))
def test_the_reversal_ramps_up(progress):
    assert reversal_ramp(progress) == pytest.approx(2 / (1 + math.exp(-10 * progress)) - 1)


def test_losses_over_nothing_are_zero():
    none, labels = torch.zeros(0, 5), torch.zeros(0, dtype=int)
    assert longitudinal(none, none, torch.zeros(0), 12.0) == 0
    assert regress_to(none, none) == 0
    assert diagnosis_loss(none, labels, torch.ones(5)) == 0
