"""Which trials go on: asynchronous successive halving on the best validation score so far."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import optuna

from cingulum.workflows.search.settings import SearchSettings

REFERENCE = "reference"  # the attribute of a trial that has the paper's or the job's settings
History = Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class Pruning:
    """Trials are compared at equal shares of their schedules, counted in the job's own `steps`."""

    settings: SearchSettings
    steps: int

    @property
    def pruner(self) -> optuna.pruners.BasePruner:
        first = math.ceil(self.settings.grace * self.steps)
        return optuna.pruners.SuccessiveHalvingPruner(first, self.settings.reduction)

    def report(self, trial: optuna.Trial, history: History, steps: int) -> bool:
        """Record the validations that are new to a trial of `steps`, and say if it is weak now.

        The score is the best so far, since that checkpoint is the one kept. Past half its steps a
        trial runs to the end. Reference trials set the bar for others, and are never stopped.
        """
        last = trial.study.get_trials(deepcopy=False)[trial.number].last_step or 0
        best, weak = -math.inf, False
        for record in (record for record in history if "score" in record):
            best, step = max(best, record["score"]), round(record["step"] * self.steps / steps)
            if step > last:
                trial.report(best, last := step)
                early = self.settings.early_stopping and 2 * record["step"] <= steps
                weak = early and (trial.should_prune() or weak)
        return weak and REFERENCE not in trial.user_attrs
