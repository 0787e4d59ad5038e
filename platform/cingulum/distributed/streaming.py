"""One rank's stream of stored volumes. Ray Data brings to the node what it does not have yet."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from cingulum.records.errors import StorageError
from cingulum.store.cache import VolumeReader

_BLOCK_BYTES = 32 * 2**20
_MOST_PER_BLOCK = 512
_WINDOW = 16_384  # volumes that are planned ahead, and streamed as one dataset
_FETCHERS = 4
_FEWEST_FAR = 128  # Threads have fetched fewer before a task of Ray's has started.
_AHEAD_BYTES = 512 * 2**20  # Ray Data's own budget is the cluster's, which would spill to disk


def stream_volumes(
    read: VolumeReader, volume_bytes: int, names: Iterable[str]
) -> Iterator[bytes | memoryview]:
    """Yield `read(name)` for each name in order, for volumes of about `volume_bytes`.

    What is on the node's disk by its turn is read from there, which is many times faster than a
    trip through the object store.
    """

    def note_miss(hit: bool) -> None:
        """Collecting what a fetcher has just stored is no hit."""
        if read.on_read and not hit:
            read.on_read(hit)

    remaining, collect = iter(names), replace(read, on_read=note_miss)
    while window := list(itertools.islice(remaining, _WINDOW)):
        far = read.will_miss(window, volume_bytes)
        far = far if sum(far) >= _FEWEST_FAR else [False] * len(far)
        fetched = _fetch(read, volume_bytes, list(itertools.compress(window, far)))
        near = read.stream(name for name, is_far in zip(window, far, strict=True) if not is_far)
        for name, is_far in zip(window, far, strict=True):
            yield (next(fetched) or collect(name)) if is_far else next(near)


def _fetch(read: VolumeReader, volume_bytes: int, names: list[str]) -> Iterator[memoryview]:
    """Fetching takes no logical CPU, so it cannot starve when training workers hold them all.

    It stays on this node, or the node's cache would never be hit. What the cache has taken comes
    back empty, so fetchers fill it as fast as they can, and only the rest waits for training.
    """
    import ray.data

    from cingulum.distributed.mapping import map_bytes, this_node

    def fetch(name: bytes) -> bytes:
        with suppress(StorageError):
            data = read(name.decode())
            return b"" if read.holds(name.decode()) else data
        return b""  # The rank tries again, and raises the error without Ray's wrapping.

    size = min(max(_BLOCK_BYTES // volume_bytes, 1), _MOST_PER_BLOCK)
    encoded = [name.encode() for name in names]
    yield from map_bytes(
        fetch,
        [encoded[start : start + size] for start in range(0, len(encoded), size)],
        ahead_bytes=_AHEAD_BYTES,
        num_cpus=0,
        compute=ray.data.TaskPoolStrategy(
            size=min(_FETCHERS, os.cpu_count() or 1) if size < _MOST_PER_BLOCK else 1
        ),
        label_selector=this_node(),
    )
