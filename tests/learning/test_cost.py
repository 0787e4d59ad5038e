import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from cingulum.learning.cost import backbone_cost
from cingulum.learning.networks.backbones import Backbone
from cingulum.learning.settings import NetworkSettings


@pytest.mark.parametrize(
    "network",
    [
        {},
        {"backbone": "resnet18", "stages": 3, "stem_pool": False},
        {"backbone": "resnet10", "width": 16, "stem": 5, "stages": 2},
        {"backbone": "resnet50-2d"},
        {"backbone": "swin", "stages": 3},
    ],
    ids=str,
)
def test_the_arithmetic_agrees_with_torchs_count(network):
    settings, view = NetworkSettings(**network), (128, 128, 128)
    backbone = Backbone(settings, 0).to("meta")
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        backbone(torch.empty(1, *view))
    counted = counter.get_flop_counts()["Global"]
    layers = sum(flops for operation, flops in counted.items() if "bmm" not in str(operation))
    cost = backbone_cost(settings, view)
    assert cost.flops == layers
    assert cost.weights == pytest.approx(sum(p.numel() for p in backbone.parameters()), rel=0.02)
