"""Early stopping against a full search: real training of a tiny network on synthetic people.

Two searches run. The full one's learning curves are then replayed through the pruner in shuffled
orders, which repeats the comparison without more training. A replay cannot show how pruning
changes what the sampler draws; the two real searches do, once.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from benchmarks.case import Case
from cingulum.store.workspace import Workspace
from cingulum.workflows.job import Job
from cingulum.workflows.job_file import load_job, overridden
from cingulum.workflows.run import prepare_job
from cingulum.workflows.search.journal import Journal, open_study
from cingulum.workflows.search.pruning import REFERENCE, Pruning
from cingulum.workflows.search.run import search
from cingulum.workflows.search.settings import SearchSettings

_STEPS = 60
_ORDERS = 200
_JOB = Path(__file__).with_suffix(".yaml")


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        yield from compare(Workspace.open(Path(folder)))


def compare(workspace: Workspace) -> Iterator[Case]:
    job = load_job(_JOB, [f"pretrain.steps={_STEPS}"])
    # In this order, the search that stops early finds nothing trained already.
    early, full = (_search(job, workspace, stopping) for stopping in (True, False))
    scores = [trial.values[0] for trial in full]
    spread = (
        f"synthetic; full trials score {min(scores):.3f} to {max(scores):.3f}, median "
        f"{np.median(scores):.3f}, the paper's settings {scores[0]:.3f}"
    )
    yield from _cases("two real searches", [early], full, spread)

    generator = np.random.default_rng(0)
    orders = [[full[0], *generator.permutation(full[1:])] for _ in range(_ORDERS)]
    replays = [_replay(order) for order in orders]
    # What the same steps would buy without early stopping: fewer trials.
    fewer = [
        _best(order[: round(_steps(replay) / _STEPS)])
        for order, replay in zip(orders, replays, strict=True)
    ]
    found = np.mean([_best(replay) == _best(full) for replay in replays])
    note = (
        f"synthetic; the very best trial survives in {found:.0%}, the worst order ends at "
        f"{min(map(_best, replays)):.3f} and the dearest takes {max(map(_steps, replays))} steps; "
        f"as many steps in full trials give {np.mean(fewer):.3f}"
    )
    yield from _cases(f"mean of {_ORDERS} replayed orders", replays, full, note)


def _search(job: Job, workspace: Workspace, early_stopping: bool) -> list[FrozenTrial]:
    job = overridden(job, {"search": {"early_stopping": early_stopping}}, "the benchmark")
    searched = search(job, *prepare_job(job, workspace, map), None)
    study = open_study(Journal(workspace / f"results/search/{searched.key}"))
    return study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])


def _replay(recorded: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    pruning = Pruning(SearchSettings(), _STEPS)
    study = optuna.create_study(direction="maximize", pruner=pruning.pruner)
    for old in recorded:
        trial, history = study.ask(), []
        if REFERENCE in old.user_attrs:
            trial.set_user_attr(REFERENCE, old.user_attrs[REFERENCE])
        for step, score in old.intermediate_values.items():
            history.append({"step": step, "score": score})
            if pruning.report(trial, history, _STEPS):
                study.tell(trial, state=TrialState.PRUNED)
                break
        else:
            study.tell(trial, old.value)
    return study.trials


def _cases(
    title: str, searches: Sequence[Sequence[FrozenTrial]], full: Sequence[FrozenTrial], note: str
) -> Iterator[Case]:
    steps, best = (float(np.mean([of(trials) for trials in searches])) for of in (_steps, _best))
    yield Case(f"search steps, {title}", steps, _steps(full), _steps(full) / steps, 2, "steps")
    yield Case(f"search quality, {title}", best, _best(full), best / _best(full), 1, "probe", note)


def _steps(trials: Sequence[FrozenTrial]) -> int:
    return sum(trial.last_step or 0 for trial in trials)


def _best(trials: Sequence[FrozenTrial]) -> float:
    return max(trial.values[0] for trial in trials if trial.state == TrialState.COMPLETE)
