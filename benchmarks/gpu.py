"""Pretraining at 128³ on one GPU, against MONAI and PyTorch. It needs no Ray and no real scans."""

import gc
import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import _peer as peer
from benchmarks._scans import SHAPE, Scans, harmonised_scans
from benchmarks.case import Case
from cingulum.distributed.streaming import stream_volumes
from cingulum.learning.feed import Feed
from cingulum.learning.loop import Stopped, train
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.pretraining import Pretraining
from cingulum.learning.ranks import Ranks
from cingulum.learning.settings import Architecture, Execution, NetworkSettings, PretrainSettings
from cingulum.learning.state import State
from cingulum.learning.views import Part
from cingulum.records.visits import MODALITIES
from cingulum.store.cache import VolumeReader
from cingulum.store.checkpoints import Checkpoints
from cingulum.store.workspace import Workspace

_BATCH = 16  # people: the peer holds every view's graph at once, which fills 80 GB beyond this
_OUR_STEPS = {16: (20, 40), 64: (8, 16)}  # by batch: to warm up, and to time
_OURS = {"default": (16, False), "compiled": (16, True), "compiled at 64 people": (64, True)}
_PEER_STEPS = (3, 8)
_UNIT = "subjects/s"
_TARGETS = {"stock": 4.0, "tuned": 2.0, "tuned, without loading": None}


@dataclass(frozen=True)
class _Timing:
    rate: float  # subjects per second
    wait: float  # share of the time
    flops: float  # per second
    first_step: float  # seconds
    memory: float  # the most bytes


def cases() -> Iterator[Case]:
    if not torch.cuda.is_available():
        for backbone in ("resnet50", "swin"):
            for name, target in _TARGETS.items():
                yield Case(_name(backbone, name), None, None, None, target, _UNIT, "No GPU.")
        return
    with tempfile.TemporaryDirectory() as folder:
        scans = harmonised_scans(Path(folder))
        for backbone in ("resnet50", "swin"):
            yield from _compare(scans, backbone)


def _compare(scans: Scans, backbone: str) -> Iterator[Case]:
    ours, peak = {name: _ours(scans, backbone, *how) for name, how in _OURS.items()}, _peak_flops()
    for name, target in _TARGETS.items():
        theirs = _peer(scans, backbone, name)
        for way in ("default", "compiled"):
            rate, note = ours[way].rate, f"{torch.cuda.get_device_name()}, {_BATCH} people a step"
            title = _name(backbone, f"{way}, against {name}")
            yield Case(title, rate, theirs, rate / theirs, target, _UNIT, note)
    for way, timing in ours.items():
        note = (
            f"{timing.rate:.0f} {_UNIT}; {timing.flops / 1e12:.0f} TFLOP/s, "
            f"{timing.flops / peak:.0%} of a matrix product's {peak / 1e12:.0f}; "
            f"{timing.memory / 1e9:.0f} GB; first step {timing.first_step:.0f} s"
        )
        name = _name(backbone, f"{way}, data wait")
        yield Case(name, timing.wait, None, None, 0.05, "share of the time", note)


def _name(backbone: str, what: str) -> str:
    return f"GPU pretraining, {backbone}: {what}"


def _objective(scans: Scans, backbone: str, batch: int) -> Pretraining:
    gc.collect()
    torch.cuda.empty_cache()
    network = NetworkSettings(backbone=backbone)
    encoders = Encoders(Architecture(network=network, shape=SHAPE, modalities=MODALITIES))
    return Pretraining(encoders, scans.visits, (), PretrainSettings(batch=batch), seed=0).cuda()


def _ours(scans: Scans, backbone: str, batch: int, compiled: bool) -> _Timing:
    """The product's loop, from files in the stored format."""
    (warm, timed), objective, marks = _OUR_STEPS[batch], _objective(scans, backbone, batch), []

    fetch = partial(stream_volumes, VolumeReader(Workspace(str(scans.folder))), math.prod(SHAPE))

    def observe(state: State) -> None:
        torch.cuda.synchronize()
        marks.append((time.perf_counter(), feed.waited))
        if state.step == warm + timed:
            raise Stopped

    feed = Feed(scans.visits, scans.harmoniser, scans.rows, 1.0, fetch, Ranks.current())
    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, suppress(Stopped):
        train(objective, feed, Checkpoints(Workspace(folder)), Execution(compile=compiled), observe)
    seconds, waited = np.subtract(marks[-1], marks[warm - 1])
    parts = np.concatenate([objective.plan(step).part for step in range(warm, warm + timed)])
    forward, both = _view_flops(backbone)
    flops = np.where(parts == Part.KEY, forward, both).sum() / seconds
    memory = torch.cuda.max_memory_allocated()
    return _Timing(batch * timed / seconds, waited / seconds, flops, marks[0][0] - start, memory)


def _peer(scans: Scans, backbone: str, name: str) -> float:
    """Without loading, it repeats the step of median size on views that lie on the GPU already."""
    (warm, timed), objective = _PEER_STEPS, _objective(scans, backbone, _BATCH)
    plan, fed = [objective.plan(step) for step in range(warm + timed)], name in ("stock", "tuned")
    if fed:
        data = peer.batches(plan, scans.visits, scans.folder, name == "tuned", torch.device("cuda"))
    else:
        views = sorted(plan, key=len)[len(plan) // 2]
        data = [(views, torch.randn(len(views), 1, 128, 128, 128, device="cuda"))] * len(plan)
    with torch.backends.cudnn.flags(enabled=True, benchmark=not fed, allow_tf32=True):
        ends = peer.step_ends(objective, data, mixed=name != "stock")
    return _BATCH * timed / (ends[-1] - ends[warm - 1])


def _view_flops(backbone: str) -> tuple[int, int]:
    """Count one view's forward pass, and both passes. Encoding a view again counts for nothing."""
    network, view = peer.network(backbone).cuda(), torch.randn(1, 1, 128, 128, 128, device="cuda")
    with FlopCounterMode(display=False) as counter:
        features = network(view)
        forward = counter.get_total_flops()
        features.sum().backward()
    return forward, counter.get_total_flops()


def _peak_flops() -> float:
    side, repeats = 8192, 50
    a, b = torch.randn(2, side, side, device="cuda", dtype=torch.bfloat16)
    for _ in range(2):  # The first round warms up.
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            a @ b
        torch.cuda.synchronize()
    return 2 * side**3 * repeats / (time.perf_counter() - start)
