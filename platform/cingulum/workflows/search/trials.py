"""The driver's side of a search: hands out trials while the budget lasts, and keeps the books."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from cingulum.distributed.settings import Resources
from cingulum.records.errors import InputError, TrainingError
from cingulum.records.progress import say
from cingulum.store.workspace import Workspace
from cingulum.workflows.experiment import Experiment
from cingulum.workflows.restarts import Restarts
from cingulum.workflows.search.journal import ERROR, Journal, fail, open_study, running_trial
from cingulum.workflows.search.pruning import REFERENCE, Pruning
from cingulum.workflows.search.sampling import draw, new_trial
from cingulum.workflows.search.space import Space
from cingulum.workflows.search.trial import Ticket, conclude, run_trial

STUDY_FILE = "optuna.log"
_CLOCK = "clock.json"
_SAVE_SECONDS = 30.0
_MOST_FAILURES = 5  # in a row


class Trials:
    """The journal is the only state, so a new driver goes on where a killed one stopped.

    `plan` gives the experiment of a trial's settings.
    """

    def __init__(
        self, space: Space, folder: Workspace, plan: Callable[[dict[str, Any]], Experiment]
    ) -> None:
        self._space, self._folder, self._plan = space, folder, plan
        self._pruning = Pruning(space.settings, getattr(space.job, space.stage).steps)
        self._journal = Journal(folder)
        self.study = open_study(self._journal, self._pruning.pruner)
        clock = folder.read_json(_CLOCK) if folder.exists(_CLOCK) else {}
        self.seconds: float = clock.get("seconds", 0)
        self.worker_seconds: float = clock.get("worker_seconds", 0)
        self._ticked = self._saved = time.monotonic()
        self._interrupted = [trial.number for trial in self._trials(TrialState.RUNNING)]
        self._running: set[int] = set()
        self._restarts: dict[int, Restarts] = {}
        self._failures: list[str] = []
        self._late = False  # A trial has found the time up. Its node's clock may be ahead of ours.

    @property
    def wanted(self) -> bool:
        """Say whether the budget has room for one more trial. Failed trials use none of it."""
        most, left = self._space.settings.most_trials, self._seconds_left
        scored = {t.number for t in self._trials(TrialState.COMPLETE, TrialState.PRUNED)}
        if self._late or (most is not None and len(scored | self._running) >= most):
            return False
        return left is None or left > 0 or not (self._running or self._trials(TrialState.COMPLETE))

    def ask(self) -> tuple[int, Callable[[Resources], None]] | None:
        """Return the number and the work of the next trial that has something to train."""
        self.tick()
        while self.wanted:
            resumed = self._interrupted and running_trial(self.study, self._interrupted.pop(0))
            trial = resumed or new_trial(self.study, self._space)
            if resumed:
                say(f"Trial {trial.number} continues.")
            self._running.add(trial.number)
            if work := self._work(trial):
                return trial.number, work
            self.end(trial.number)
        return None

    def end(self, number: int, error: str | None = None) -> None:
        """Note that a trial's work has returned, or has died with `error` at every try."""
        restarts = self._restarts.pop(number, None)
        again = error and restarts and restarts.allow(retried=True)
        if error and not again:
            fail(self.study, number, error)
        self.tick(save=True)
        self._running.remove(number)
        if again:
            self._interrupted.append(number)
            return
        trial = self.study.get_trials(deepcopy=False)[number]
        say(self._news(trial))
        self._late |= trial.state == TrialState.RUNNING
        failed = trial.state == TrialState.FAIL
        self._failures = [*self._failures, trial.user_attrs[ERROR]] if failed else []
        if len(self._failures) >= _MOST_FAILURES:
            raise TrainingError(
                f"The search stopped after {_MOST_FAILURES} failed trials in a row. Mend the cause "
                f"or narrow `search.space`, and run it again. The last one: {self._failures[-1]}"
            )

    def tick(self, save: bool = False) -> None:
        """Count the time. Now and then, store it and the copy of the study for the dashboard."""
        now = time.monotonic()
        passed, self._ticked = now - self._ticked, now
        if self._running:
            self.seconds += passed
            self.worker_seconds += passed * len(self._running) * self._space.settings.workers
        if save or now - self._saved > _SAVE_SECONDS:
            clock = {"seconds": self.seconds, "worker_seconds": self.worker_seconds}
            self._folder.write_json(_CLOCK, clock)
            self._folder.write(STUDY_FILE, self._journal.as_file())
            self._saved = now

    @property
    def _seconds_left(self) -> float | None:
        hours = self._space.settings.hours
        return None if hours is None else 3600 * hours - self.seconds

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states)

    def _work(self, trial: optuna.Trial) -> Callable[[Resources], None] | None:
        try:
            experiment = self._plan(draw(trial, self._space))
        except InputError as error:
            fail(self.study, trial.number, str(error))
            return None
        self.tick()
        stage, left = self._space.stage, self._seconds_left
        deadline = None if left is None else time.time() + left
        steps, result = getattr(experiment.job, stage).steps, experiment.results[stage]
        ticket = Ticket(self._folder, trial.number, self._pruning, stage, steps, deadline)
        trial.set_user_attr("result", f"results/{stage}/{result.key}")
        if not result.complete:
            self._restarts[trial.number] = Restarts(experiment)
            return partial(run_trial, ticket, experiment)
        conclude(trial, ticket, result)
        return None

    def _news(self, trial: FrozenTrial) -> str:
        reference = f" ({name})" if (name := trial.user_attrs.get(REFERENCE)) else ""
        title = f"Trial {trial.number}{reference}"
        if trial.state == TrialState.FAIL:
            return f"{title} failed: {trial.user_attrs[ERROR]}"
        if trial.state == TrialState.RUNNING:
            return f"{title} is out of time. Raise `search.hours` to continue it."
        if trial.state == TrialState.PRUNED:
            return f"{title} was pruned at step {trial.last_step}, with {trial.value:.3f}."
        return f"{title} scored {trial.value:.3f}. The best is {self.study.best_value:.3f}."
