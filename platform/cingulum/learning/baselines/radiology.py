"""Radiology'23 (Lew et al.), reimplemented: a small CNN on MRI, joined with clinical columns."""

import itertools
import math

from torch import nn

from cingulum.learning.baselines.layers import OneScan, Parts, Shape, convolution, halved, max_pool

_CHANNELS = (8, 16, 32, 64, 128)
_DROPOUT = 0.5
_IMAGE_FEATURES = 100
_COMBINED = 25


def parts(shape: Shape, narrow: bool) -> Parts:
    channels, hidden = (_CHANNELS[:3], 64) if narrow else (_CHANNELS, 1300)
    stages = [
        nn.Sequential(convolution(inputs, outputs, nn.ReLU()), max_pool())
        for inputs, outputs in itertools.pairwise((1, *channels))
    ]
    features = channels[-1] * math.prod(halved(shape, len(channels)))
    trunk = nn.Sequential(
        *(OneScan("mri"), nn.Dropout(_DROPOUT)),
        *(nn.Linear(features, hidden), nn.ReLU()),
        *(nn.Linear(hidden, _IMAGE_FEATURES), nn.ReLU()),
    )
    return Parts({"mri": nn.Sequential(*stages, nn.Flatten())}, features, trunk, _IMAGE_FEATURES)


def head(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _COMBINED), nn.ReLU(), nn.Linear(_COMBINED, outputs))
