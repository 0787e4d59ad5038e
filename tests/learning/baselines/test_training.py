from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from cingulum.learning.loop import Stopped, train
from cingulum.learning.passes import exact_features
from cingulum.learning.views import Views, scans_present
from cingulum.store.checkpoints import Checkpoints
from cingulum.store.workspace import Workspace
from support import baselines as planted
from support import learning as tiny

VISITS = planted.planted_visits()
SUPERVISED = ["isbi23", "diamond", "smoco", "radiology23"]
OBJECTIVES = [
    *((name, planted.supervised) for name in SUPERVISED if name != "smoco"),
    *((name, planted.contrastive) for name in ("anatcl", "smoco")),
]
same = partial(torch.testing.assert_close, rtol=0, atol=0)


def run(name, objective, folder, observe=lambda state: None, read=planted.stored, **how):
    feed, checkpoints = planted.feed_for(name, VISITS, read), Checkpoints(Workspace.open(folder))
    return train(
        objective, feed, checkpoints, tiny.execution(checkpoint_seconds=1e6, **how), observe
    )


@pytest.mark.parametrize("name", SUPERVISED)
def test_each_network_learns_a_planted_signal(name, tmp_path):
    objective = planted.supervised(name, VISITS, steps=40, batch=8, validate_every=40)
    last = run(name, objective, tmp_path).history[-1]
    assert last["score/diagnosis"] > 0.9 and last["score/conversion"] > 0.7


@pytest.mark.parametrize("name", ["anatcl", "smoco"])
def test_pretraining_draws_unseen_people_together_by_what_guides_it(name, tmp_path):
    def separation():
        """How much closer the embeddings are within the two groups than between them."""
        seen = exact_features(objective.network, planted.feed_for(name, VISITS), held)
        z = F.normalize(objective.eval().projector(seen.features.sum(dim=1))).detach().numpy()
        ill = visits["severity"].to_numpy()[seen.rows] > 0
        return (z @ z.T)[ill[:, None] == ill].mean() - (z @ z.T)[ill[:, None] != ill].mean()

    visits = VISITS.assign(age=70 + 10 * VISITS["severity"], event=1.0)
    objective = planted.contrastive(name, visits, steps=30, batch=8, validate_every=30)
    held = objective.validation[objective.validation.row >= planted.TRAIN]
    before = separation()
    run(name, objective, tmp_path)
    assert separation() > max(5 * before, 0.05)


@pytest.mark.parametrize(("name", "make"), OBJECTIVES)
def test_resuming_is_exact_with_dropout_statistics_queues_and_regbn(name, make, tmp_path):
    fresh = partial(make, name, VISITS, steps=4, batch=4, validate_every=4)
    calm = run(name, fresh(), tmp_path / "calm")
    with pytest.raises(Stopped):
        run(name, fresh(), tmp_path / "rough", lambda state: state.step == 2)
    resumed, steps = fresh(), []
    torch.manual_seed(1)
    rough = run(name, resumed, tmp_path / "rough", lambda state: steps.append(state.step))
    assert steps == [3, 4]
    same(rough.objective.state_dict(), calm.objective.state_dict())


@pytest.mark.parametrize(("name", "make"), OBJECTIVES)
def test_the_micro_batch_changes_no_gradient_and_no_statistic(name, make):
    def one_step(micro_batch):
        objective = make(name, VISITS, batch=6)
        feed = planted.feed_for(name, VISITS)
        (step,) = tiny.gradients_at(objective, feed, [0], micro_batch=micro_batch)
        norms = [m for m in objective.network.modules() if isinstance(m, nn.BatchNorm3d)]
        assert all(norm.num_batches_tracked == 1 for norm in norms)
        return step.gradients

    torch.testing.assert_close(one_step(2), one_step(64), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["anatcl", "smoco"])
def test_nothing_about_validation_people_reaches_pretraining(name, tmp_path):
    def other_scans(scan):
        return (tiny if int(scan.split("/")[1]) >= planted.TRAIN else planted).stored(scan)

    changed, held = VISITS.copy(), VISITS["split"] == "validation"
    changed.loc[held, ["age", "months_to_event"]] = (
        100 - VISITS.loc[held, ["age", "months_to_event"]]
    )
    weights = []
    for visits, read in ((VISITS, planted.stored), (changed, other_scans)):
        objective = planted.contrastive(name, visits, read, steps=3, batch=8, validate_every=3)
        run(name, objective, tmp_path / str(len(weights)), read=read)
        weights.append(objective.state_dict())
    same(*weights)


def test_a_paired_method_plans_whole_visits_whose_scans_move_alike():
    views = planted.supervised("isbi23", VISITS, batch=12).plan(0)
    mri, pet = views[views.modality == 0], views[views.modality == 1]
    assert len(mri) == 12 and (mri.row == pet.row).all() and (mri.row < planted.TRAIN).all()
    assert (mri.draws == pet.draws).all() and len(np.unique(mri.draws[:, 0])) == 12


def test_diamond_centres_each_scan_of_a_pair_by_its_own_mean():
    encoders, seen = planted.network_of("diamond", VISITS).encoders, {}
    views = Views.of(np.array([1]), scans_present(VISITS))
    encoders.backbones["pet"].register_forward_pre_hook(
        lambda _, given: seen.update(pair=given[0][0])
    )
    exact_features(encoders, planted.feed_for("diamond", VISITS), views)
    for found, modality in zip(seen["pair"], ("pet", "mri"), strict=True):
        scan = torch.from_numpy(planted.volume(f"{modality}/1"))
        same(found, (scan - encoders.mean_volume(modality)) * (scan != 0))
