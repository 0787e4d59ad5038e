"""A study's tables: those of the paper's section 5, the tests, and the subgroups."""

from collections.abc import Iterable, Sequence

from cingulum.metrics.bootstrap import Estimate
from cingulum.metrics.comparison import Comparison
from cingulum.metrics.suites import CONVERSION, HORIZONS
from cingulum.report import disclosure
from cingulum.report.contents import ClassPredictions
from cingulum.report.study.contents import Family, Results, Row
from cingulum.report.study.wording import adjusted_p, short_title, subjects, task_title
from cingulum.report.tables import Cell, Column, Group, Table

_AT = f"_at_{CONVERSION:g}"
_DECISIONS = ["balanced_accuracy", "precision", "specificity", "sensitivity", "f1"]
_PERCENT = {
    *_DECISIONS,
    *("ece", "sensitivity_at_80_specificity", "within_subject_cv", "atrophy_sensitivity"),
}
_CLASSES = [*_DECISIONS, "sensitivity_at_80_specificity", "auc", "ece"]
_ORDER = {
    "prognosis": [name + _AT for name in _DECISIONS[:4]]
    + ["c_index", *(f"auc_at_{month:g}" for month in HORIZONS), f"integrated_brier{_AT}"],
    "reliability": [
        *(*_DECISIONS[:3], "auc"),
        *("icc", "within_subject_cv", "srm", "atrophy_sensitivity"),
    ],
    "numbers": ["mae", "mae_guessing_mean", "rmse", "r2", "r"],
}
_CAPTIONS = {
    "prognosis": (
        f"BACC, precision, specificity and sensitivity are for conversion by {CONVERSION:g} "
        "months, at a threshold from validation subjects. They, tdAUC and IBS use inverse "
        "censoring weights. Risks are cause-specific: death and other dementias censor."
    ),
    "reliability": (
        "From the MRI alone. ICC(3,1) of rescans and SRM of yearly change are of the logit; wCV is "
        "of the probability. Atrophy sensitivity is our own definition: the share of AD subjects "
        "whose change exceeds the smallest detectable change."
    ),
}
_METHOD = Column("method", "Method", "text")
_RANGES = "Ranges are 95% intervals."


def main_columns(results: Results) -> tuple[str, ...]:
    metrics = results.reference.scores.metrics
    return tuple(name for name in _ORDER.get(results.topic, _CLASSES) if name in metrics)


def scores_table(
    heading: str, tasks: Sequence[Results], *, ablations: bool = False, searched: str = ""
) -> Table:
    """Tasks of one test set that have the same `main_columns`. `searched` names the tuned row."""
    first, metrics = tasks[0], main_columns(tasks[0])
    families = [results.ablations if ablations else results.methods for results in tasks]
    tested = any(row.tests for family in families for block in family.blocks for row in block.rows)
    columns = [_METHOD, *map(_column, metrics), *[Column("p_holm", "p", "p")] * tested]
    groups = []
    absent: dict[str, dict[str, None]] = {}
    for results, family in zip(tasks, families, strict=True):
        name = f"{results.task}; " * (len(tasks) > 1)
        for block in family.blocks:
            rows = [
                [row.label, *(row.scores.metrics[m] for m in metrics), *[_p(row)] * tested]
                for row in block.rows
            ]
            groups.append(Group(name + subjects(block), rows, led=True))
        if family.failed:
            rows = [[label, "failed"] for label in family.failed]
            groups.append(Group(f"{name}No run finished", rows))
        for label, why in family.absent.items():
            absent.setdefault(why, {})[label] = None
    caption = [_CAPTIONS.get(first.topic) or _positive(tasks), _RANGES]
    if tested:
        exact = _has_delong(first)
        test = "DeLong's test" if exact else "the paired bootstrap"
        caption.append(
            f"Rows under one heading have the same subjects. p compares their "
            f"{short_title(first.headline)} with that of {first.reference.variant} by {test}, "
            "with Holm's correction" + "; before it, p is at least 0.002" * (not exact) + "."
        )
    if searched and tested:
        caption.append(
            f"Settings were searched for {searched} alone. Other methods keep fixed settings, and "
            "so have had less tuning."
        )
    caption += [f"Not scored: {', '.join(labels)}. {why}" for why, labels in absent.items()]
    return Table(f"{heading}: {first.test_set}", " ".join(filter(None, caption)), columns, groups)


def by_class_table(results: Results) -> Table | None:
    """Each class against the rest, or for reliability its metrics within each diagnosis."""
    parts = [name.split(":", 1) for name in results.reference.scores.metrics if ":" in name]
    if results.topic == "reliability":
        metrics = [f"{stem}:{of}" for want in ("icc", "srm") for stem, of in parts if stem == want]
        heading, columns, lines = "Reliability by diagnosis", metrics, {"": metrics}
        caption = "Pooling diagnoses inflates ICC and SRM. The diagnosis is that at the first MRI. "
    else:
        heading, caption = f"By class ({results.task})", ""
        columns = list(dict.fromkeys(stem for stem, _ in parts))
        lines = {f"{of} against the rest; ": [f"{c}:{of}" for c in columns] for _, of in parts}
    nobody = Estimate(reason="no subject has that diagnosis")
    groups = [
        Group(
            name + subjects(block),
            [[row.label, *(row.scores.metrics.get(m, nobody) for m in own)] for row in block.rows],
            led=True,
        )
        for name, own in lines.items()
        for block in results.methods.blocks
    ]
    title, caption = f"{heading}: {results.test_set}", f"{caption}{_RANGES}"
    return Table(title, caption, [_METHOD, *map(_column, columns)], groups) if columns else None


def tests_table(heading: str, tasks: Sequence[Results], *, ablations: bool) -> Table | None:
    """Every test of one test set."""
    groups = []
    for results in tasks:
        family: Family = results.ablations if ablations else results.methods
        for block in family.blocks:
            rows = [_test_row(row, test) for row in block.rows for test in row.tests]
            if rows:
                against = f"{task_title(results)}, against {results.reference.variant}"
                groups.append(Group(f"{against}; {subjects(block)}", rows))
    columns = [_METHOD, Column("metric", "Metric", "text"), Column("difference", "Difference")]
    for key, name in (("delong", "DeLong"), ("bootstrap", "Bootstrap")):
        columns += [
            Column(f"{key}_p", f"{name} p", "p"),
            Column(f"{key}_p_holm", "after Holm", "p"),
        ]
    caption = (
        "The row's value minus the reference's, on the same subjects and folds, with its 95% "
        "interval. Tests are two-sided, and a bootstrap p is at least 0.002. Holm's correction "
        "covers this table's rows of one task and metric."
    )
    return Table(f"{heading}: {tasks[0].test_set}", caption, columns, groups) if groups else None


def subgroups_table(results: Results, participant_level: bool) -> Table | None:
    row = results.reference
    # Each cohort has tables of its own, which weight the folds equally.
    if not (subgroups := [group for group in row.scores.subgroups if group.by != "cohort"]):
        return None
    shown, hidden = disclosure.shown_subgroups(subgroups, participant_level)
    metrics = list(subgroups[0].metrics)
    groups = [
        Group(f"By {by}", [[g.name, g.people, *g.metrics.values()] for g in shown if g.by == by])
        for by in dict.fromkeys(group.by for group in shown)
    ]
    caption = f"{row.label}. {_RANGES}"
    if len(set(row.scores.folds)) > 1:
        caption += (
            " AUC and C-index are means over the folds that support them, weighted by their "
            "subjects. The other metrics pool the folds."
        )
    return Table(
        f"Subgroups ({results.task}): {results.test_set}",
        caption + f" {disclosure.left_out_note(hidden)}" * bool(hidden),
        [
            Column("subgroup", "Group", "text"),
            Column("subjects", "Subjects"),
            *map(_column, metrics),
        ],
        groups,
    )


def _column(metric: str) -> Column:
    percent = metric.partition(":")[0].removesuffix(_AT) in _PERCENT
    return Column(
        metric, short_title(metric) + " (%)" * percent, "percent" if percent else "number"
    )


def _p(row: Row) -> Cell:
    return adjusted_p(row.tests[0]) if row.tests else None


def _has_delong(results: Results) -> bool:
    return any(
        row.tests[0].by_delong
        for block in (*results.methods.blocks, *results.ablations.blocks)
        for row in block.rows[1:]
    )


def _test_row(row: Row, test: Comparison) -> list[Cell]:
    def cells(values: Iterable[float | None]) -> list[Cell]:
        return [Estimate(p, reason=test.reason * (p is None)) for p in values]

    exact = cells((test.delong_p, test.delong_p_holm)) if test.by_delong else [None, None]
    resampled = cells((test.bootstrap_p, test.bootstrap_p_holm))
    return [row.label, short_title(test.metric), test.difference, *exact, *resampled]


def _positive(tasks: Sequence[Results]) -> str:
    every = [results.reference.scores.predictions for results in tasks]
    classes = [p.classes for p in every if isinstance(p, ClassPredictions)]
    if not classes:
        return ""
    if len(classes[0]) > 2:
        return "AUC is the mean over classes of each class against the rest."
    names = dict.fromkeys(own[1] for own in classes if tuple(own) != ("0", "1"))
    positive = f"The positive class is {' or '.join(names)}. " * bool(names)
    return (
        f"{positive}Thresholds come from validation subjects. Resampling inflates ECE, so its "
        "interval lies mostly above it."
    )
