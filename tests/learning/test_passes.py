"""Loss and gradients do not depend on workers, micro-batches or activation checkpointing."""

from functools import cache, partial

import numpy as np
import pytest
import torch

from cingulum.learning.augment import augment
from cingulum.learning.passes import exact_features
from cingulum.learning.views import PET, Part, Views, scans_present
from cingulum.records.visits import MODALITIES
from support import learning as tiny
from support.learning_ranks import CASES, STEPS, gradients, run_group, whole_run

alone = cache(gradients)


@pytest.fixture(scope="module", params=[2, 3], ids="{} ranks".format)
def group(request, tmp_path_factory):
    return run_group(request.param, tmp_path_factory.mktemp("ranks"))


@pytest.fixture(scope="module")
def run_alone(tmp_path_factory):
    return whole_run(tmp_path_factory.mktemp("alone"))


def assert_same(found, expected):
    for step, reference in zip(found, expected, strict=True):
        assert step.terms == pytest.approx(reference.terms, rel=1e-4, abs=1e-6)
        whole = np.linalg.norm([np.linalg.norm(g) for g in reference.gradients.values()])
        assert whole > 0
        for name, gradient in reference.gradients.items():
            error = np.linalg.norm(step.gradients[name] - gradient)
            assert error <= 2e-4 * np.linalg.norm(gradient) + 2e-6 * whole, name


@pytest.mark.parametrize("case", ["pretraining", "fine-tuning"])
def test_cached_gradients_are_those_of_plain_backpropagation(case):
    visits = tiny.study()
    objective, step = CASES[case][0](visits), STEPS[0]
    views, features = objective.plan(step), []
    for n in range(len(views)):
        modality = MODALITIES[views.modality[n]]
        scan = torch.tensor(tiny.volume(visits[f"{modality}_volume"][views.row[n]])).float()
        settings = objective.augmentation[modality]
        change = partial(augment, draws=views.draws[[n]], settings=settings, voxel_mm=tiny.VOXEL_MM)
        encoders = objective.encoders_for(Part(views.part[n]))
        features.append(encoders(modality, scan[None], (), change))
    terms = objective.loss(torch.cat(features), views, step)
    terms["loss"].backward()
    plain = {name: p.grad.numpy() for name, p in objective.named_parameters() if p.requires_grad}
    assert_same(alone(case)[:1], [tiny.Step({k: v.item() for k, v in terms.items()}, plain)])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "how", [{"micro_batch": 1}, {"micro_batch": 3, "activation_checkpointing": True}], ids=str
)
def test_micro_batches_and_checkpointing_change_nothing(case, how):
    assert_same(gradients(case, **how), alone(case))


@pytest.mark.parametrize("case", CASES)
def test_ranks_give_the_gradients_of_one_process(group, case):
    assert_same(group[0][case], alone(case))
    for rank in group[1:]:
        np.testing.assert_equal([vars(s) for s in rank[case]], [vars(s) for s in group[0][case]])


@pytest.mark.parametrize("world", [2, 3])
def test_the_cases_leave_a_rank_without_pet_follow_up_or_event(world):
    def shares(case):
        make, rich = CASES[case]
        visits = tiny.study(rich=rich)
        objective = make(visits)
        plans = [objective.plan(step) for step in STEPS]
        return visits, [plan[plan.share(rank, world)] for plan in plans for rank in range(world)]

    _, held = shares("pretraining, one rich person")
    assert {(share.modality == PET).any() for share in held} == {True, False}
    assert not any((s.part == Part.OTHER).any() for s in shares("pretraining, two bare people")[1])
    if world == 3:
        assert {(share.part == Part.OTHER).any() for share in held} == {True, False}
        assert min(map(len, shares("pretraining, two bare people")[1])) == 0
    visits, held = shares("fine-tuning, one rich person")
    assert {(share.modality == PET).any() for share in held} == {True, False}
    events = {(visits["event"][share.row] == 1).any() for share in held}
    assert events == {True, False} or world == 2
    visits, held = shares("fine-tuning, two people")
    assert not all((visits["event"][share.row] == 1).any() for share in held)


def test_ranks_train_and_resume_as_one_process(group, run_alone):
    history, weights = group[0]["whole run"]
    for record, expected in zip(history, run_alone[0], strict=True):
        for name in expected.keys() - {"volumes_per_second", "data_wait"}:
            assert record[name] == pytest.approx(expected[name], rel=2e-3, abs=1e-4), name
    name = "network.encoders.pet_mean"
    np.testing.assert_allclose(weights[name], run_alone[1][name], atol=1e-6)
    for rank in group[1:]:
        np.testing.assert_equal(rank["whole run"][1], weights)


def test_a_collapse_stops_every_rank(group):
    assert all("collapsed" in rank["collapse"] for rank in group)


def test_a_scans_features_do_not_depend_on_its_company():
    visits = tiny.study()
    encoders, feed = tiny.pretraining(visits).network, tiny.feed_of(visits)
    many, few = (
        exact_features(encoders, feed, Views.of(np.array(rows), scans_present(visits)))
        for rows in (range(20), [3, 17])
    )
    assert torch.equal(many.at(few.rows).features, few.features)
    assert np.array_equal(many.present, scans_present(visits)[:20])
