"""Training checkpoints: checksummed, written in the background, and pruned.

Layout: `CGC`, the format version (one byte), the SHA-256 of the rest, then the payload.
"""

import hashlib
import re
from collections.abc import Callable, Collection
from concurrent.futures import Future

from cingulum.records.background import in_background
from cingulum.records.errors import StorageError
from cingulum.records.progress import say
from cingulum.store.leases import Superseded, require_newest
from cingulum.store.workspace import Workspace

_MAGIC = b"CGC\x01"
_START = len(_MAGIC) + hashlib.sha256().digest_size
_KEPT = 2
_NAME = re.compile(r"\d+-\d+\.ckpt")


class Checkpoints:
    """The checkpoints of one stage, under `checkpoints/` in its result folder.

    They are named by attempt and step. An attempt writes only under its own number, and removes
    nothing of a later one's, so a stale attempt can do no harm however late it acts.
    """

    def __init__(self, result_folder: Workspace, attempt: int = 0) -> None:
        self._result_folder, self._attempt = result_folder, attempt
        self._folder = result_folder / "checkpoints"
        self._whole: list[str] = []  # the names of those that were read or written here
        self._pending: Future[None] | None = None

    def names(self) -> list[str]:
        """List the stored checkpoints, oldest first."""
        return [name for name in self._folder.children() if _NAME.fullmatch(name)]

    def latest(self) -> bytes | None:
        """Return the payload of the newest checkpoint that is whole."""
        for name in reversed(self.names()):
            try:
                data = self._folder.read(name)
            except FileNotFoundError:  # An attempt that is still ending may have replaced it.
                if name in self.names():
                    continue
                return self.latest()
            payload = data[_START:]
            whole = data[len(_MAGIC) : _START] == hashlib.sha256(payload).digest()
            if not (whole and data.startswith(_MAGIC[:-1])):
                say(f"Skipping the damaged checkpoint {self._folder.path(name)}.")
            elif data.startswith(_MAGIC):
                self._whole = [name]
                return payload
            else:
                raise StorageError(f"{self._folder.path(name)} needs a newer Cingulum. Upgrade it.")
        return None

    def save(self, step: int, serialise: Callable[[], bytes]) -> None:
        """Start writing what `serialise` returns, once the write before has ended."""
        self.wait()
        self._pending = in_background(self._write, step, serialise)

    def wait(self) -> None:
        """Wait for the write in progress, and raise its error, if any."""
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def discard(self) -> None:
        """Remove the checkpoints. A later attempt's stay, unless the result is complete."""
        if self._result_folder.exists("result.json"):
            self._folder.delete("")
        else:
            self._prune(keep=())

    def _write(self, step: int, serialise: Callable[[], bytes]) -> None:
        name, payload = f"{self._attempt:06d}-{step:09d}.ckpt", serialise()
        self._folder.write(name, _MAGIC + hashlib.sha256(payload).digest() + payload)
        try:
            require_newest(self._result_folder, self._attempt)
        except Superseded:
            if self._result_folder.exists("result.json"):
                self.discard()
            raise
        self._whole = [*(other for other in self._whole if other != name), name][-_KEPT:]
        self._prune(keep=self._whole)

    def _prune(self, keep: Collection[str]) -> None:
        for name in self.names():
            if name not in keep and int(name.partition("-")[0]) <= self._attempt:
                self._folder.delete(name)
