"""A node's bounded disk cache of the volumes of a remote workspace."""

import fcntl
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cingulum.records.errors import StorageError
from cingulum.records.keys import content_key
from cingulum.store.sources import is_remote
from cingulum.store.volumes import is_whole
from cingulum.store.workspace import Workspace

_READERS = 8
_RECOUNT_EVERY = 256  # writes, since other processes on the node fill the cache too
_usage: dict[Path, tuple[int, int]] = {}  # bytes held, and writes until the next count
_counting = threading.Lock()


def cache_folder(workspace: Workspace) -> Path:
    """Return where this node keeps a workspace's volumes, under their workspace names."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CINGULUM_CACHE") or home / "cingulum") / content_key(workspace.uri)


@dataclass(frozen=True)
class VolumeReader:
    """Reads stored volumes by name. A name's content never changes, so a copy is never stale.

    A full cache keeps what it has. Training draws scans at random, so evicting would gain nothing.
    `on_read` is told of each read through the cache whether it was a hit.
    """

    workspace: Workspace
    cache_bytes: int = 0
    on_read: Callable[[bool], None] | None = None

    def __call__(self, name: str) -> bytes:
        if not self._caches:
            return self._from_workspace(name)
        folder, hit = cache_folder(self.workspace), True
        if not (data := _copy(folder / name)):
            with _alone(folder, name):  # Whoever was first may have fetched it by now.
                if not (data := _copy(folder / name)):
                    data, hit = self._from_workspace(name), False
                    self._keep(folder, name, data)
        if self.on_read:
            self.on_read(hit)
        return data

    def stream(self, names: Iterable[str]) -> Iterator[bytes]:
        """Yield the volumes in order, reading a few ahead on threads."""
        readers = ThreadPoolExecutor(_READERS)
        try:
            reads = (readers.submit(self, name) for name in names)
            ahead = deque(itertools.islice(reads, 2 * _READERS))
            while ahead:
                ahead.extend(itertools.islice(reads, 1))
                yield ahead.popleft().result()
        finally:
            readers.shutdown(wait=False, cancel_futures=True)

    def holds(self, name: str) -> bool:
        """Say whether the cache has a copy, which may yet prove damaged."""
        return self._caches and os.access(cache_folder(self.workspace) / name, os.R_OK)

    def will_miss(self, names: Sequence[str], volume_bytes: int) -> list[bool]:
        """Foresee which of these reads, made in order, will have to go to a remote workspace."""
        if not self._caches:
            return [is_remote(self.workspace.uri)] * len(names)
        here = set(filter(self.holds, set(names)))
        room, misses = self.cache_bytes - _held(cache_folder(self.workspace)), []
        for name in names:
            misses.append(name not in here)
            if misses[-1] and (room := room - volume_bytes) >= 0:
                here.add(name)
        return misses

    @property
    def _caches(self) -> bool:
        return bool(self.cache_bytes) and is_remote(self.workspace.uri)

    def _from_workspace(self, name: str) -> bytes:
        try:
            return self.workspace.read(name)
        except FileNotFoundError:
            raise StorageError(
                f"The volume {self.workspace.path(name)} is gone. Run the job again to remake it."
            ) from None

    def _keep(self, folder: Path, name: str, data: bytes) -> None:
        with suppress(OSError, StorageError):  # A full disk costs speed, and nothing else.
            if is_whole(data) and self._reserve(folder, len(data)):
                Workspace(str(folder)).write(name, data)

    def _reserve(self, folder: Path, size: int) -> bool:
        with _counting:
            held, writes = _usage.get(folder, (0, 0))
            if not writes:
                held, writes = _held(folder), _RECOUNT_EVERY
            fits = held + size <= self.cache_bytes
            _usage[folder] = (held + size, writes - 1) if fits else (held, writes)
        return fits


def _copy(path: Path) -> bytes | None:
    with suppress(OSError):
        if is_whole(data := path.read_bytes()):
            return data
    return None


def _held(folder: Path) -> int:
    total = 0
    for file in folder.glob("volumes/*/[!.]*"):
        with suppress(OSError):
            total += file.stat().st_size
    return total


@contextmanager
def _alone(folder: Path, name: str) -> Iterator[None]:
    """Lock a volume's folder against the node's other processes. A dead one's lock is freed."""
    with ExitStack() as stack:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open((folder / name).parent, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
