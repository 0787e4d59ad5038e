"""Leases, which keep two jobs from computing one result.

Each attempt at a result creates the next numbered file in its `lease/` folder, and rewrites that
file while it lives. No clocks are compared: a waiter judges by how long it has itself seen the file
unchanged. That judgement only saves work. Safety comes from the number, which checkpoints carry.
"""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cingulum.records.errors import StorageError
from cingulum.records.progress import say
from cingulum.store.workspace import Workspace

if TYPE_CHECKING:
    from cingulum.store.results import Result

_FORMAT = 1
_POLL_SECONDS = 1.0
_BEAT_POLLS = 4  # between two of a holder's signs of life
_SILENT_POLLS = 30  # in a row, after which a holder is taken for dead
_SLOW_POLLS = 5  # A look that takes this long means that storage was away, for the holder too.


class Superseded(StorageError):
    """A newer attempt has taken over the result."""


def newest_attempt(result_folder: Workspace) -> int:
    names = result_folder.children("lease")
    return max((int(name) for name in names if name.isdecimal()), default=0)


def require_newest(result_folder: Workspace, attempt: int) -> None:
    if newest_attempt(result_folder) > attempt:
        raise Superseded(f"Another job has taken over {result_folder.uri}. Run again to join it.")


class Leases:
    """The leases of some results, taken all or none, so that no two jobs wait for each other."""

    def __init__(self, results: "Mapping[str, Result]") -> None:
        self._leases = {name: _Lease(result) for name, result in results.items()}

    def wait(self) -> bool:
        """Wait until no other job works on the results, and say whether any is left to do."""
        told = None
        while holders := self._holders():
            if holders[0] != told:
                told = name, holder = holders[0]
                say(f"Waiting for {name}, which another job is running ({holder}).")
            time.sleep(_POLL_SECONDS)
        return self.unfinished

    @property
    def unfinished(self) -> bool:
        return not all(lease.result.complete for lease in self._leases.values())

    @contextmanager
    def take(self) -> "Iterator[dict[str, Result] | None]":
        """Yield the results with their attempts' numbers, or None if another job was quicker."""
        with ExitStack() as stack:
            results, free = {}, not self._holders()
            for name, lease in self._leases.items():
                if free and not lease.result.complete:
                    free = stack.enter_context(lease.take())
                results[name] = replace(lease.result, attempt=lease.number)
            yield results if free else None

    def _holders(self) -> list[tuple[str, str]]:
        looks = ((name, lease.holder()) for name, lease in self._leases.items())
        return [(name, holder) for name, holder in looks if holder]


@contextmanager
def holding(result: "Result") -> "Iterator[Result]":
    """Wait for a result's lease and hold it. The result may have been completed meanwhile."""
    leases = Leases({result.stage: result})
    while True:
        leases.wait()
        with leases.take() as results:
            if results:
                yield results[result.stage]
                return


class _Lease:
    def __init__(self, result: "Result") -> None:
        self.result, self.number = result, 0
        self._seen: tuple[int, dict[str, Any]] | None = None
        self._silent = 0

    def holder(self) -> str | None:
        """Look once, and name the holder if the result is unfinished and they seem alive."""
        start = time.monotonic()
        if self.result.complete:
            return None
        self.number = newest_attempt(self.result.folder)
        record = self._read() if self.number else {}
        slow = time.monotonic() - start > _SLOW_POLLS * _POLL_SECONDS
        self._silent = 0 if slow or self._seen != (self.number, record) else self._silent + 1
        self._seen = self.number, record
        return record.get("holder") if self._silent < _SILENT_POLLS else None

    @contextmanager
    def take(self) -> Iterator[bool]:
        """Follow the attempt that `holder` last saw. Of racing jobs, one gets True."""
        self.number += 1
        name, done = f"lease/{self.number:06d}", threading.Event()
        if not self.result.folder.create(name, _record(_this_process(), 0)):
            yield False
            return
        keeper = threading.Thread(target=self._keep, args=(name, done), daemon=True)
        keeper.start()
        try:
            yield True
        finally:
            done.set()
            keeper.join(_SLOW_POLLS * _POLL_SECONDS)  # If storage is away, the lease runs out.

    def _keep(self, name: str, done: threading.Event) -> None:
        beat, ended = 0, False
        while not ended:
            beat, ended = beat + 1, done.wait(_BEAT_POLLS * _POLL_SECONDS)
            with suppress(StorageError, FileNotFoundError):
                self.result.folder.write(name, _record(None if ended else _this_process(), beat))

    def _read(self) -> dict[str, Any]:
        name = f"lease/{self.number:06d}"
        try:
            record = dict(json.loads(self.result.folder.read(name)))
        except (FileNotFoundError, ValueError, TypeError):
            return {"holder": "unknown"}  # A live holder mends it, and else it runs out.
        if record.get("format") != _FORMAT:
            path = self.result.folder.path(name)
            raise StorageError(f"{path} needs a newer Cingulum. Upgrade it.")
        return record


def _record(holder: str | None, beat: int) -> bytes:
    return json.dumps({"format": _FORMAT, "holder": holder, "beat": beat}).encode()


def _this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"
