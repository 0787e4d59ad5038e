"""A study's figures. Each holds its own legend, so that it can go into a paper as it is."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cingulum.metrics.suites import CONVERSION
from cingulum.report.chart import COLOURS, GREY, Chart, mark_synthetic
from cingulum.report.contents import ClassPredictions, NumberPredictions, RiskPredictions, Scores
from cingulum.report.page import embed_svg
from cingulum.report.prediction_charts import (
    against_truth,
    calibration_points,
    kaplan_meier_chart,
    mean_roc,
)
from cingulum.report.study.contents import Block, Results, Row, StudyReport
from cingulum.report.study.tables import adjusted_p, headline, short_title, subjects, task_title
from cingulum.report.tables import printable

_WIDTH = 11.0  # inches
_AT_HORIZON = f"auc_at_{CONVERSION:g}"
_SPOKES = {
    "diagnosis": ("auc", "balanced_accuracy", "precision", "specificity", "ece"),
    "biomarkers": ("auc",),
    "classes": ("auc",),
    "prognosis": ("c_index", _AT_HORIZON),
    "reliability": ("icc", "atrophy_sensitivity"),
}


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: str  # a data URI


class Painter:
    """Draws the figures of one report. A method has one colour in all of them."""

    def __init__(self, report: StudyReport) -> None:
        self.report, self.styles = report, _styles(report.variants)

    def curves(self, results: Results, block: Block) -> Picture | None:
        """ROC and calibration; for prognosis, ROC at the horizon and Kaplan-Meier curves."""
        first, allowed = block.rows[0], self.report.participant_level
        predictions, labels = first.scores.predictions, [_wrap(row.label, 34) for row in block.rows]
        height = max(3.4, 0.5 + sum(0.17 * label.count("\n") + 0.22 for label in labels))
        figure = Figure(figsize=(_WIDTH, height))
        left, right = (
            figure.add_axes((x / _WIDTH, 1 - 3 / height + 0.1 / height, 2.9 / _WIDTH, 2.6 / height))
            for x in (0.65, 4.35)
        )
        if isinstance(predictions, NumberPredictions):
            right.remove()
            if not (chart := against_truth(predictions, allowed, left)):
                return None
            caption = f"{first.label}; {subjects(block)}. {chart.caption}"
            return self._picture(figure, f"{results.task}: {results.test_set}", caption)

        over_time = isinstance(predictions, RiskPredictions)
        roc = Chart("", "1 − specificity", "Sensitivity", place=left)
        roc.diagonal(0, 1)
        drawn = [self._line(left, row, mean_roc(row.scores, allowed)) for row in block.rows]
        left.set_title(f"ROC for conversion by {CONVERSION:g} months" if over_time else "ROC")
        caption = f"{subjects(block)}. " + "A ROC curve is the mean of the folds' curves. " * (
            len(set(first.scores.folds)) > 1
        )
        if isinstance(predictions, RiskPredictions):
            chart = kaplan_meier_chart(predictions, first.scores.folds, allowed, right)
            right.set_title("Kaplan-Meier by predicted risk")
            if chart:
                right.legend(right.lines, [name for name, _ in chart.legend], frameon=False)
                caption += f"Kaplan-Meier curves are for {first.variant}. {chart.caption} "
            second = [chart is not None]
        else:
            Chart("", "Mean predicted probability", "Observed share", place=right).diagonal(0, 1)
            right.set_title("Calibration")
            second = [
                self._line(right, r, _calibration(r.scores, allowed), "o") for r in block.rows
            ]
            caption += "Calibration is in bins of equal size. "
        if not any(drawn + second):
            return None
        for axes, lines in ((left, drawn), (right, second)):
            if not any(lines):
                axes.set_axis_off()
                axes.text(
                    0.5,
                    0.5,
                    "Too few subjects or outcomes",
                    ha="center",
                    color=GREY,
                    transform=axes.transAxes,
                )
        metric = _AT_HORIZON if over_time else "auc"
        values = [row.scores.metrics.value(metric) for row in block.rows]
        figure.legend(
            self._keys(row.variant for row in block.rows),
            [
                f"{'undefined' if np.isnan(v) else f'{v:.3f}'}  {label}"
                for v, label in zip(values, labels, strict=True)
            ],
            title=short_title(metric),
            alignment="left",
            loc="upper left",
            bbox_to_anchor=(7.45 / _WIDTH, 1 - 0.22 / height),
            frameon=False,
        )
        caption += "Points stand for groups of subjects." * (not allowed)
        return self._picture(figure, f"{results.task}: {results.test_set}", caption)

    def radar(self, sets: Mapping[str, Sequence[Results]]) -> Picture | None:
        """One radar for each test set with three or more defined metrics."""
        found = {name: _spokes(tasks) for name, tasks in sets.items()}
        if not (radars := {name: spokes for name, spokes in found.items() if len(spokes) > 2}):
            return None
        rows = {r.variant: r for s in radars.values() for _, own in s for r, _ in own.values()}
        labels = [_wrap(row.label.removesuffix(" (adapted)"), 46) for row in rows.values()]
        across = min(len(radars), 3)
        lines = math.ceil(len(labels) / 3) * (1 + max(label.count("\n") for label in labels))
        height = 3.3 * math.ceil(len(radars) / across) + 0.25 + 0.2 * lines
        figure = Figure(figsize=(_WIDTH, height))
        every = [v for s in radars.values() for _, own in s for _, v in own.values()]
        floor = float(np.clip(np.floor(np.nanmin(every) * 10) / 10, 0, 0.5))
        for number, (name, spokes) in enumerate(radars.items()):
            x, top = (number % across + 0.5) / across, 1 - 3.3 * (number // across) / height
            box = (x - 1.05 / _WIDTH, top - 2.85 / height, 2.1 / _WIDTH, 2.1 / height)
            axes = figure.add_axes(
                box, projection="polar", theta_offset=np.pi / 2, theta_direction=-1
            )
            angles = np.linspace(0, 2 * np.pi, len(spokes) + 1)
            for variant in rows:
                values = [own[variant][1] if variant in own else np.nan for _, own in spokes]
                values = np.maximum([*values, values[0]], floor).tolist()
                axes.plot(angles, values, marker="o", clip_on=False, **self.styles[variant])
                if variant == next(iter(rows)) and np.isfinite(values).all():
                    axes.fill(angles, values, color=COLOURS[0], alpha=0.08)
            axes.set_xticks(angles[:-1], [label for label, _ in spokes], size=7.5)
            axes.set(ylim=(floor, 1), rlabel_position=180 / len(spokes))
            axes.set_yticks(np.linspace(floor, 1, 3).round(2))
            axes.tick_params("y", labelsize=7, labelcolor=GREY)
            axes.grid(color="#dde2e8")
            axes.spines["polar"].set_color("#aab3be")
            adapted = any("(adapted)" in r.label for _, own in spokes for r, _ in own.values())
            heading = _wrap(name + " (adapted)" * adapted, 44)
            figure.text(x, top - 0.4 / height, heading, ha="center", va="bottom", weight="bold")
        figure.legend(self._keys(rows), labels, loc="lower center", ncols=3, frameon=False)
        return self._picture(
            figure,
            "All tasks at a glance",
            "Further out is better. On each spoke, the methods that can do its task are scored on "
            "the subjects and folds that they all share, so values can differ from the tables'. "
            f"The centre is {floor:g} or less. Spokes without a task's name are for diagnosis.",
        )

    def ablations(self, tasks: Sequence[Results]) -> Picture | None:
        """Each ablation's change of each task's headline metric."""
        panels = [
            (results, {row.variant: row for b in results.ablations.blocks for row in b.rows[1:]})
            for results in tasks
        ]
        panels = [
            (results, rows)
            for results, rows in panels
            if any(row.tests[0].difference.value is not None for row in rows.values())
        ]
        if not panels:
            return None
        rows = {name: row for _, own in panels for name, row in own.items()}
        names = [name for name in self.report.variants if name in rows]
        labels = [_wrap(rows[name].label, 40) for name in names]
        tall = len(names) * (0.25 + 0.13 * max(label.count("\n") for label in labels))
        height = tall + 1.15
        figure = Figure(figsize=(_WIDTH, height))
        width = min(3.0, 8.2 / len(panels))
        for number, (results, own) in enumerate(panels):
            box = (
                (2.8 + number * width) / _WIDTH,
                0.5 / height,
                (width - 0.25) / _WIDTH,
                tall / height,
            )
            metric = short_title(headline(results))
            axes = Chart("", f"Change in {metric}", place=figure.add_axes(box)).axes
            axes.set_title(_wrap(task_title(results), 18))
            axes.axvline(0, color=GREY, linewidth=0.9)
            for y, name in enumerate(names):
                if name in own:
                    _interval(axes, y, own[name])
            axes.locator_params(axis="x", nbins=3)
            axes.set_yticks([], [])
            axes.set_ylim(len(names) - 0.5, -0.5)
            axes.spines["left"].set_visible(False)
            axes.hlines(
                range(len(names)),
                0,
                1,
                "#e9edf1",
                lw=0.8,
                zorder=0,
                transform=axes.get_yaxis_transform(),
            )
        for y, label in enumerate(labels):
            at = (0.5 + tall * (1 - (y + 0.5) / len(names))) / height
            figure.text(2.7 / _WIDTH, at, label, ha="right", va="center")
        return self._picture(
            figure,
            f"Ablations: {tasks[0].test_set}",
            f"The ablation minus {tasks[0].reference.variant} on the same subjects and folds, with "
            "its 95% interval. A point is filled where p is under 0.05 after Holm's correction. "
            "Intervals do not cover the variation from training again.",
        )

    def _line(self, axes: Axes, row: Row, points: Any, marker: str = "") -> bool:
        if points is not None:
            axes.plot(*points, marker=marker, **self.styles[row.variant])
        return points is not None

    def _keys(self, variants: Iterable[str]) -> list[Line2D]:
        return [Line2D([], [], **self.styles[variant]) for variant in variants]

    def _picture(self, figure: Figure, title: str, caption: str) -> Picture:
        if self.report.synthetic:
            mark_synthetic(figure)
        return Picture(title, caption.strip(), embed_svg(figure))


def _styles(variants: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """The main job is drawn bold and on top, and plain rows dashed."""
    styles, others = {}, len(COLOURS) - 1
    for number, (name, kind) in enumerate(variants.items()):
        dashes = "--" if kind == "plain" else "-" if number <= others else ":"
        styles[name] = (
            {"color": COLOURS[1 + (number - 1) % others], "linewidth": 1.1, "linestyle": dashes}
            if number
            else {"color": COLOURS[0], "linewidth": 2.2, "zorder": 3}
        ) | {"markersize": 2.5 if number else 3.5}
    return styles


def _calibration(scores: Scores, participant_level: bool) -> Any:
    assert isinstance(scores.predictions, ClassPredictions)
    return calibration_points(scores.predictions, participant_level)


def _spokes(tasks: Sequence[Results]) -> list[tuple[str, dict[str, tuple[Row, float]]]]:
    """Return each spoke's label, and by variant its row and value."""
    spokes = []
    for results in tasks:
        rows = results.common.rows if results.common else []
        for metric in _SPOKES.get(results.topic, ()):
            if rows and metric in rows[0].scores.metrics:
                values = np.array([row.scores.metrics.value(metric) for row in rows])
                values, label = (
                    (1 - values, "1 − ECE") if metric == "ece" else (values, short_title(metric))
                )
                if results.task != "diagnosis" and results.topic != "reliability":
                    label = f"{results.task[:18]}\n{label.partition(' at ')[0]}"
                if np.isfinite(values[0]):
                    own = {row.variant: (row, v) for row, v in zip(rows, values, strict=True)}
                    spokes.append((label.replace("y sens", "y\nsens"), own))
    return spokes


def _interval(axes: Axes, y: int, row: Row) -> None:
    change, p = row.tests[0].difference, adjusted_p(row.tests[0]).value
    if change.low is not None and change.high is not None:
        axes.plot([change.low, change.high], [y, y], color=COLOURS[0], linewidth=1.4)
    if change.value is not None:
        face = COLOURS[0] if p is not None and p < 0.05 else "white"
        axes.plot(change.value, y, "o", color=COLOURS[0], markerfacecolor=face, markersize=5)


def _wrap(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=4, placeholder=" …")
