"""What a study's tables and figures say alike."""

from cingulum.metrics.bootstrap import Estimate
from cingulum.metrics.comparison import Comparison
from cingulum.metrics.suites import title
from cingulum.report.study.contents import Block, Results

_SHORT = {
    "balanced_accuracy": "BACC",
    "sensitivity_at_80_specificity": "Sens. at 80% spec.",
    "ece": "ECE",
    "icc": "ICC",
    "within_subject_cv": "wCV",
    "integrated_brier": "IBS",
    "mae": "MAE",
    "mae_guessing_mean": "MAE of the mean",
    "rmse": "RMSE",
}


def short_title(metric: str) -> str:
    name, _, of_class = metric.partition(":")
    stem, _, month = name.rpartition("_at_")
    if name in _SHORT or not month.isdigit():
        text = _SHORT.get(name, title(name))
    else:
        text = f"tdAUC at {month} m" if stem == "auc" else _SHORT.get(stem, title(stem))
    return text + f" in {of_class}" * bool(of_class)


def task_title(results: Results) -> str:
    return "reliability" if results.topic == "reliability" else results.task


def subjects(block: Block) -> str:
    scores = block.rows[0].scores
    text = f"{scores.people:,} subject{'s' * (scores.people != 1)}" + f": {scores.tally}" * bool(
        scores.counts
    )
    return text + f"; {block.scope}" * bool(block.scope)


def adjusted_p(test: Comparison) -> Estimate:
    """DeLong's where that test applies, and otherwise the bootstrap's."""
    p = test.delong_p_holm if test.by_delong else test.bootstrap_p_holm
    return Estimate(p, reason=test.reason * (p is None))
