"""From planned views to tensors on the device. The host only fetches and unpacks bytes."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from cingulum.learning.compiling import call
from cingulum.learning.networks.encoders import SCANNER_COLUMNS
from cingulum.learning.ranks import Ranks
from cingulum.learning.views import Views
from cingulum.records.visits import MODALITIES, Modality
from cingulum.store.volumes import decode_volume

# Gives the stored bytes of each named volume, in order.
Fetcher = Callable[[Iterable[str]], Iterable[Any]]

_BATCHES_AHEAD = 2
_DECODERS = 8


@dataclass(frozen=True)
class Batch:
    views: Views  # of all ranks
    mine: np.ndarray  # positions of the views that this rank encodes
    volumes: dict[str, Tensor]  # float16, on the host, by name


class Feed:
    """Streams this rank's share of planned views of the rows of `visits`."""

    def __init__(
        self,
        visits: pd.DataFrame,
        harmoniser: nn.Module,
        harmoniser_rows: Mapping[Modality, np.ndarray],
        voxel_mm: float,
        fetch: Fetcher,
        ranks: Ranks,
    ) -> None:
        self.voxel_mm = voxel_mm
        self.ranks = ranks
        self.waited = 0.0  # seconds, in all
        self.compiled = False
        self._copier = torch.cuda.Stream(ranks.device) if ranks.device.type == "cuda" else None
        self._names = visits[[f"{m}_volume" for m in MODALITIES]].to_numpy(dtype=object)
        self._scanners = visits[[SCANNER_COLUMNS[m] for m in MODALITIES]].to_numpy(dtype=object)
        self._harmoniser = harmoniser.to(ranks.device)
        self._harmoniser_rows = harmoniser_rows
        self._fetch = fetch

    def stream(self, plan: Iterable[Views]) -> Generator[Batch, None, None]:
        """Yield a batch for each entry of `plan`, prepared ahead in the background."""
        batches = self._batches(plan)
        background = ThreadPoolExecutor(1)
        ahead = deque(background.submit(next, batches, None) for _ in range(_BATCHES_AHEAD))
        try:
            while True:
                start = time.perf_counter()
                batch = ahead.popleft().result()
                self.waited += time.perf_counter() - start
                if batch is None:
                    return
                ahead.append(background.submit(next, batches, None))
                yield batch
        finally:
            background.shutdown(cancel_futures=True)
            batches.close()

    def load(self, batch: Batch, views: Views) -> tuple[Modality, Tensor, list[str]]:
        """Return the modality that `views` share, their harmonised volumes, and their scanners."""
        device, modality = self.ranks.device, MODALITIES[views.modality[0]]
        stored = [batch.volumes[name] for name in self._names[views.row, views.modality]]
        volumes = self._upload(stored)
        rows = torch.as_tensor(self._harmoniser_rows[modality][views.row], device=device)
        volumes = call(
            _harmonise, self._harmoniser, modality, volumes, rows, compiled=self.compiled
        )
        return modality, volumes, list(self._scanners[views.row, views.modality])

    def _upload(self, stored: list[Tensor]) -> Tensor:
        """Stack volumes on the device. A GPU copies them while it works on the views before."""
        if self._copier is None:
            return torch.stack(stored)
        with torch.cuda.stream(self._copier):
            volumes = stored[0].new_empty(len(stored), *stored[0].shape, device=self.ranks.device)
            for place, volume in zip(volumes, stored, strict=True):
                place.copy_(volume, non_blocking=True)
        working = torch.cuda.current_stream(self.ranks.device)
        working.wait_stream(self._copier)
        volumes.record_stream(working)
        return volumes

    def _batches(self, plan: Iterable[Views]) -> Generator[Batch, None, None]:
        to_fetch, to_yield = itertools.tee(self._shares(plan))
        payloads = iter(self._fetch(name for _, _, names in to_fetch for name in names))
        with ThreadPoolExecutor(_DECODERS) as decoders:
            for views, mine, names in to_yield:
                volumes = decoders.map(self._decode, names, itertools.islice(payloads, len(names)))
                yield Batch(views, mine, dict(zip(names, volumes, strict=True)))

    def _shares(self, plan: Iterable[Views]) -> Iterator[tuple[Views, np.ndarray, list[str]]]:
        for views in plan:
            mine = views.share(self.ranks.rank, self.ranks.world)
            names = self._names[views.row[mine], views.modality[mine]]
            yield views, mine, list(dict.fromkeys(names))

    def _decode(self, name: str, payload: Any) -> Tensor:
        volume = torch.from_numpy(decode_volume(payload, name))
        if self.ranks.device.type != "cuda":
            return volume
        with torch.cuda.device(self.ranks.device):
            return volume.pin_memory()


def _harmonise(harmoniser: nn.Module, modality: Modality, stored: Tensor, rows: Tensor) -> Tensor:
    return harmoniser(modality, stored.float(), rows)
