"""The audit log: numbered entries, each holding the hash of the one before.

An entry is the file `audit/log/<number>.json`, created only if it is absent. So racing writers need
no lock, and a writer that dies leaves a whole entry or none. `audit/head.json` caches the state
after some entry, so that the cost of reading and appending does not grow with the log.
"""

import getpass
import hashlib
import json
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from cingulum.records.errors import StorageError
from cingulum.records.settings import Settings
from cingulum.registry.state import State
from cingulum.store.workspace import Workspace

ENTRIES = "audit/log"
HEAD = "audit/head.json"
_RESTORE = "Run `cingulum audit verify`, and restore the log from a backup."

Event = tuple[str, dict[str, Any]]


class Entry(Settings):
    """One event. `hash` is the SHA-256 of the other fields as compact JSON with sorted keys."""

    format: Literal[1] = 1
    number: int
    time: str
    user: str
    event: str
    details: dict[str, Any]
    nonce: str
    previous: str
    hash: str = ""

    def digest(self) -> str:
        fields = self.model_dump(mode="json", exclude={"hash"})
        text = json.dumps(fields, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()


class Head(BaseModel):
    """The state after the entry with this number and hash."""

    format: Literal[1] = 1
    number: int = 0
    hash: str = ""
    state: State = State()

    def advance(self, entry: Entry) -> None:
        self.state.apply(entry.event, entry.details)
        self.number, self.hash = entry.number, entry.hash


def current_user() -> str:
    """Return `CINGULUM_USER`, else the login name."""
    with suppress(KeyError, OSError):
        return os.environ.get("CINGULUM_USER") or getpass.getuser()
    return f"uid-{os.getuid()}"


def entry_name(number: int) -> str:
    return f"{ENTRIES}/{number:012d}.json"


def read_entry(workspace: Workspace, number: int) -> Entry | None:
    """Return an entry, or None if it is absent. Raise `StorageError` if it was changed."""
    try:
        data = workspace.read(entry_name(number))
    except FileNotFoundError:
        return None
    with suppress(ValidationError):
        entry = Entry.model_validate_json(data)
        if entry.number == number and entry.hash == entry.digest():
            return entry
    raise StorageError(
        f"Entry {number} of the audit log was changed, or needs a newer Cingulum. {_RESTORE}"
    )


def stored_numbers(workspace: Workspace) -> list[int]:
    stems = (name.removesuffix(".json") for name in workspace.children(ENTRIES))
    return [int(stem) for stem in stems if stem.isdecimal()]


def cached_head(workspace: Workspace) -> Head | None:
    try:
        return Head.model_validate_json(workspace.read(HEAD))
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise StorageError(
            f"{workspace.path(HEAD)} is damaged, or was written by a newer Cingulum. "
            "Upgrade, or delete it: it is rebuilt from the log."
        ) from error


def read_state(workspace: Workspace) -> State:
    return _newest(workspace).state


def append(workspace: Workspace, decide: Callable[[State], Event]) -> Entry:
    """Log the event that `decide` gives for the newest state.

    If another writer comes first, `decide` is asked again. So no permit can follow the revocation
    that forbids it. Once this returns, the entry is stored.
    """
    head = _newest(workspace)
    while True:
        event, details = decide(head.state)
        draft = Entry(
            number=head.number + 1,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            user=current_user(),
            event=event,
            details=details,
            nonce=uuid.uuid4().hex,
            previous=head.hash,
        )
        entry = draft.model_copy(update={"hash": draft.digest()})
        created = workspace.create(entry_name(entry.number), entry.model_dump_json().encode())
        # A request that was sent again after a lost reply loses to its own first attempt.
        if created or read_entry(workspace, entry.number) == entry:
            head.advance(entry)
            workspace.write(HEAD, head.model_dump_json().encode())
            return entry
        _catch_up(workspace, head)


def _newest(workspace: Workspace) -> Head:
    head = cached_head(workspace)
    if head is None:
        head, reached = Head(), max(stored_numbers(workspace), default=0)
    else:
        reached, last = head.number, read_entry(workspace, head.number)
        if last is None or last.hash != head.hash:
            raise StorageError(f"Entry {reached} of the audit log is gone or replaced. {_RESTORE}")
    _catch_up(workspace, head)
    if head.number < reached:
        raise StorageError(f"Entry {head.number + 1} of the audit log is gone. {_RESTORE}")
    return head


def _catch_up(workspace: Workspace, head: Head) -> None:
    while entry := read_entry(workspace, head.number + 1):
        if entry.previous != head.hash:
            raise StorageError(f"The audit log's chain breaks at entry {entry.number}. {_RESTORE}")
        head.advance(entry)
