"""How much each setting mattered to a search."""

import math
import warnings

import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

_FEWEST_TRIALS = 8
_TOP_SHARE = 0.25


def importance(study: optuna.Study) -> dict[str, float] | str:
    """Return shares that sum to 1, the largest first, or the reason why there are none.

    PED-ANOVA asks how the best quarter of the trials differs from all, so it needs only their
    order. Pruned trials therefore count, at their last score. Without them few would be left,
    and all of those good.
    """
    scored = [trial for trial in study.get_trials(deepcopy=False) if trial.value is not None]
    if len(scored) < _FEWEST_TRIALS:
        return f"it needs {_FEWEST_TRIALS} trials with a score, and there are {len(scored)}."
    scores = sorted(trial.values[0] for trial in scored)
    if scores[0] == scores[-math.ceil(_TOP_SHARE * len(scores))]:
        return "nearly all trials have the same score."
    ranked = optuna.create_study(direction="maximize")
    ranked.add_trials(
        optuna.trial.create_trial(value=t.value, params=t.params, distributions=t.distributions)
        for t in scored
    )
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        evaluator = PedAnovaImportanceEvaluator(target_quantile=_TOP_SHARE)
    shares = get_param_importances(ranked, evaluator=evaluator)
    return {name: float(share) for name, share in shares.items()}
