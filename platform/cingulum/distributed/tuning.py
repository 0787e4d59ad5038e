"""Runs a search's trials on Ray Tune, whose workers are reused from one trial to the next.

Tune never stops a trial here: it would kill the trial's process, and leave the workers that the
trial started holding their places. A weak trial returns by itself. Nor is Tune's own record ever
restored, since the search keeps one in the workspace.
"""

import logging
import os
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path
from typing import Any, Protocol

import ray
from ray import cloudpickle, tune
from ray.tune.experiment import Trial
from ray.tune.progress_reporter import TrialProgressCallback
from ray.tune.search import Searcher

from cingulum.distributed.mapping import this_node
from cingulum.distributed.settings import Resources
from cingulum.records.background import in_background

Work = Callable[[Resources], None]
_CLEANUP_SECONDS = 15
_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # which prints to standard output however low the verbosity
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}


class Trials(Protocol):
    def ask(self) -> tuple[int, Work] | None:
        """Return a trial's number and its work, or None if no more is wanted for now."""

    def end(self, number: int, error: str | None = None) -> None: ...

    def tick(self) -> None: ...


def run_trials(trials: Trials, resources: Resources, at_once: int) -> None:
    """Run all that `trials` asks for, each with `resources`. Work that dies is started again."""
    for variable, value in _ENVIRONMENT.items():
        os.environ.setdefault(variable, value)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    shelf: Any = ray.remote(num_cpus=0, label_selector=this_node())(_Shelf).remote()
    source, cancelled = _Source(trials, shelf, at_once), threading.Event()
    # Off the main thread, Tune leaves Ctrl-C and the schedulers' signals to us.
    tuned = in_background(_tune, source, _Follower(source, cancelled), resources)
    try:
        tuned.result()
    finally:
        cancelled.set()
        wait([tuned], _CLEANUP_SECONDS)
        ray.kill(shelf)


def _tune(source: "_Source", follower: "_Follower", resources: Resources) -> None:
    shelf = source.shelf

    def trial(config: dict[str, int]) -> None:
        cloudpickle.loads(ray.get(shelf.get.remote(config["number"])))(resources)

    # A trial of many workers only directs them, and must leave every CPU free for them.
    alone = {"CPU": resources.cpus_per_worker or 1, "GPU": float(bool(resources.gpu))}
    place = tune.PlacementGroupFactory(
        [alone if resources.workers == 1 else {"memory": 2.0**20}],
        bundle_label_selector=[resources.labels] if resources.labels else None,
    )
    session = ray.get_runtime_context().get_temp_dir()
    with tempfile.TemporaryDirectory(dir=session, ignore_cleanup_errors=True) as folder:
        tune.run(
            trial,
            search_alg=source,
            num_samples=-1,
            resources_per_trial=place,
            reuse_actors=True,
            max_failures=resources.max_failures,
            raise_on_failed_trial=False,
            callbacks=[follower],
            storage_path=folder,
            verbose=0,
        )


class _Shelf:
    """Holds each trial's work. In its config, Tune would write participants' data to its logs."""

    def __init__(self) -> None:
        self._parcels: dict[int, bytes] = {}

    def put(self, number: int, parcel: bytes) -> None:
        self._parcels[number] = parcel

    def get(self, number: int) -> bytes:
        return self._parcels[number]

    def remove(self, number: int) -> None:
        del self._parcels[number]


class _Source(Searcher):
    """Asks for a trial only when there is room for it, so that it gains from all before it."""

    def __init__(self, trials: Trials, shelf: Any, at_once: int) -> None:
        super().__init__(metric="done", mode="max")
        self.trials, self.shelf, self._at_once = trials, shelf, at_once
        self._running, self._exhausted = 0, False

    def suggest(self, trial_id: str) -> Any:
        if self._running < self._at_once and not self._exhausted:
            if asked := self.trials.ask():
                number, work = asked
                ray.get(self.shelf.put.remote(number, cloudpickle.dumps(work)))
                self._running += 1
                return {"number": number}
            self._exhausted = True
        return None if self._running else Searcher.FINISHED

    def end(self, number: int, error: str | None) -> None:
        self.shelf.remove.remote(number)
        self._running, self._exhausted = self._running - 1, False
        self.trials.end(number, error)

    def on_trial_complete(self, *args: Any, **kwargs: Any) -> None:
        """`_Follower` is told too, and with the error."""

    def save_to_dir(self, *args: Any, **kwargs: Any) -> None:
        """There is nothing to save."""


class _Follower(TrialProgressCallback):
    """It acts between Tune's steps, where an error ends the search instead of a trial.

    It takes the place of its base class, which prints to standard output at any verbosity.
    """

    def __init__(self, source: _Source, cancelled: threading.Event) -> None:
        super().__init__()
        self._source, self._cancelled = source, cancelled
        self._ended: list[tuple[int, str | None]] = []

    def on_trial_complete(self, trial: Trial, **info: Any) -> None:  # type: ignore[override]
        self._ended.append((trial.config["number"], None))

    def on_trial_error(self, trial: Trial, **info: Any) -> None:  # type: ignore[override]
        file = trial.pickled_error_file  # `get_pickled_error` reads a copy that comes later.
        error = file and cloudpickle.loads(Path(file).read_bytes())
        cause = getattr(error, "cause", None)  # which the trial raised itself
        reason = f"{type(cause).__name__}: {cause}" if cause else "Its process died."
        self._ended.append((trial.config["number"], reason))

    def on_step_end(self, **info: Any) -> None:  # type: ignore[override]
        if self._cancelled.is_set():
            raise InterruptedError
        while self._ended:
            self._source.end(*self._ended.pop(0))
        self._source.trials.tick()
