"""ROC, calibration and Kaplan-Meier curves of rows that have the same subjects."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from cingulum.metrics.suites import CONVERSION
from cingulum.report.chart import GREY, Chart
from cingulum.report.contents import ClassPredictions, NumberPredictions, RiskPredictions
from cingulum.report.prediction_charts import (
    Curve,
    against_truth,
    calibration_points,
    kaplan_meier_chart,
    mean_roc,
)
from cingulum.report.study.canvas import Canvas, Picture, wrap
from cingulum.report.study.contents import Block, Results, Row, StudyReport
from cingulum.report.study.wording import short_title, subjects

_RISK_COLOURS = ("#c2a5cf", "#8856a7", "#3f1052")  # which no method has
_LEGEND_X = 7.4


def curves(report: StudyReport, results: Results) -> Iterator[Picture | None]:
    """Draw all subjects, and then every method on those that they share, if that adds one."""
    everyone, common, topic = results.methods.blocks[0], results.common, results.topic
    if topic == "reliability" or (results.share and topic != "diagnosis"):
        return
    if isinstance(predictions := results.reference.scores.predictions, NumberPredictions):
        canvas = Canvas(report, 3.4)
        chart = against_truth(predictions, report.participant_level, _panel(canvas, 0))
        title = f"Predicted against true ({results.task}): {results.test_set}"
        caption = f"{results.reference.label}; {subjects(everyone)}."
        yield canvas.picture(title, caption, chart.caption) if chart else None
        return
    second = "Kaplan-Meier" if topic == "prognosis" else "calibration"
    title = f"ROC and {second} curves{f' ({results.task})' * (results.task != 'diagnosis')}"
    yield _pair(report, everyone, f"{title}: {results.test_set}")
    if common and len(common.rows) > len(everyone.rows):
        yield _pair(report, common, f"{title} on shared subjects: {results.test_set}")


def _pair(report: StudyReport, block: Block, title: str) -> Picture | None:
    first, allowed = block.rows[0], report.participant_level
    predictions, folds = first.scores.predictions, first.scores.folds
    over_time = isinstance(predictions, RiskPredictions)
    metric = f"auc_at_{CONVERSION:g}" if over_time else "auc"
    labels = {row.variant: _label(row, metric) for row in block.rows}
    listed = 0.55 + sum(0.19 + 0.15 * label.count("\n") for label in labels.values())
    canvas = Canvas(report, max(3.4, listed + over_time))
    left, right = _panel(canvas, 0), _panel(canvas, 1)
    caption = [f"{subjects(block)}."]
    caption += ["A ROC curve is the mean of the folds' curves."] * (len(set(folds)) > 1)
    caption += ["Points stand for groups of subjects."] * (not allowed)

    Chart("", "1 − specificity", "Sensitivity", place=left).diagonal(0, 1)
    left.set_title(f"ROC for conversion by {CONVERSION:g} months" if over_time else "ROC")
    drawn = _draw(canvas, left, {r.variant: mean_roc(r.scores, allowed) for r in block.rows}, "")
    if isinstance(predictions, RiskPredictions):
        chart = kaplan_meier_chart(predictions, folds, allowed, right)
        right.set_title("Kaplan-Meier by predicted risk")
        if also := chart is not None:
            _risk_legend(canvas, chart, listed)
            caption += [f"Kaplan-Meier curves are for {first.variant}.", chart.caption]
    else:
        Chart("", "Mean predicted probability", "Observed share", place=right).diagonal(0, 1)
        right.set_title("Calibration")
        points = {
            row.variant: calibration_points(own, allowed)
            for row in block.rows
            if isinstance(own := row.scores.predictions, ClassPredictions)
        }
        also = _draw(canvas, right, points, "o")
        caption += ["Calibration is in bins of equal size."]
    for axes in (axes for axes, filled in ((left, drawn), (right, also)) if not filled):
        axes.clear()
        axes.set_axis_off()
        axes.text(0.5, 0.5, "Too few subjects or outcomes", ha="center", color=GREY)
    corner = {"loc": "upper left", "bbox_to_anchor": canvas.at(_LEGEND_X, 0.22)}
    canvas.legend(labels, title=short_title(metric), alignment="left", **corner)
    return canvas.picture(title, *caption) if drawn or also else None


def _panel(canvas: Canvas, number: int) -> Axes:
    return canvas.axes(0.65 + 3.7 * number, 0.3, 2.9, 2.6)


def _label(row: Row, metric: str) -> str:
    value = row.scores.metrics.value(metric)
    return wrap(f"{'undefined:' if np.isnan(value) else f'{value:.3f}'} {row.label}", 44)


def _draw(canvas: Canvas, axes: Axes, lines: dict[str, Curve | None], marker: str) -> bool:
    for variant, points in lines.items():
        if points:
            axes.plot(*points, marker=marker, **canvas.style(variant))
    return any(lines.values())


def _risk_legend(canvas: Canvas, chart: Chart, y: float) -> None:
    for line, colour in zip(chart.axes.lines, _RISK_COLOURS, strict=False):
        line.set_color(colour)
    canvas.figure.legend(
        chart.axes.lines,
        [name for name, _ in chart.legend],
        title="Kaplan-Meier (subjects)",
        alignment="left",
        loc="upper left",
        bbox_to_anchor=canvas.at(_LEGEND_X, y),
        frameon=False,
    )
