"""What the host spends on a 1 mm scan, against MONAI. The cases with S3 need `weed` on the PATH."""

import math
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import torch
from monai.data import set_track_meta
from tests.support.s3 import s3_environment, seaweedfs

from benchmarks import _peer as peer
from benchmarks._scans import SHAPE, write_scans
from benchmarks.case import Case
from cingulum.distributed.embedded import embedded_ray
from cingulum.distributed.streaming import stream_volumes
from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.learning.augment import _ANGLE, _BLUR, DRAWS, augment
from cingulum.learning.feed import Feed
from cingulum.learning.ranks import Ranks
from cingulum.learning.settings import MriCrop
from cingulum.learning.views import Views, scans_present
from cingulum.store.cache import VolumeReader
from cingulum.store.workspace import Workspace

_KINDS = ((0, 0), (0, 1), (1, 0), (1, 1))  # rotated, blurred: chance would favour one side
_VIEWS = 16  # of each kind
_EPOCHS = 3


def cases() -> Iterator[Case]:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        visits = write_scans(folder, files=4)
        scan = folder / "image-0.nii.gz"
        yield _augmentation(peer.load(scan))
        stock = [_two_views(scan, peer.augmentations(*kind)["eager"]) for kind in _KINDS]
        yield from _feeding(folder, visits, float(np.mean(stock)))


def _cpu_seconds(function: Callable[[], object], times: int) -> float:
    function()
    start = time.process_time()
    for _ in range(times):
        function()
    return (time.process_time() - start) / times


def _two_views(scan: Path, transform: peer.Transform) -> float:
    return _cpu_seconds(lambda: list(map(transform, [peer.load(scan)] * 2)), _VIEWS // 2)


def _augmentation(volume: torch.Tensor) -> Case:
    seconds = pd.DataFrame([_view_seconds(volume, *kind) for kind in _KINDS]).mean()
    ours, best = seconds.pop("ours"), seconds.min()
    note = "MONAI: " + ", ".join(f"{name} {value:.3f}" for name, value in seconds.items())
    return Case("augment a 128³ view on the CPU", ours, best, best / ours, 3, "CPU s", note)


def _view_seconds(volume: torch.Tensor, rotated: int, blurred: int) -> dict[str, float]:
    generator, plain = np.random.default_rng(0), volume.as_tensor()

    def ours() -> object:
        draws = generator.random((1, DRAWS))
        draws[0, [_ANGLE, _BLUR]] = (draws[0, [_ANGLE, _BLUR]] + (rotated, blurred)) / 2
        return augment(plain, draws, MriCrop(), 1)

    seconds = {"ours": _cpu_seconds(ours, _VIEWS)}
    for name, transform in peer.augmentations(rotated, blurred).items():
        tracked = name == "lazy"  # Only lazy resampling needs MONAI's bookkeeping.
        set_track_meta(tracked)
        transform.set_random_state(0)
        seconds[name] = _cpu_seconds(partial(transform, volume if tracked else plain), _VIEWS)
    set_track_meta(True)
    return seconds


def _feeding(folder: Path, visits: pd.DataFrame, stock: float) -> Iterator[Case]:
    def case(source: str, ours: float | None) -> Case:
        ratio = ours and stock / ours
        return Case(f"feed a 1 mm scan from {source}", ours, stock, ratio, 20, "CPU s")

    yield case("a folder", _epoch(VolumeReader(Workspace(str(folder))), visits))
    if not shutil.which("weed"):
        yield case("S3", None)
        return
    (server := folder / "s3").mkdir()
    with seaweedfs(server) as url, mock.patch.dict(os.environ, s3_environment(url)):
        os.environ["CINGULUM_CACHE"] = str(folder / "cache")
        workspace, stored = Workspace("s3://test/feeding"), visits.copy()
        for column in ("mri_volume", "pet_volume"):
            stored[column] = "volumes/" + visits[column] + "/scan"
            for name in visits[column].dropna():
                workspace.write(f"volumes/{name}/scan", (folder / name).read_bytes())
        with embedded_ray(1):
            _epoch(VolumeReader(workspace), stored[:120])  # Ray Data starts its workers.
            reader = VolumeReader(workspace, 10**10, _noting_reads(folder / "reads"))
            first, *later = (_epoch(reader, stored) for _ in range(_EPOCHS))
    yield case("S3 through Ray Data, in the first epoch", first)
    yield case("S3, in later epochs", float(np.mean(later)))
    reads, scans = Counter((folder / "reads").read_text()), int(scans_present(visits).sum())
    note = f"{reads['m']} fetches and {reads['h']} cache hits in {_EPOCHS} epochs of {scans} scans"
    yield Case("volumes fetched twice", reads["m"] - scans, None, None, 0, "volumes", note)


def _noting_reads(log: Path) -> Callable[[bool], None]:
    """A closure travels whole. A function of this module would have fetchers import the peer."""

    def note(hit: bool) -> None:
        with log.open("a") as file:
            file.write("h" if hit else "m")

    return note


def _epoch(reader: VolumeReader, visits: pd.DataFrame) -> float:
    """Return the CPU time for each scan, up to the tensor that goes to the device."""
    fetch = partial(stream_volumes, reader, math.prod(SHAPE))
    views = Views.of(np.arange(len(visits)), scans_present(visits))
    feed, start = Feed(visits, Harmoniser(), {}, 1.0, fetch, Ranks()), _cpu_with_ray()
    with closing(feed.stream(views.pieces(16))) as batches:
        scans = sum(len(batch.volumes) for batch in batches)
    return (_cpu_with_ray() - start) / scans


def _cpu_with_ray() -> float:
    """Count this process and all of Ray's. The S3 server stands for a machine elsewhere."""
    total = time.process_time()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4]) if process.name() != "weed" else 0
    return total
