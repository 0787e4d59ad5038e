import itertools

import numpy as np
import optuna
from hypothesis import given
from hypothesis import strategies as st

from cingulum.workflows.search.importance import importance
from cingulum.workflows.search.pruning import REFERENCE, Pruning
from cingulum.workflows.search.settings import SearchSettings

CURVES = st.lists(st.lists(st.integers(0, 9), min_size=10, max_size=10), min_size=1, max_size=12)


def last_validations(curves, steps=100, references=1, **settings):
    pruning = Pruning(SearchSettings(**settings), 100)
    study, ends = optuna.create_study(direction="maximize", pruner=pruning.pruner), []
    for curve in curves:
        trial, history = study.ask(), []
        if trial.number < references:
            trial.set_user_attr(REFERENCE, "paper")
        for count, score in enumerate(curve, 1):
            step = count * steps // 10
            history += [{"step": step - 1, "loss": 1}, {"step": step, "score": score}]
            if pruning.report(trial, history, steps):
                break
        ends.append(count)
    return ends


@given(CURVES, st.sampled_from([50, 100, 700]))
def test_a_trial_goes_on_only_in_the_best_third_at_a_tenth_and_at_three_tenths(curves, steps):
    rungs, expected = {1: [], 3: []}, []
    for curve in curves:
        best, end = list(itertools.accumulate(curve, max)), 10
        for count, rivals in rungs.items():
            rivals.append(best[count - 1])
            # Optuna ranks a trial among its rivals and itself.
            better = sum(rival > rivals[-1] for rival in rivals)
            if better >= max(len(rivals) // 3, 1):
                end = count
                break
        expected.append(end)
    assert last_validations(curves, steps) == expected


def test_references_and_searches_without_early_stopping_run_to_the_end():
    curves = [[9] * 10, [0] * 10, [0] * 10]
    assert last_validations(curves) == [10, 1, 1]
    assert last_validations(curves, references=2) == [10, 10, 1]
    assert last_validations(curves, early_stopping=False) == [10, 10, 10]


def study_of(score, trials):
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    for _ in range(trials):
        trial = study.ask()
        value = score(trial.suggest_float("x", 0, 1), trial.suggest_categorical("c", ["a", "b"]))
        trial.suggest_float("idle", 0.01, 1, log=True)
        trial.report(value, 1)
        if trial.number % 10:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            study.tell(trial, value)
    return study


def test_importance_finds_the_setting_that_matters_though_most_trials_were_pruned():
    shares = importance(study_of(lambda x, c: -abs(x - 0.3), 40))
    assert next(iter(shares)) == "x"
    assert shares["x"] > 0.6
    assert np.isclose(sum(shares.values()), 1)
    assert next(iter(importance(study_of(lambda x, c: (c == "b") + 0 * x, 40)))) == "c"


def test_importance_is_undefined_for_few_trials_or_equal_scores():
    assert "needs 8 trials" in importance(study_of(lambda x, c: x, 7))
    assert "same score" in importance(study_of(lambda x, c: 0.5, 20))
