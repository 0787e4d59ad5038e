from typing import get_args

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from cingulum.learning.networks.backbones import Backbone
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.networks.norms import DomainBatchNorm
from cingulum.learning.settings import NetworkSettings
from support import learning as tiny

NAMES = get_args(NetworkSettings.model_fields["backbone"].annotation)
KINDS = [(name, "group") for name in NAMES] + [("resnet10", "dsbn"), ("resnet10-2d", "dsbn")]
AT_1_MM, AT_4_MM = (160, 192, 160), (40, 48, 40)


def backbone(name, norm="group"):
    torch.manual_seed(0)
    return Backbone(tiny.architecture(backbone=name, norm=norm, stages=4).network, scanners=2)


@pytest.mark.parametrize("name", NAMES)
def test_a_group_norm_model_has_no_batch_statistics(name):
    network = backbone(name)
    assert not [m for m in network.modules() if "BatchNorm" in type(m).__name__]
    volumes = torch.randn(2, *AT_4_MM)
    with torch.no_grad():
        together, alone = network.train()(volumes), network.eval()(volumes[:1])
    torch.testing.assert_close(together[:1], alone, atol=1e-3, rtol=0)
    assert not torch.allclose(together[0], together[1], atol=1e-2)


@pytest.mark.parametrize(("name", "norm"), KINDS)
def test_every_backbone_runs_at_1_mm(name, norm):
    network = backbone(name, norm).eval()
    with torch.no_grad():
        features = network(torch.randn(1, *AT_1_MM), [-1])
    assert features.shape == (1, network.features) and features.isfinite().all()


def bfloat16_agreement(network):
    """Return the cosine of the two precisions' gradients at 4 mm, for each kernel or matrix."""
    volumes, direction, gradients = torch.randn(2, *AT_4_MM), torch.randn(2, network.features), []
    weights = [
        m.weight for m in network.modules() if isinstance(m, nn.Conv2d | nn.Conv3d | nn.Linear)
    ]
    for rounded in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=rounded):
            features = network(volumes, [0, 0])
        assert features.dtype == torch.float32
        gradients.append(torch.autograd.grad((features * direction).sum(), weights))
    pairs = [(a.flatten(), b.flatten()) for a, b in zip(*gradients, strict=True) if a.any()]
    assert all(0.5 < b.norm() / a.norm() < 2 for a, b in pairs)
    return torch.stack([F.cosine_similarity(a, b, dim=0) for a, b in pairs])


@pytest.mark.parametrize(("name", "norm"), KINDS)
def test_bfloat16_gradients_are_close_to_float32s(name, norm):
    network = backbone(name, norm)
    cosines = bfloat16_agreement(network)
    assert cosines.min() > 0.85 and cosines.median() > 0.95


@pytest.mark.parametrize(("side", "stride"), [((2, 2, 2), 1), ((2, 3, 3), 1), ((1, 1, 1), 2)])
def test_convolutions_of_tiny_maps_keep_exact_gradients_under_bfloat16(side, stride):
    layers = [m for m in backbone("resnet10").modules() if isinstance(m, nn.Conv3d)]
    layer = [m for m in layers if m.kernel_size[0] == 3 and m.stride[0] == stride][-1]
    maps, gradients = torch.randn(4, layer.in_channels, *side), []
    for rounded in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=rounded):
            gradients.append(torch.autograd.grad(layer(maps).square().sum(), layer.weight))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("name", ["resnet10", "resnet50", "swin"])
def test_a_backbone_sees_the_level_of_its_input(name):
    """SUVR twice as far from the mean is another scan, which a norm must not hide."""
    network, (one, other) = backbone(name), 0.25 * torch.randn(2, 1, 24, 24, 24)
    between_scans = (network(one) - network(other)).norm()
    assert (network(2 * one) - network(one)).norm() > 0.2 * between_scans


def test_dsbn_is_one_batch_norm_for_each_scanner():
    norm, references = DomainBatchNorm(3, 2), [nn.BatchNorm3d(3), nn.BatchNorm3d(3)]
    norm.domains, maps = [0, 1, 0, 1, 1], 2 + 3 * torch.randn(5, 3, 2, 2, 2)
    for learning in (True, True, False):
        found = norm.train(learning)(maps)
        for reference, rows in zip(references, ([0, 2], [1, 3, 4]), strict=True):
            torch.testing.assert_close(found[rows], reference.train(learning)(maps[rows]))


def test_dsbn_treats_an_unseen_scanner_as_the_mixture_of_the_known_ones():
    norm = DomainBatchNorm(1, 2).eval()
    norm.mean[:, 0], norm.variance[:, 0] = torch.tensor([-2.0, 4.0]), torch.tensor([6.0, 8.0])
    norm.domains = [-1]
    # The mixture has mean 1, and variance 7 + 3².
    assert norm(torch.full((1, 1, 1, 1, 1), 9.0)).item() == pytest.approx(2, abs=1e-4)


def test_encoders_find_a_scanner_by_name():
    encoders, volume = Encoders(tiny.architecture(norm="dsbn")), torch.randn(1, *tiny.SHAPE)
    encoders("mri", 5 * torch.randn(4, *tiny.SHAPE), ["x"] * 4)
    x, y, unseen, another = (encoders.eval()("mri", volume, [name]) for name in "xyzw")
    assert torch.equal(unseen, another)
    assert not any(torch.allclose(*pair) for pair in ((x, y), (x, unseen), (y, unseen)))
