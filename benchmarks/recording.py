"""What recording costs a training loop."""

import tempfile
import time
from collections.abc import Iterator
from types import SimpleNamespace

from benchmarks.case import Case
from cingulum.learning.ranks import Ranks
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.events import EventFile
from cingulum.workflows.job import Job
from cingulum.workflows.recording import Recorder

_CALLS = 100_000
_THREE_DAYS = 26_000  # records, at one every ten seconds
_NAMES = ("loss", "intra", "cross", "byol", "long", "long_cross", "site", "gradient_norm")


def cases() -> Iterator[Case]:
    record = dict.fromkeys((*_NAMES, "volumes_per_second", "data_wait"), 0.5)
    history = [{"step": step + 1, **record} for step in range(_THREE_DAYS)]
    with tempfile.TemporaryDirectory() as folder:
        result = Result.of(Workspace(folder), "pretrain")
        experiment = SimpleNamespace(job=Job(cohorts=["x"]), results={"pretrain": result})
        objective = SimpleNamespace(schedule=SimpleNamespace(steps=1))
        state = SimpleNamespace(step=1, history=history[:1], objective=objective)
        with Recorder(experiment, Ranks()) as recorder:
            start = time.process_time()
            for _ in range(_CALLS):
                recorder("pretrain", state)
            each = (time.process_time() - start) / _CALLS
        yield Case("recording a step", 1e6 * each, None, None, None, "CPU µs")

        start = time.process_time()
        file = EventFile(result.folder, "run")
        file.extend(history)
        file.flush()
        seconds = time.process_time() - start
        yield Case("events of three days, on resuming", seconds, None, None, None, "CPU s")
