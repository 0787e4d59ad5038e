"""How much each ablation changes each task's headline metric."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from cingulum.report.chart import COLOURS, GREY, Chart
from cingulum.report.study.canvas import WIDTH, Canvas, Picture, wrap
from cingulum.report.study.contents import Results, Row, StudyReport
from cingulum.report.study.wording import adjusted_p, short_title, task_title

_LABELS = 2.9  # inches
_TOP = 0.5
_SIGNIFICANT = 0.05


def forest(report: StudyReport, tasks: Sequence[Results]) -> Picture | None:
    """Draw a panel for each task of one test set in which some difference is defined."""
    panels = [
        (results, own)
        for results in tasks
        for own in [{row.variant: row for b in results.ablations.blocks for row in b.rows[1:]}]
        if any(row.tests[0].difference.value is not None for row in own.values())
    ]
    if not panels:
        return None
    rows = {name: row for _, own in panels for name, row in own.items()}
    labels = {name: wrap(rows[name].label, 42) for name in report.variants if name in rows}
    pitch = 0.24 + 0.12 * max(label.count("\n") for label in labels.values())
    tall, width = pitch * len(labels), min(3.0, (WIDTH - _LABELS) / len(panels))
    canvas = Canvas(report, _TOP + tall + 0.55)
    for number, (results, own) in enumerate(panels):
        axes = canvas.axes(_LABELS + number * width, _TOP, width - 0.25, tall)
        Chart("", f"Δ {short_title(results.headline)}", place=axes)
        axes.set_title(wrap(task_title(results), 18), size=9)
        axes.axvline(0, color=GREY, linewidth=0.9)
        for y, name in enumerate(labels):
            axes.axhspan(y - 0.5, y + 0.5, color="#f4f6f9" if y % 2 else "none", lw=0, zorder=0)
            if name in own:
                _interval(axes, y, own[name])
        axes.locator_params(axis="x", nbins=2 if width < 1.7 else 4)
        axes.tick_params(labelsize=8)
        axes.set(yticks=[], ylim=(len(labels) - 0.5, -0.5))
        axes.spines["left"].set_visible(False)
    for y, label in enumerate(labels.values()):
        place = canvas.at(_LABELS - 0.1, _TOP + pitch * (y + 0.5))
        canvas.figure.text(*place, label, ha="right", va="center")
    return canvas.picture(
        f"Ablations: {tasks[0].test_set}",
        f"The ablation minus {tasks[0].reference.variant} on the same subjects and folds, with its "
        f"95% interval. A point is filled where p is under {_SIGNIFICANT} after Holm's correction. "
        "Intervals do not cover the variation from training again.",
    )


def _interval(axes: Axes, y: int, row: Row) -> None:
    change, p = row.tests[0].difference, adjusted_p(row.tests[0]).value
    if change.low is not None and change.high is not None:
        axes.plot([change.low, change.high], [y, y], color=COLOURS[0], linewidth=1.4)
    if change.value is not None:
        face = COLOURS[0] if p is not None and p < _SIGNIFICANT else "white"
        axes.plot(change.value, y, "o", color=COLOURS[0], markerfacecolor=face, markersize=5)
