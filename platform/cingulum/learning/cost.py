"""The size of a backbone by arithmetic, so that a job can be costed without loading torch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cingulum.learning.settings import NetworkSettings

RESNET_DEPTHS = {"resnet10": (1, 1, 1, 1), "resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
SWIN_DEPTHS = (2, 2, 6, 2)
SWIN_SIDE = 4  # of a patch in voxels, and of a window in patches
SLICES = 16  # axial slices that a 2D backbone averages over

_Layer = tuple[int, int, int]  # places, inputs of one output, outputs


@dataclass(frozen=True)
class Cost:
    weights: int
    flops: int  # of one view's forward pass; the backward pass takes twice as many
    activations: int  # numbers that its layers put out for one view


def backbone_cost(network: NetworkSettings, view: Sequence[int]) -> Cost:
    """Count the convolutions and linear layers, for a view of this shape."""
    planar = network.backbone.endswith("-2d")
    count = _swin if network.backbone == "swin" else _resnet
    layers, copies = list(count(network, view[:2] if planar else view)), SLICES if planar else 1
    return Cost(
        sum(inputs * outputs for _, inputs, outputs in layers),
        sum(2 * copies * math.prod(layer) for layer in layers),
        sum(copies * places * outputs for places, _, outputs in layers),
    )


def _resnet(network: NetworkSettings, view: Sequence[int]) -> Iterator[_Layer]:
    name, kernel = network.backbone.removesuffix("-2d"), 3 ** len(view)
    halvings, channels = 1 + network.stem_pool, network.width
    yield _places(view, 2), network.stem ** len(view), channels
    for stage, depth in enumerate(RESNET_DEPTHS[name][: network.stages]):
        width, places = network.width * 2**stage, _places(view, 2 ** (halvings + stage))
        outputs = 4 * width if name == "resnet50" else width
        for block in range(depth):
            halves = bool(stage) and not block
            if name == "resnet50":
                yield _places(view, 2 ** (halvings + stage - halves)), channels, width
                yield from ((places, kernel * width, width), (places, width, outputs))
            else:
                yield from ((places, kernel * channels, width), (places, kernel * width, width))
            if halves or channels != outputs:
                yield places, channels, outputs
            channels = outputs


def _swin(network: NetworkSettings, view: Sequence[int]) -> Iterator[_Layer]:
    yield _places(view, SWIN_SIDE), SWIN_SIDE**3, network.width
    for stage, depth in enumerate(SWIN_DEPTHS[: network.stages]):
        width, places = network.width * 2**stage, _places(view, SWIN_SIDE * 2**stage)
        if stage:
            yield places, 4 * width, width
        for inputs, outputs in [(1, 3), (1, 1), (1, 4), (4, 1)] * depth:
            yield places, inputs * width, outputs * width


def _places(view: Sequence[int], stride: int) -> int:
    return math.prod(math.ceil(side / stride) for side in view)
