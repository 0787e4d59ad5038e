"""Draws each trial's settings: the references first, and then by Optuna's TPE."""

import warnings

import optuna
from optuna.trial import TrialState

from cingulum.records.keys import content_key
from cingulum.workflows.search.pruning import REFERENCE
from cingulum.workflows.search.space import Space


def new_trial(study: optuna.Study, space: Space) -> optuna.Trial:
    """Begin a trial, whose settings `draw` then gives."""
    if not study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
        tried = {trial.user_attrs.get(REFERENCE) for trial in study.get_trials(deepcopy=False)}
        untried = [(name, its) for name, its in space.references.items() if name not in tried]
        for name, values in untried[:1]:
            study.enqueue_trial(values, {REFERENCE: name})
    return study.ask()


def draw(trial: optuna.Trial, space: Space) -> dict[str, object]:
    """Return a trial's settings, and draw those that it does not have yet."""
    # With one seed for the whole search, a continued search would draw its first trials again.
    seed = int(content_key(space.settings.seed, trial.number), 16) % 2**32
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        trial.study.sampler = optuna.samplers.TPESampler(
            seed=seed, multivariate=True, constant_liar=True
        )
    for name, dimension in space.dimensions.items():
        span = dimension.range
        if span is None:
            trial.suggest_categorical(name, dimension.labels)
        elif dimension.whole:
            low, high, step = int(span.low), int(span.high), int(span.step or 1)
            trial.suggest_int(name, low, high, step=step, log=span.log)
        else:
            trial.suggest_float(name, span.low, span.high, step=span.step, log=span.log)
    return space.values(trial.params)
