"""Removing one person's data from a workspace. Each step can be repeated after an interruption."""

import csv
import io
from dataclasses import dataclass, field

from cingulum.registry.cohorts import LEFT_OUT, SUMMARY, VISITS, cohort_folder, scan_files
from cingulum.registry.provenance import involves, lineages
from cingulum.registry.state import State
from cingulum.store.sources import is_remote
from cingulum.store.volumes import person_folder
from cingulum.store.workspace import Workspace

_BOOKKEEPING = ("lineage.json", "result.json")


@dataclass
class Purge:
    """What a purge did, and what it leaves to the user."""

    deleted: list[str] = field(default_factory=list)  # files and folders
    rewritten: list[str] = field(default_factory=list)  # tables, now without the person's rows
    unreachable: list[str] = field(default_factory=list)


def purge_person(workspace: Workspace, cache: Workspace, state: State, ids: list[str]) -> Purge:
    """Remove the volumes, pictures, table rows and pages of one person, who has these `ids`."""
    purge = Purge()
    for person in ids:
        for place in (workspace, cache):
            _delete(place, person_folder(person), purge)
        for result, lineage in lineages(workspace):
            _purge_result(result.folder, person, involves(lineage, [person]), purge)
        for record in state.records:
            _purge_cohort(cohort_folder(workspace, record.ref), record.source, person, purge)
    purge.unreachable += [
        "Whatever `predict`, `embed` and `prepare` wrote, also into this workspace's folder.",
        "Exported models, tables and reports, backups, and the caches of other machines. Repeat "
        "the purge on each machine that has run a job.",
        "The person's id stays in splits, lineages and withdrawals, so that the block holds.",
    ]
    if is_remote(workspace.uri):
        purge.unreachable.append("Earlier versions of these objects, if the bucket keeps versions.")
    purge.unreachable = list(dict.fromkeys(purge.unreachable))
    return purge


def _purge_result(folder: Workspace, person: str, involved: bool, purge: Purge) -> None:
    names = [name for name in folder.files() if not name.startswith("lease/")]
    tables = {
        name: _without(folder.read(name), name, person)
        for name in names
        if name.endswith((".csv", ".parquet"))
    }
    # Pages go before rows, so that a repeated purge still finds the person here.
    pages = [name for name in names if name.endswith(".html") or name.startswith("restricted/")]
    for name in pages if any(tables.values()) else ():
        _delete(folder, name, purge)
    for name, data in tables.items():
        if data and name not in pages:
            folder.write(name, data)
            purge.rewritten.append(folder.path(name))
    if involved and set(names) - {*pages, *tables, *_BOOKKEEPING}:
        purge.unreachable.append(
            f"Weights and statistics in {folder.uri}. They are blocked; delete them if required."
        )


def _without(data: bytes, name: str, person: str) -> bytes | None:
    """Return a table's file without the person's rows, or None if it has none."""
    if name.endswith(".parquet"):
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        table = pq.read_table(io.BytesIO(data))
        if "person" not in table.column_names or person not in table["person"].to_pylist():
            return None
        others = ~pc.field("person").isin([person])
        pq.write_table(table.filter(others), sink := io.BytesIO())
        return sink.getvalue()
    header, *rows = list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))) or [[]]
    if "person" not in header:
        return None
    column = header.index("person")
    kept = [row for row in rows if row[column : column + 1] != [person]]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([header, *kept])
    return text.getvalue().encode() if len(kept) < len(rows) else None


def _purge_cohort(folder: Workspace, source: str, person: str, purge: Purge) -> None:
    visits = folder.read_table(VISITS)
    theirs = visits["person"] == person
    if not theirs.any():
        if len(folder.read_table(LEFT_OUT)):  # It names subjects, who cannot be tied to people.
            purge.unreachable.append(
                f"Any line on them in {folder.path(LEFT_OUT)}, if that version left them out whole."
            )
        return
    subjects = set(visits.loc[theirs, "subject"])
    files = scan_files(visits[theirs]) | set(visits.loc[theirs, "mask"].dropna())
    purge.unreachable += [f"Their rows in the download {source}", *sorted(files)]
    summary = folder.read_json(SUMMARY)
    summary["notes"] = [n for n in summary["notes"] if not any(s in n for s in subjects)]
    folder.write_json(SUMMARY, summary)
    left_out = folder.read_table(LEFT_OUT)
    folder.write_table(LEFT_OUT, left_out[~left_out["subject"].isin(subjects)])
    folder.write_table(VISITS, visits[~theirs])
    purge.rewritten.append(folder.path(VISITS))


def _delete(place: Workspace, name: str, purge: Purge) -> None:
    if place.exists(name):
        place.delete(name)
        purge.deleted.append(place.path(name))
