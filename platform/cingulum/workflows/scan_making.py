"""Making the scans that a workspace lacks. The worker that makes a scan stores it.

A scan is three files: `NAME.cgv` (the volume), `NAME.picture` and `NAME.json`, its record. The
record is written last, so a scan counts only once it is whole.
"""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cingulum.imaging.settings import PreprocessSettings
from cingulum.records.errors import CingulumError, Crash, InputError, StorageError
from cingulum.records.mapper import Mapper
from cingulum.records.progress import progress
from cingulum.store.fingerprints import snapshot
from cingulum.store.listing import in_threads
from cingulum.store.volumes import encode_volume
from cingulum.store.workspace import Workspace
from cingulum.workflows.scan_index import RECORD, WORST, read_index
from cingulum.workflows.scan_plan import Scan

if TYPE_CHECKING:
    from cingulum.imaging.visit import PreparedScan

Record = dict[str, Any]  # the fields of `scan_index.RECORD`
VOLUME, _PICTURE, _RECORD = ".cgv", ".picture", ".json"
_GIVE_UP_AFTER = 20  # storage failures


def stored_records(
    workspace: Workspace, scans: Iterable[Scan], cohorts: Iterable[str]
) -> dict[str, Record]:
    """Return, by name, the records of those scans whose files are all in the workspace."""
    present = {f"volumes/{name}" for name in workspace.files("volumes")}
    names = {scan.name for scan in scans if scan.name + _RECORD in present}
    records: dict[str, Record] = {}
    for cohort in cohorts:
        index = read_index(workspace, cohort)
        index = index[index["name"].isin(names)]
        records |= dict(zip(index["name"], index[list(RECORD)].to_dict("records"), strict=True))
    unknown = sorted(names - records.keys())
    read = in_threads(partial(_read_record, workspace), unknown)
    records |= {name: record for name, record in zip(unknown, read, strict=True) if record}
    return {name: r for name, r in records.items() if present.issuperset(_files(name, r))}


def make_scans(
    workspace: Workspace,
    wanted: Iterable[tuple[Scan | None, Scan]],
    settings: PreprocessSettings,
    mapper: Mapper,
) -> dict[str, Record]:
    """Make scans, each given with the MRI that it rests on, and return their records by name.

    A storage failure is no verdict: nothing is recorded for that scan, the others go on, and
    `StorageError` is raised at the end.
    """
    groups: dict[str, dict[str, Scan]] = defaultdict(dict)
    for mri, scan in wanted:
        groups[(mri or scan).name][scan.name] = scan
    if not groups:
        return {}
    tasks = [list(group.values()) for group in groups.values()]
    records: dict[str, Record] = {}
    failures = []
    with (
        progress("Preprocessing", sum(map(len, tasks))) as update,
        _naming(workspace, tasks, records),
    ):
        for made, failure in mapper(partial(_work, workspace, settings), tasks):
            records |= made
            if isinstance(failure, InputError):
                raise failure
            failures += [failure] if failure else []
            if len(failures) == _GIVE_UP_AFTER:
                break
            update(len(records))
    if not failures and len(records) < sum(map(len, tasks)):
        failures.append(StorageError("Some preprocessing tasks gave no answer."))
    if failures:
        others = f" ({len(failures) - 1} more like it.)" if len(failures) > 1 else ""
        raise StorageError(f"{failures[0]}{others} Finished scans are kept for the next run.")
    return records


@contextmanager
def _naming(
    workspace: Workspace, tasks: list[list[Scan]], records: dict[str, Record]
) -> Iterator[None]:
    """Say in a crash which files were in hand: those of the first scan that is not stored."""
    try:
        yield
    except Crash as error:
        waiting = (scan for task in tasks for scan in task if scan.name not in records)
        for scan in waiting:
            if not _read_record(workspace, scan.name):
                files = " and ".join(source.uri for source, _ in scan.files.values())
                raise Crash(
                    f"{error} The first unfinished scan is {files}. Finished scans are kept."
                ) from error
        raise


def _read_record(workspace: Workspace, name: str) -> Record | None:
    """Return None for a record that is missing or damaged, so that its scan is made again."""
    try:
        return json.loads(workspace.read(name + _RECORD))
    except (FileNotFoundError, ValueError):
        return None


def _files(name: str, record: Record) -> list[str]:
    return [file for file in (record["digest"] and name + VOLUME, record["picture"]) if file]


def _work(
    workspace: Workspace, settings: PreprocessSettings, scans: Sequence[Scan]
) -> tuple[dict[str, Record], CingulumError | None]:
    """Make an MRI and the PETs that rest on it. Return their records, and what stopped the work."""
    from cingulum.imaging.visit import prepare_visit

    records: dict[str, Record] = {}
    paths: dict[str, str] = {}
    try:
        for scan in scans:  # a task that is tried again, or another job, may have made some
            record = _read_record(workspace, scan.name)
            if record and all(map(workspace.exists, _files(scan.name, record))):
                records[scan.name] = record
        mris = [scan for scan in scans if scan.modality == "mri"]
        for scan in sorted(scans, key=lambda scan: scan.modality != "pet"):
            if scan.name in records:
                continue
            with ExitStack() as stack:
                paths = {role: stack.enter_context(snapshot(*f)) for role, f in scan.files.items()}
                prepared = prepare_visit(
                    mri=paths.get("mri"),
                    mask=paths.get("mask"),
                    pet=paths.get("pet"),
                    tracer=scan.tracer,
                    space=scan.space,
                    settings=settings.model_copy(update={"reference_mask": paths.get("reference")}),
                )
            for each in (*mris, scan):
                if each.name not in records:
                    made = prepared.scans[each.modality]
                    records[each.name] = _store(workspace, each, made, paths.values())
    except StorageError as error:
        return records, error
    except InputError as error:  # a wrong setting, since a bad scan does not raise
        message = str(error)
        if settings.reference_mask and "reference" in paths:
            message = message.replace(paths["reference"], settings.reference_mask)
        return records, InputError(message)
    except Exception as error:  # our fault, or too little memory: no verdict, but say where
        files = ", ".join(source.uri for source, _ in scan.files.values())
        error.add_note(f"This happened while preprocessing {files}.")
        raise
    return records, None


def _store(workspace: Workspace, scan: Scan, made: "PreparedScan", copies: Iterable[str]) -> Record:
    from cingulum.imaging.quality import badness

    problems = list(made.problems)
    for copy in copies:  # where a file lay is not part of its record: it may move
        problems = [problem.replace(f"{Path(copy).parent}/", "") for problem in problems]
    record: Record = dict(RECORD)
    if made.volume is not None:
        try:
            encoded = encode_volume(made.volume)
        except InputError as error:
            problems.append(f"Values out of range: {error}")
        else:
            workspace.write(scan.name + VOLUME, encoded)
            voxels = np.ascontiguousarray(made.volume, dtype="<f2")
            record["digest"] = hashlib.sha256(voxels.data).hexdigest()[:20]
    if made.picture:
        record["picture"] = scan.name + _PICTURE
        workspace.write(record["picture"], made.picture)
    measures = {name: float(v) for name, v in made.measures.items() if math.isfinite(v)}
    record |= {
        "problems": json.dumps(problems or ([] if record["digest"] else ["No volume was made"])),
        "measures": json.dumps(measures),
        "badness": float(np.nan_to_num(badness(made.measures), nan=np.inf).clip(-WORST, WORST)),
    }
    workspace.write_json(scan.name + _RECORD, record)
    return record
