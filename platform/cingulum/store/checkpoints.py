"""Training checkpoints: checksummed, written in the background, and pruned.

Layout: `CGC`, the format version (one byte), the SHA-256 of the rest, then the payload.
"""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from cingulum.records.errors import StorageError
from cingulum.records.progress import say
from cingulum.store.workspace import Workspace

_MAGIC = b"CGC\x01"
_START = len(_MAGIC) + hashlib.sha256().digest_size
_KEPT = 2


class Checkpoints:
    """The checkpoints of one stage, under `checkpoints/` in its result folder."""

    def __init__(self, result_folder: Workspace) -> None:
        self._folder = result_folder / "checkpoints"
        self._writer = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None

    def latest(self) -> bytes | None:
        """Return the payload of the newest checkpoint that is whole."""
        for name in reversed(self._folder.children()):
            data = self._folder.read(name)
            payload = data[_START:]
            whole = data[len(_MAGIC) : _START] == hashlib.sha256(payload).digest()
            if not (whole and data.startswith(_MAGIC[:-1])):
                say(f"Skipping the damaged checkpoint {self._folder.path(name)}.")
            elif data.startswith(_MAGIC):
                return payload
            else:
                raise StorageError(f"{self._folder.path(name)} needs a newer Cingulum. Upgrade it.")
        return None

    def save(self, step: int, serialise: Callable[[], bytes]) -> None:
        """Start writing what `serialise` returns, once the write before has ended."""
        self.wait()
        self._pending = self._writer.submit(self._write, f"{step:09d}.ckpt", serialise)

    def wait(self) -> None:
        """Wait for the write in progress, and raise its error, if any."""
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def discard(self) -> None:
        """Remove all checkpoints, once the stage's result is complete."""
        self._folder.delete("")

    def _write(self, name: str, serialise: Callable[[], bytes]) -> None:
        payload = serialise()
        self._folder.write(name, _MAGIC + hashlib.sha256(payload).digest() + payload)
        up_to_this = [other for other in self._folder.children() if other <= name]
        for old in up_to_this[:-_KEPT]:
            self._folder.delete(old)
