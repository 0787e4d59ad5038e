"""The model behind `check`, for default pretraining on many GPUs. Nothing here is a measurement."""

from collections.abc import Iterator

from benchmarks.case import Case
from cingulum.learning.cost import backbone_cost
from cingulum.learning.settings import NetworkSettings
from cingulum.workflows.estimates.step import Speed, Step

_ASSUMED_FLOPS = 100e12
_ANCHORS, _OTHERS = 1.6, 1.2  # views of a person, if 60% have PET and 75% a follow-up


def cases() -> Iterator[Case]:
    cost, views = backbone_cost(NetworkSettings(), (128, 128, 128)), 2 * _ANCHORS + _OTHERS
    passes = 1 + 2 * (_ANCHORS + _OTHERS) / views
    speed = Speed("GPU", passes * cost.flops / _ASSUMED_FLOPS)
    for gpus, batch in ((1, 64), (8, 64), (32, 64), (32, 512), (256, 512), (256, 4096)):
        step = Step(batch * views, gradient_bytes=4 * 2 * cost.weights, fetched_bytes=0)
        seconds, limit = step.seconds(speed, gpus, gpus)
        busy = step.views * speed.view_seconds / gpus / seconds
        note = f"an estimate at an assumed speed; {busy:.0%} computing; mostly {limit}"
        yield Case(f"a step of {batch} people on {gpus} GPUs", seconds, None, None, None, "s", note)
