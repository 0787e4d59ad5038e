"""A node's bounded disk cache of the volumes of a remote workspace."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cingulum.records.errors import StorageError
from cingulum.records.keys import content_key
from cingulum.store.sources import is_remote
from cingulum.store.volumes import is_whole
from cingulum.store.workspace import Workspace

_RECOUNT_EVERY = 256  # writes, since other processes on the node fill the cache too
_usage: dict[Path, tuple[int, int]] = {}  # bytes held, and writes until the next count


def cache_folder(workspace: Workspace) -> Path:
    """Return where this node keeps a workspace's volumes, under their workspace names."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CINGULUM_CACHE") or home / "cingulum") / content_key(workspace.uri)


@dataclass(frozen=True)
class VolumeReader:
    """Reads stored volumes by name. A name's content never changes, so a copy is never stale.

    A full cache keeps what it has. Training draws scans at random, so evicting would gain nothing.
    """

    workspace: Workspace
    cache_bytes: int = 0

    def __call__(self, name: str) -> bytes:
        if not (self.cache_bytes and is_remote(self.workspace.uri)):
            return self._from_workspace(name)
        folder = cache_folder(self.workspace)
        with suppress(OSError):
            if is_whole(data := (folder / name).read_bytes()):
                return data
        data = self._from_workspace(name)
        with suppress(OSError, StorageError):  # A full disk costs speed, and nothing else.
            if is_whole(data) and self._reserve(folder, len(data)):
                Workspace(str(folder)).write(name, data)
        return data

    def _from_workspace(self, name: str) -> bytes:
        try:
            return self.workspace.read(name)
        except FileNotFoundError:
            raise StorageError(
                f"The volume {self.workspace.path(name)} is gone. Run the job again to remake it."
            ) from None

    def _reserve(self, folder: Path, size: int) -> bool:
        held, writes = _usage.get(folder, (0, 0))
        if not writes:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = sum(file.stat().st_size for file in folder.glob("volumes/*/[!.]*"))
            writes = _RECOUNT_EVERY
        fits = held + size <= self.cache_bytes
        _usage[folder] = (held + size, writes - 1) if fits else (held, writes)
        return fits
