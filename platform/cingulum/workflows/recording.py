"""Records a run as it goes: TensorBoard events in its results, and metrics for Prometheus."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

from cingulum.distributed.telemetry import count_cache_read, export
from cingulum.learning.ranks import Ranks
from cingulum.learning.state import State
from cingulum.records.progress import say
from cingulum.workflows.events import EventFile, tag
from cingulum.workflows.experiment import Experiment

_TICK_SECONDS = 1.0
_FLUSH_SECONDS = 30.0
_CLOSING_SECONDS = 20.0  # that a run waits for storage to take its last events
_RUNNING = "running"  # a file that an attempt leaves behind unless it ends in order
_LONGEST_LABEL = 100


@dataclass(frozen=True)
class _Position:
    step: int
    steps: int
    history: list[dict[str, float]]  # the loop's own list, which only grows
    first_step: int  # of this attempt


class Recorder:
    """Open it around a worker's stages, on every rank, and call it after each step.

    A call only notes where training is. Two threads do the rest, so that storage which hangs
    holds up neither the loop nor the metrics, and their failures are told once and never raised.
    """

    def __init__(self, experiment: Experiment, ranks: Ranks) -> None:
        self._experiment, self._ranks = experiment, ranks
        self._last = list(experiment.results.values())[-1]
        self._labels = {
            "project": _label(experiment.job.use.project or "none"),
            "run": _label(experiment.job.name),
            "experiment": self._last.key[:8],
        }
        self._positions: dict[str, _Position] = {}
        self._files: dict[str, EventFile] = {}
        self._stepped = self._counted = time.monotonic()
        self._flushed = -math.inf
        self._marked = self._orderly = False
        self._closing = threading.Event()
        duties = {"metrics": self._export} | ({"events": self._store} if ranks.leads else {})
        self._threads = [
            threading.Thread(target=self._repeat, args=duty, daemon=True) for duty in duties.items()
        ]

    @property
    def on_cache_read(self) -> Callable[[bool], None]:
        """What a reader calls, in whichever process, to say whether the cache had a volume."""
        return partial(count_cache_read, self._labels)

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __call__(self, stage: str, state: State) -> None:
        first = self._positions[stage].first_step if stage in self._positions else state.step
        self._positions[stage] = _Position(
            state.step, state.objective.schedule.steps, state.history, first
        )
        self._stepped = time.monotonic()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._orderly = kind is None
        self._closing.set()
        for thread in self._threads:
            thread.join(_CLOSING_SECONDS)

    def _repeat(self, what: str, duty: Callable[[bool], None]) -> None:
        told = False
        while True:
            last = self._closing.is_set()
            try:
                duty(last)
            except Exception as error:
                if not told:
                    say(f"Cannot record the run's {what}. Training goes on. {error}")
                told = True
            if last:
                return
            self._closing.wait(_TICK_SECONDS)

    def _export(self, last: bool) -> None:
        now, labels = time.monotonic(), self._labels
        device = "gpu" if self._ranks.device.type == "cuda" else "cpu"
        export("worker_seconds", now - self._counted, labels | {"device": device})
        self._counted = now
        export("idle_seconds", now - self._stepped, labels)
        positions = list(self._positions.items())
        for stage, position in positions[-1:]:
            for record in position.history[-1:]:
                if record["step"] >= position.first_step:  # Else it is an earlier attempt's.
                    self._export_record(record, labels | {"stage": stage})
        for stage, position in positions if self._ranks.leads else ():
            own = labels | {"stage": stage}
            export("step", position.step, own)
            export("steps", position.steps, own)
            if scored := next((r for r in reversed(position.history) if "score" in r), None):
                export("validation_score", scored["score"], own)

    def _export_record(self, record: dict[str, float], labels: dict[str, str]) -> None:
        export("data_wait", record["data_wait"], labels)
        if self._ranks.leads:
            export("volumes_per_second", record["volumes_per_second"], labels)
            for name, value in record.items():
                group, _, term = tag(name).partition("/")
                if group == "loss":
                    export("loss", value, labels | {"term": term})

    def _store(self, last: bool) -> None:
        folder, known = self._last.folder, len(self._files)
        for stage, position in list(self._positions.items()):
            if stage not in self._files:
                result = self._experiment.results[stage]
                self._files[stage] = EventFile(result.folder, self._experiment.job.name)
            self._files[stage].extend(position.history)
        if last or len(self._files) > known or time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._flushed = time.monotonic()
            for file in self._files.values():
                file.flush()
        if not self._marked:
            restarted, self._marked = folder.exists(_RUNNING), True
            export("restarts", int(restarted), self._labels)
            folder.write(_RUNNING, b"1")
        if last and self._orderly:
            folder.delete(_RUNNING)


def _label(text: str) -> str:
    """Ray takes only ASCII. Escapes, unlike dropped letters, keep two projects apart."""
    return text[:_LONGEST_LABEL].encode("unicode_escape").decode()
