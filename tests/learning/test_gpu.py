"""Training on a GPU gives what it gives on the CPU."""

import numpy as np
import pytest
import torch

from cingulum.learning.hardware import exact_float32
from cingulum.learning.loop import Stopped, train
from cingulum.learning.ranks import Ranks
from cingulum.store.checkpoints import Checkpoints
from cingulum.store.workspace import Workspace
from support import learning as tiny

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
STAGES = [tiny.pretraining, tiny.finetuning]


def first_steps(make, gpu, backbone="resnet10", **how):
    visits = tiny.study()
    objective = make(visits, network=tiny.architecture(backbone=backbone, width=16))
    with exact_float32():
        return tiny.gradients_at(objective, tiny.feed_of(visits, Ranks.current(gpu)), [0, 1], **how)


def flat(step):
    return np.concatenate([gradient.ravel() for gradient in step.gradients.values()])


@pytest.mark.parametrize("make", STAGES)
@pytest.mark.parametrize(
    "how", [{"micro_batch": None}, {"micro_batch": 2, "activation_checkpointing": True}], ids=str
)
def test_float32_loss_and_gradients_are_the_cpus(make, how):
    for ours, cpu in zip(first_steps(make, True, **how), first_steps(make, False), strict=True):
        assert ours.terms == pytest.approx(cpu.terms, rel=1e-3, abs=1e-4)
        assert np.linalg.norm(flat(ours) - flat(cpu)) < 1e-2 * np.linalg.norm(flat(cpu))


@pytest.mark.parametrize("backbone", ["resnet10", "swin"])
@pytest.mark.parametrize(
    "how",
    [
        {"compile": False},
        {"compile": True, "micro_batch": None},
        {"compile": True, "micro_batch": 3, "activation_checkpointing": True},
    ],
    ids=str,
)
def test_bfloat16_gradients_are_close_to_the_cpus_float32(backbone, how):
    rounded = first_steps(tiny.finetuning, True, backbone, precision="bfloat16", **how)
    for ours, cpu in zip(rounded, first_steps(tiny.finetuning, False, backbone), strict=True):
        a, b = flat(ours), flat(cpu)
        assert ours.terms["loss"] == pytest.approx(cpu.terms["loss"], rel=0.03)
        assert a @ b > 0.95 * np.linalg.norm(a) * np.linalg.norm(b)
        assert np.linalg.norm(a) == pytest.approx(np.linalg.norm(b), rel=0.15)


@pytest.mark.parametrize("make", STAGES)
def test_a_stage_that_began_on_a_gpu_ends_on_the_cpu(make, tmp_path):
    visits = tiny.study()

    def run(folder, gpu, observe=lambda state: None):
        feed, checkpoints = tiny.feed_of(visits, Ranks.current(gpu)), Checkpoints(folder)
        with exact_float32():
            return train(make(visits), feed, checkpoints, tiny.execution(), observe)

    moved, undisturbed = (Workspace(str(tmp_path / name)) for name in "ab")
    with pytest.raises(Stopped):
        run(moved, True, lambda state: state.step == 3)
    losses = ([r["loss"] for r in run(f, False).history] for f in (moved, undisturbed))
    assert next(losses) == pytest.approx(next(losses), rel=0.02)
