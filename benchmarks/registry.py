"""The gate as the log grows, and adding and splitting a large cohort. The data is synthetic.

Set CINGULUM_BENCH_WORKSPACE to an `s3://` prefix to time the log there.
"""

import os
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.case import Case
from cingulum.records.lineage import Lineage
from cingulum.registry import log
from cingulum.registry.gate import require
from cingulum.registry.settings import SplitSettings, Use
from cingulum.registry.splits import make_split
from cingulum.registry.verification import read_entries
from cingulum.store.workspace import Workspace
from cingulum.workflows.cohorts import add_cohort

ENTRIES = 5_000
VISITS = 100_000


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        root = os.environ.get("CINGULUM_BENCH_WORKSPACE", folder)
        workspace = Workspace.open(root) / uuid.uuid4().hex
        try:
            yield from _log(workspace, Path(folder))
        finally:
            workspace.delete("")
        yield from _large_cohort(Path(folder))


def _log(workspace: Workspace, folder: Path) -> Iterator[Case]:
    cohort = add_cohort("small", _table(folder, 1_000), synthetic=True, workspace=workspace)
    lineage = Lineage.of("pretraining", cohort.visits["person"], [cohort.ref])
    for size in (10, ENTRIES):
        _grow(workspace, size)
        times = [_time(lambda: require(workspace, lineage, Use(), action="run")) for _ in range(21)]
        wall, cpu = (1e3 * statistics.median(column) for column in zip(*times, strict=True))
        yield Case(f"gate, {size} log entries", wall, None, None, None, "ms", f"{cpu:.1f} ms CPU")
    yield _seconds(f"verify {ENTRIES} log entries", lambda: read_entries(workspace))


def _large_cohort(folder: Path) -> Iterator[Case]:
    workspace, table, added = Workspace.open(folder / "large"), _table(folder, VISITS), []

    def add() -> None:
        added.append(add_cohort("large", table, synthetic=True, workspace=workspace))

    yield _seconds(f"add {VISITS} visits", add, "the target is under 10 s")
    visits = added[0].visits
    yield _seconds(
        f"split {VISITS // 5} people", lambda: make_split(workspace, visits, SplitSettings())
    )


def _table(folder: Path, visits: int) -> Path:
    """Write five visits a person. The images are named, but absent."""
    rows = (
        f"{i // 5:06d},{i % 5 * 365},s{i // 5 % 60},{70 + i % 5},F,"
        f"{('CN', 'MCI', 'AD')[i // 5 % 3]},scans/{i}.nii\n"
        for i in range(visits)
    )
    table = folder / f"{visits}.csv"
    table.write_text("subject,days,site,age,sex,diagnosis,mri\n" + "".join(rows))
    return table


def _grow(workspace: Workspace, size: int) -> None:
    """Lengthen the log with copies of a real permit, written in parallel to save time."""
    require(workspace, Lineage(), Use(), action="run")
    last, entries = read_entries(workspace)[-1], []
    while last.number < size:
        draft = last.model_copy(update={"number": last.number + 1, "previous": last.hash})
        entries.append(last := draft.model_copy(update={"hash": draft.digest()}))
    names = [log.entry_name(entry.number) for entry in entries]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(workspace.write, names, (e.model_dump_json().encode() for e in entries)))
    require(workspace, Lineage(), Use(), action="run")


def _time(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def _seconds(name: str, work: Callable[[], object], note: str = "") -> Case:
    wall, cpu = _time(work)
    return Case(name, wall, None, None, None, "s", f"{cpu:.2f} s CPU; {note}".rstrip("; "))
