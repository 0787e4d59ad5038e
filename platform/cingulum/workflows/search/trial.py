"""One trial, wherever it runs: an ordinary experiment, watched at its validations."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import optuna
import torch
from optuna.trial import TrialState

from cingulum.distributed.cluster import Cluster
from cingulum.distributed.settings import Resources
from cingulum.learning.ranks import Ranks
from cingulum.learning.state import State
from cingulum.records.errors import InputError, TrainingError
from cingulum.store.leases import Leases
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.experiment import Experiment
from cingulum.workflows.launch import train_here, train_on_cluster
from cingulum.workflows.search.journal import Journal, fail, open_study, running_trial
from cingulum.workflows.search.pruning import History, Pruning


@dataclass(frozen=True)
class Ticket:
    """What a trial needs to find its own record. It is sent to the training workers."""

    folder: Workspace  # of the search
    number: int
    pruning: Pruning
    stage: str  # whose validation score is the objective
    steps: int  # of that stage in this trial
    deadline: float | None  # Unix time at which the budget in hours ends

    def open(self) -> optuna.Trial | None:
        """Return the trial, unless it has ended."""
        study = open_study(Journal(self.folder), pruner=self.pruning.pruner)
        return running_trial(study, self.number)


def run_trial(ticket: Ticket, experiment: Experiment, resources: Resources) -> None:
    """Train, and record how the trial ended. One that runs out of time stays open, to continue.

    Bad settings and diverging losses fail the trial. Other errors are raised, to be tried again.
    """
    job = experiment.job.model_copy(update={"resources": resources})
    experiment, result = replace(experiment, job=job), experiment.results[ticket.stage]
    if not (trial := ticket.open()):
        return
    try:
        if resources.workers == 1:
            torch.set_num_threads(resources.cpus_per_worker or torch.get_num_threads())
            train_here(experiment, result.workspace, observe=_Watch(ticket))
        else:
            with Cluster(resources) as cluster:
                train_on_cluster(experiment, result.workspace, cluster, observe=_Watch(ticket))
    except (InputError, TrainingError) as error:
        fail(trial.study, ticket.number, str(error))
    if not running_trial(trial.study, ticket.number):
        _discard_checkpoints(result)
    elif result.complete:
        conclude(trial, ticket, result)


def conclude(trial: optuna.Trial, ticket: Ticket, result: Result) -> None:
    """Record a trial whose stage is complete, be it by the trial's own work or another job's."""
    summary = result.summary()
    ticket.pruning.report(trial, summary["history"], ticket.steps)
    trial.study.tell(trial, summary["best_score"])


class _Watch:
    """The observer of a trial's training. The first rank decides, and all stop together."""

    def __init__(self, ticket: Ticket) -> None:
        self._ticket = ticket

    def __call__(self, stage: str, state: State) -> bool:
        last = state.history[-1] if state.history else {}
        if last.get("step") != state.step or "score" not in last:
            return False
        return Ranks.current(gpu=False).agree(lambda: self._stops(stage, state.history))

    @cached_property
    def _trial(self) -> optuna.Trial | None:
        return self._ticket.open()

    def _stops(self, stage: str, history: History) -> bool:
        ticket, trial = self._ticket, self._trial
        if trial is None:  # It was pruned, and then its workers were restarted.
            return True
        if stage == ticket.stage:
            weak = ticket.pruning.report(trial, history, ticket.steps)
            if history[-1]["step"] == ticket.steps:
                return False
            if weak:
                trial.study.tell(trial, state=TrialState.PRUNED)
                return True
        late = ticket.deadline is not None and time.time() > ticket.deadline
        # Until one trial is complete, there is nothing to show for the time.
        return late and bool(trial.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]))


def _discard_checkpoints(result: Result) -> None:
    with Leases({result.stage: result}).take() as held:
        if held:  # Else another job has the same settings, and goes on from them.
            held[result.stage].checkpoints.discard()
