"""Each command and its Python call, on a small and a large input. The data is synthetic.

A command is timed whole, in a new process. A call is timed the second time, so without imports.
"""

import itertools
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cingulum
from benchmarks.case import Case
from benchmarks.scale import SIZES, finished_job
from cingulum.cohorts.synthetic.settings import SyntheticSettings
from cingulum.store.workspace import Workspace
from cingulum.workflows.synthesis import synthesise

_LIMITS = {"--help": 0.3, "cohort list": 1, "check": 5}
_Entry = tuple[str, list[object], Callable[[], object] | None]


def cases() -> Iterator[Case]:
    for scans in SIZES:
        for name, arguments, call in _entries(scans):
            command = [sys.executable, "-m", "cingulum", *name.split(), *map(str, arguments)]
            seconds = _seconds(partial(subprocess.run, command, check=True, capture_output=True))
            note = f"the Python call: {min(_seconds(call) for _ in 'ab'):.2f} s" if call else ""
            limit = _LIMITS.get(name)
            ratio, target = (limit / seconds, 1) if limit else (None, None)
            yield Case(f"{name}, {scans:,} scans", seconds, None, ratio, target, "s", note)


def _entries(scans: int) -> Iterator[_Entry]:
    """`score` gets a subject for each scan, and `predict` and `embed` a visit for every 300."""
    folder, printed = finished_job(scans)
    workspace, model, job = str(folder / "workspace"), printed["model"], folder / "job.yaml"
    new = (folder / f"new-{number}" for number in itertools.count())

    def inside(name: str, function: Callable[..., object], *arguments: object) -> _Entry:
        call = partial(function, *arguments, workspace=workspace)
        return name, [*arguments, "--workspace", workspace], call

    yield "--help", [], None
    yield inside("cohort list", cingulum.list_cohorts)
    yield inside("check", cingulum.check, job)
    yield inside("cohort show", cingulum.show_cohort, "invented")
    yield inside("cohort export", cingulum.export_cohort, "invented")
    yield inside("licence list", cingulum.list_licences)
    yield inside("qc list", cingulum.list_scans, "invented")
    yield inside("audit cohort", cingulum.audit_cohort, "invented")
    yield inside("audit model", cingulum.audit_model, model)
    yield inside("audit verify", cingulum.audit_log)
    yield inside("run", cingulum.run, job)  # with nothing left to do
    yield "export", [model, "--out", next(new)], lambda: cingulum.export_model(model, next(new))
    predictions = _write_predictions(folder / "predictions.csv", scans)
    yield "score", [predictions], partial(cingulum.score_file, predictions)
    table = _write_visits(Workspace.open(folder / "fresh"), scans // 300)
    yield "predict", [model, "--table", table], partial(cingulum.predict, model, table=table)
    embed = partial(cingulum.embed, model, table=table)
    yield "embed", [model, "--table", table, "--out", f"{next(new)}.parquet"], embed
    subjects = (f"s{number}" for number in itertools.count())
    yield (
        "cohort withdraw",
        ["invented", next(subjects), "--purge", "--workspace", workspace],
        lambda: cingulum.withdraw_participant(
            "invented", next(subjects), purge=True, workspace=workspace
        ),
    )


def _write_predictions(path: Path, subjects: int) -> str:
    generator = np.random.default_rng(subjects)
    chance, other = generator.random((2, subjects))
    table = {"subject": range(subjects), "label": (generator.random(subjects) < chance) * 1}
    pd.DataFrame(table | {"score_a": chance, "score_b": other}).to_csv(path, index=False)
    return str(path)


def _write_visits(workspace: Workspace, count: int) -> str:
    path = synthesise(workspace, "fresh", SyntheticSettings(subjects=count, seed=count), map)
    pd.read_csv(path, dtype=str).dropna(subset="mri")[:count].to_csv(path, index=False)
    return str(path)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
