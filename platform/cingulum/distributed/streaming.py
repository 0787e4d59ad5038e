"""One rank's stream of stored volumes, fetched by Ray Data on the rank's own node."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import ray.data

from cingulum.distributed.mapping import map_bytes, this_node

_BLOCK_BYTES = 32 * 2**20
_MOST_PER_BLOCK = 512
_WINDOW = 16_384  # volumes that are planned ahead, and streamed as one dataset
_FETCHERS = 4
_AHEAD_BYTES = 512 * 2**20  # Ray Data's own budget is the cluster's, which would spill to disk


def stream_volumes(
    read: Callable[[str], bytes], volume_bytes: int, names: Iterable[str]
) -> Iterator[memoryview]:
    """Yield `read(name)` for each name in order, for volumes of about `volume_bytes`.

    Fetching takes no logical CPU, so it cannot starve when training workers hold them all. It stays
    on this node, or the node's cache would never be hit.
    """
    size = min(max(_BLOCK_BYTES // volume_bytes, 1), _MOST_PER_BLOCK)
    remaining = (name.encode() for name in names)
    while window := list(itertools.islice(remaining, _WINDOW)):
        yield from map_bytes(
            lambda name: read(name.decode()),
            [window[start : start + size] for start in range(0, len(window), size)],
            ahead_bytes=_AHEAD_BYTES,
            num_cpus=0,
            compute=ray.data.TaskPoolStrategy(size=_FETCHERS if size < _MOST_PER_BLOCK else 1),
            label_selector=this_node(),
        )
