"""Reading the whole audit log, and checking it for changes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from cingulum.records.errors import StorageError
from cingulum.registry.log import HEAD, Entry, Head, cached_head, read_entry, stored_numbers
from cingulum.store.sources import is_remote
from cingulum.store.workspace import Workspace

_REMOTE_READERS = 16


def read_entries(workspace: Workspace, earlier: Sequence[Entry] = ()) -> list[Entry]:
    """Return every entry, or raise `StorageError` at the first sign of tampering.

    A changed, missing or reordered entry breaks the chain. Entries cut from the end show against
    the cached head. Whoever also replaces the head can cut or rewrite the end unseen, and that
    shows only against `earlier`, an export that was kept elsewhere.
    """
    cached = cached_head(workspace) or Head()
    last = max([cached.number, *stored_numbers(workspace)])
    head, entries = Head(), []
    with ThreadPoolExecutor(_REMOTE_READERS if is_remote(workspace.uri) else 1) as pool:
        while head.number < last:
            numbers = range(head.number + 1, min(last, head.number + 1000) + 1)
            for entry in pool.map(lambda number: read_entry(workspace, number), numbers):
                if entry is None:
                    raise _tampered(f"entry {head.number + 1} of {last} is missing")
                if entry.previous != head.hash:
                    raise _tampered(f"entry {entry.number} does not follow from the one before")
                head.advance(entry)
                entries.append(entry)
                if head.number == cached.number and head != cached:
                    raise _tampered(
                        f"{HEAD}, which the gate reads, does not match entry {entry.number} and "
                        "those before it. If the entries are sound, delete that file"
                    )
    if cached.number == 0 and cached != Head():
        raise _tampered(f"{HEAD} holds a state that no entry gave. Delete that file")
    for old in earlier:
        if old.number > len(entries):
            raise _tampered(f"it ends at entry {len(entries)}, but the export has {old.number}")
        if entries[old.number - 1] != old:
            raise _tampered(f"entry {old.number} differs from the export")
    return entries


def _tampered(sign: str) -> StorageError:
    return StorageError(
        f"The audit log was tampered with or damaged: {sign}. Restore it from a backup or from the "
        "bucket's earlier versions, and tell your data steward."
    )
