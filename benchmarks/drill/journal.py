"""A file of every step that the drill's workers take."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

FOLDER = "CINGULUM_DRILL"  # the variable that tells the nodes where the journal is


class Step(NamedTuple):
    time: float
    job: str
    stage: str
    step: int
    host: str
    pid: int
    rank: int
    world: int
    streamed: bool  # through Ray Data


class Journal:
    def __init__(self, folder: Path) -> None:
        self._file, self._slow = folder / "journal", folder / "slow"

    def add(self, step: Step) -> None:
        with self._file.open("a") as file:
            file.write(json.dumps(step) + "\n")
        time.sleep(self._pause())

    def steps(self, job: str, rank: int = 0) -> list[Step]:
        lines = self._file.read_text().split("\n")[:-1] if self._file.exists() else []
        steps = (Step(*json.loads(line)) for line in lines)
        return [step for step in steps if (step.job, step.rank) == (job, rank)]

    @contextmanager
    def slowly(self, seconds: float = 0.6) -> Iterator[None]:
        """Pause after each step, so that a tiny job lasts for its faults without using the CPU."""
        before = self._pause()
        self._slow.write_text(str(seconds))
        try:
            yield
        finally:
            self._slow.write_text(str(before))

    def _pause(self) -> float:
        return float(self._slow.read_text() or 0) if self._slow.exists() else 0.0
