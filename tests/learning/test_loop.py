import math
from functools import partial

import pytest
import torch
from safetensors.torch import load

from cingulum.learning.loop import learning_rate, train
from cingulum.learning.settings import Schedule
from cingulum.records.errors import StorageError, TrainingError
from cingulum.store.checkpoints import Checkpoints
from cingulum.store.workspace import Workspace
from support import learning as tiny
from support.learning_ranks import flatten

VISITS = tiny.study()
STAGES = {
    "pretraining": partial(tiny.pretraining, VISITS, tiny.TASKS),
    "fine-tuning": partial(tiny.finetuning, VISITS),
    "DSBN": partial(tiny.pretraining, VISITS, network=tiny.architecture(norm="dsbn"), batch=4),
}


def run(objective, folder, observe=lambda state: None, read=tiny.stored):
    feed, checkpoints = tiny.feed_of(VISITS, read=read), Checkpoints(Workspace.open(folder))
    return train(objective, feed, checkpoints, tiny.execution(micro_batch=None), observe)


def last_checkpoint(folder):
    tensors = load(Checkpoints(Workspace.open(folder)).latest())
    del tensors["numbers"]  # They hold timings.
    return tensors


def untimed(state):
    timings = ("volumes_per_second", "data_wait")
    return [{k: v for k, v in record.items() if k not in timings} for record in state.history]


@pytest.mark.parametrize("stage", STAGES)
def test_an_interrupted_run_ends_bit_identical_even_past_a_damaged_checkpoint(tmp_path, stage):
    def interrupt_at(step, state):
        steps.append(state.step)
        if state.step == step:
            raise KeyboardInterrupt

    calm, steps = run(STAGES[stage](), tmp_path / "calm"), []
    for step in (2, 4):
        with pytest.raises(KeyboardInterrupt):
            run(STAGES[stage](), tmp_path / "rough", partial(interrupt_at, step))
    newest = max((tmp_path / "rough/checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-100])
    rough = run(STAGES[stage](), tmp_path / "rough", partial(interrupt_at, None))

    assert steps == [1, 2, 3, 4, 4, 5, 6]
    assert untimed(rough) == untimed(calm) and rough.best_step == calm.best_step
    same = partial(torch.testing.assert_close, rtol=0, atol=0)
    same(rough.objective.state_dict(), calm.objective.state_dict())
    same(last_checkpoint(tmp_path / "rough"), last_checkpoint(tmp_path / "calm"))


@pytest.mark.parametrize("stage", ["pretraining", "fine-tuning"])
def test_a_non_finite_loss_stops_the_run_and_the_last_good_checkpoint_stays(tmp_path, stage):
    def explode(module, inputs, output):
        return output * math.inf

    def observe(state):
        if state.step == 3:
            objective.encoders_for(0).backbones["mri"].register_forward_hook(explode)

    objective = STAGES[stage]()
    with pytest.raises(TrainingError, match=r"step 4: not finite: .*loss.*checkpoint is kept"):
        run(objective, tmp_path, observe)
    assert max((tmp_path / "checkpoints").iterdir()).name == "000000-000000003.ckpt"
    assert all(tensor.isfinite().all() for tensor in last_checkpoint(tmp_path).values())


def test_a_finished_stage_repeats_no_step_however_seldom_checkpoints_are_due(tmp_path):
    steps, seldom = [], tiny.execution(checkpoint_seconds=1e6)
    for _ in range(2):
        stage = STAGES["fine-tuning"](), tiny.feed_of(VISITS), Checkpoints(Workspace.open(tmp_path))
        train(*stage, seldom, lambda state: steps.append(state.step))
    assert steps == [1, 2, 3, 4, 5, 6]


def test_a_non_finite_gradient_under_a_finite_loss_stops_the_run(tmp_path):
    objective = STAGES["fine-tuning"]()
    objective.network.gate.register_hook(lambda gradient: gradient * math.nan)
    with pytest.raises(TrainingError, match=r"step 1: not finite: gradient_norm\."):
        run(objective, tmp_path)


@pytest.mark.parametrize("centre", [True, False])
def test_collapse_stops_the_run_and_the_last_good_checkpoint_stays(tmp_path, centre):
    network = tiny.architecture(centre=centre)
    objective = tiny.pretraining(VISITS, network=network, learning_rate=1e-12)
    with pytest.raises(TrainingError, match=r"MRI embeddings have collapsed.*checkpoint is kept"):
        run(objective, tmp_path, lambda s: flatten(objective.network) if s.step == 3 else None)
    assert max((tmp_path / "checkpoints").iterdir()).name == "000000-000000003.ckpt"
    assert run(tiny.pretraining(VISITS, network=network), tmp_path).step == 6


@pytest.mark.parametrize(
    ("scores", "best", "last"),
    [
        ([0.5, 0.8, 0.6, 0.7, 0.9, 0.9], 2, 4),
        ([0.5, 0.4, 0.6, 0.5, 0.7, 0.6], 5, 6),
        ([0.5, 0.5, 0.5, 0.9, 0.9, 0.9], 3, 3),
        ([None] * 6, 6, 6),
    ],
)
def test_the_best_network_is_kept_and_patience_ends_the_run(tmp_path, scores, best, last):
    objective = tiny.finetuning(VISITS, batch=2, validate_every=1, patience=2)
    measures, heads = iter({"score": score} if score else {} for score in scores), {}
    objective.validate = lambda features: next(measures)
    weight = objective.network.heads[2][0].weight
    state = run(objective, tmp_path, lambda s: heads.update({s.step: weight.detach().clone()}))
    assert (state.best_step, state.step) == (best, last)
    assert [step for step, its in heads.items() if torch.equal(its, weight)] == [best]


def test_validation_people_reach_no_weight(tmp_path):
    def other_scans(name):
        return tiny.stored(name + "!" * (int(name.split("/")[1]) >= 12))

    for folder, read in (("a", tiny.stored), ("b", other_scans)):
        run(STAGES["pretraining"](steps=3), tmp_path / folder, read=read)
    first, second = last_checkpoint(tmp_path / "a"), last_checkpoint(tmp_path / "b")
    assert all(torch.equal(first[n], second[n]) for n in first if not n.startswith("best/"))


def test_a_damaged_volume_stops_the_run_and_is_named(tmp_path):
    with pytest.raises(StorageError, match=r"pet/\d+/\d is damaged"):
        run(
            STAGES["fine-tuning"](),
            tmp_path,
            read=lambda n: tiny.stored(n)[: -1 if "pet" in n else None],
        )


def test_the_learning_rate_warms_up_and_follows_a_cosine():
    schedule = Schedule(steps=100, learning_rate=0.01, validate_every=1, warmup=0.1)
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=0.01)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 100)
    for step in range(100):
        expected = cosine.get_last_lr()[0] * min((step + 1) / 10, 1)
        assert learning_rate(step, schedule) == pytest.approx(expected)
        optimiser.step()
        cosine.step()
