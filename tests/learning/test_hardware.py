"""Memory by arithmetic: tensors are counted on the CPU, and no GPU is measured."""

import weakref
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from cingulum.learning.hardware import activation_bytes, memory_budget, views_in_a_pass
from cingulum.learning.networks.backbones import Backbone
from cingulum.learning.passes import Passes
from support import learning as tiny

RESNET_50 = tiny.architecture(backbone="resnet50", width=64, stages=4, stem=7).network
GPU_BYTES = 24 * 10**9


def on_the_meta_device(side, checkpointing=False):
    """Return the bytes that ResNet-50 keeps of a float32 cube, and those of its weights."""
    kept = {}

    def note(tensor):
        if not isinstance(tensor, nn.Parameter):
            storage = tensor.untyped_storage()
            kept[id(storage)] = storage
        return tensor

    with torch.device("meta"), torch.autograd.graph.saved_tensors_hooks(note, lambda t: t):
        network = Backbone(RESNET_50, 0)
        network.checkpointing = checkpointing
        network(torch.empty(1, side, side, side))
    return sum(s.nbytes() for s in kept.values()), sum(p.nbytes for p in network.parameters())


@pytest.mark.parametrize("rounded", [False, True])
def test_activation_bytes_counts_what_is_kept_once_and_no_weight(rounded):
    network = nn.Sequential(nn.Conv3d(4, 16, 1), nn.ReLU(), nn.Conv3d(16, 64, 1))
    with torch.autocast("cpu", torch.bfloat16, enabled=rounded):
        found = activation_bytes(lambda: network(torch.randn(1, 4, 5, 5, 5)))
    assert found == (4 + 16) * 5**3 * (2 if rounded else 4)


def test_the_meta_device_counts_as_a_real_pass_does():
    network = Backbone(RESNET_50, 0)
    real = activation_bytes(lambda: network(torch.randn(1, 32, 32, 32)))
    assert on_the_meta_device(32)[0] == pytest.approx(real, rel=0.02)


def test_the_automatic_micro_batch_of_resnet_50_fits_24_gb(monkeypatch):
    card = SimpleNamespace(total_memory=GPU_BYTES)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    (plain, one_encoder), (saving, _) = (on_the_meta_device(128, on) for on in (False, True))
    weights, whole_scan, chosen = 2 * one_encoder, 160 * 192 * 160, []
    for kept in (plain, saving):
        chosen.append(
            views_in_a_pass(memory_budget(weights, torch.device("cuda")), kept, whole_scan)
        )
        # Besides: three copies of the scan, the grid, and four of the stem's maps in passing.
        per_view = kept + 4 * (3 * whole_scan + 3 * 128**3 + 4 * 64 * 64**3)
        assert 6 * weights + chosen[-1] * per_view < 0.85 * GPU_BYTES
    assert 8 <= chosen[0] < chosen[1] and saving < plain / 2


def test_a_view_too_large_for_the_budget_is_still_tried():
    assert views_in_a_pass(10**9, 10**12, 10**6) == 1


def most_bytes_held(make, batch, **how):
    """Return the most that the encoders' graphs hold at once during a step."""

    class Held:
        def __init__(self, tensor):
            self.tensor = tensor.detach()
            if tensor.ndim == 5 and not isinstance(tensor, nn.Parameter):
                changes.append(tensor.nbytes)
                weakref.finalize(self, changes.append, -tensor.nbytes)

    visits, changes = tiny.study(train=24, rich={1}), []
    objective, feed = make(visits, batch=batch), tiny.feed_of(visits)
    [batch] = feed.stream([objective.plan(0)])
    with torch.autograd.graph.saved_tensors_hooks(Held, lambda held: held.tensor):
        Passes(objective, feed, tiny.execution(**how)).gradients(batch, 0)
    return torch.tensor(changes).cumsum(0).max().item()


@pytest.mark.parametrize("make", [tiny.pretraining, tiny.finetuning])
def test_kept_activations_follow_the_micro_batch_and_not_the_batch(make):
    two = most_bytes_held(make, 6, micro_batch=2)
    assert most_bytes_held(make, 24, micro_batch=2) == two
    assert most_bytes_held(make, 24, micro_batch=6) == 3 * two
    assert most_bytes_held(make, 6, micro_batch=2, activation_checkpointing=True) < two / 2
