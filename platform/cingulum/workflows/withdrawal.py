"""Withdrawing a participant, and purging their data."""

from dataclasses import dataclass

from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.registry import log
from cingulum.registry.cohorts import (
    VISITS,
    WITHDRAWALS,
    cohort_folder,
    scan_files,
    with_scan_files,
)
from cingulum.registry.provenance import Trace, involves, traces
from cingulum.registry.purge import Purge, purge_person
from cingulum.registry.state import State
from cingulum.store.workspace import Workspace
from cingulum.workflows.cohorts import Location


@dataclass(frozen=True)
class Withdrawal:
    """The person behind a subject id, the results that are now blocked, and any purge."""

    ids: list[str]  # as in the `person` column; several where cohorts share their scan files
    affected: list[Trace]
    purge: Purge | None


def withdraw_participant(
    cohort: str,
    subject: str,
    *,
    purge: bool = False,
    workspace: Location | Workspace | None = None,
) -> Withdrawal:
    """Block a person for good, in every cohort and result; with `purge`, also remove their data."""
    from cingulum.store.cache import cache_folder

    workspace = Workspace.open(workspace)
    state = log.read_state(workspace)
    name = state.cohort(cohort).ref.name
    ids, files = _identify(workspace, state, name, subject)
    details = {"cohort": name, "keys": [content_key(text) for text in (*ids, *files)]}
    if not state.withdrawn.issuperset(details["keys"]):
        log.append(workspace, lambda _: ("withdrawn", details))
    affected = traces(workspace, lambda lineage: involves(lineage, ids))
    if not purge:
        return Withdrawal(ids, affected, None)
    done = purge_person(workspace, Workspace(str(cache_folder(workspace))), state, ids)
    counts = {"deleted": len(done.deleted), "rewritten": len(done.rewritten)}
    log.append(workspace, lambda _: ("purged", details | counts))
    return Withdrawal(ids, affected, done)


def _identify(
    workspace: Workspace, state: State, cohort: str, subject: str
) -> tuple[list[str], list[str]]:
    """Return a subject's ids as a person, and their scan files.

    Whoever has the same file in another cohort, or in a version that lacks this id, is the same
    person. The ids are noted down, since a purge removes the rows that they are found by.
    """
    tables = {r.ref: cohort_folder(workspace, r.ref).read_table(VISITS) for r in state.records}
    note = f"{WITHDRAWALS}/{content_key(cohort, subject)}.json"
    ids = set(workspace.read_json(note)["ids"]) if workspace.exists(note) else set()
    for visits in (table for ref, table in tables.items() if ref.name == cohort):
        ids.update(visits.loc[visits[["subject", "person"]].isin([subject]).any(axis=1), "person"])
    if not ids:
        raise InputError(
            f"Cohort {cohort} has no subject {subject!r}. Give the id exactly as the cohort writes "
            "it, with any leading zeros."
        )
    files = {f for t in tables.values() for f in scan_files(t[t["person"].isin(ids)])}
    elsewhere = [
        t for r, t in tables.items() if r.name != cohort or not t["person"].isin(ids).any()
    ]
    for visits in elsewhere:
        ids.update(with_scan_files(visits, files)["person"])
    workspace.write_json(note, {"format": 1, "ids": sorted(ids)})
    return sorted(ids), sorted(files)
