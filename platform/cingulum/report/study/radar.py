"""The radar chart: every task's main metrics, for each test set."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cingulum.metrics.suites import CONVERSION
from cingulum.report.chart import COLOURS, GREY
from cingulum.report.study.canvas import WIDTH, Canvas, Picture, wrap
from cingulum.report.study.contents import Results, Row, StudyReport

_DIAGNOSIS = {
    "auc": "AUC",
    "balanced_accuracy": "BACC",
    "precision": "Precision",
    "specificity": "Specificity",
    "ece": "1 − ECE",
}
_OTHERS = {
    "prognosis": {"c_index": "{}\nC-index", f"auc_at_{CONVERSION:g}": "{}\ntdAUC"},
    "reliability": {"icc": "ICC", "atrophy_sensitivity": "Atrophy\nsensitivity"},
}
_ACROSS = 3
_TALL = 3.15  # inches for one radar


class _Spoke(NamedTuple):
    label: str
    rows: Sequence[Row]
    values: dict[str, float]  # by variant


def radar(report: StudyReport, sets: Mapping[str, Sequence[Results]]) -> Picture | None:
    """Draw a radar for each test set that has three or more defined metrics."""
    found = {name: list(_spokes(tasks)) for name, tasks in sets.items()}
    if not (radars := {name: spokes for name, spokes in found.items() if len(spokes) > 2}):
        return None
    every = [spoke for spokes in radars.values() for spoke in spokes]
    named = {row.variant: row.name for spoke in every for row in spoke.rows}
    labels = {name: wrap(named[name], 46) for name in report.variants if name in named}
    lines = math.ceil(len(labels) / 3) * (1 + max(label.count("\n") for label in labels.values()))
    across = min(len(radars), _ACROSS)
    canvas = Canvas(report, _TALL * math.ceil(len(radars) / across) + 0.3 + 0.19 * lines)
    lowest = np.nanmin([value for spoke in every for value in spoke.values.values()])
    floor = float(np.clip(np.floor(lowest * 10) / 10, 0, 0.5))
    for number, (name, spokes) in enumerate(radars.items()):
        x, y = WIDTH * (number % across + 0.5) / across, _TALL * (number // across)
        adapted = any(row.adapted for spoke in spokes for row in spoke.rows)
        heading = wrap(name + " (adapted)" * adapted, 40)
        canvas.figure.text(
            *canvas.at(x, y + 0.36), heading, ha="center", va="center", weight="bold"
        )
        axes = canvas.axes(x - 1, y + 0.8, 2, 2, projection="polar")
        _draw(canvas, axes, spokes, list(labels), floor)
    canvas.legend(labels, loc="lower center", ncols=3)
    return canvas.picture(
        "All tasks at a glance",
        f"Further out is better, from {floor:g} or less at the centre to 1 at the rim. On each "
        "spoke, the methods that can do its task are scored on the subjects and folds that they "
        "all share, so values can differ from the tables'. Spokes that name no task are for "
        "diagnosis.",
    )


def _draw(
    canvas: Canvas, axes: Any, spokes: Sequence[_Spoke], variants: Sequence[str], floor: float
) -> None:
    angles = np.linspace(0, 2 * np.pi, len(spokes) + 1)
    axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(floor, 1))
    for variant in variants:
        values = np.maximum([s.values.get(variant, np.nan) for s in (*spokes, spokes[0])], floor)
        axes.plot(angles, values, marker="o", clip_on=False, **canvas.style(variant))
        if variant == variants[0] and np.isfinite(values).all():
            axes.fill(angles, values, color=COLOURS[0], alpha=0.08)
    for angle, spoke in zip(angles, spokes, strict=False):
        side = ("right", "center", "left")[1 + int(np.sign(round(np.sin(angle), 2)))]
        height = ("top", "center", "bottom")[1 + round(0.6 * np.cos(angle))]
        axes.text(angle, 1 + 0.07 * (1 - floor), spoke.label, ha=side, va=height, size=7.5)
    axes.set_xticks(angles[:-1], [])
    axes.set_yticks([round((1 + floor) / 2, 2)])
    axes.set_rlabel_position(180 / len(spokes))
    axes.tick_params("y", labelsize=7, labelcolor=GREY)
    axes.grid(color="#dde2e8")
    axes.spines["polar"].set_color("#aab3be")


def _spokes(tasks: Sequence[Results]) -> Iterator[_Spoke]:
    for results in tasks:
        rows = results.common.rows if results.common else ()
        usual = results.topic == results.task == "diagnosis"
        labels = _DIAGNOSIS if usual else _OTHERS.get(results.topic, {"auc": "{}\nAUC"})
        for metric, label in labels.items():
            if rows and metric in rows[0].scores.metrics:
                values = {row.variant: row.scores.metrics.value(metric) for row in rows}
                if metric == "ece":
                    values = {variant: 1 - value for variant, value in values.items()}
                if np.isfinite(values[rows[0].variant]):
                    yield _Spoke(label.format(_clipped(results.task)), rows, values)


def _clipped(name: str) -> str:
    return name if len(name) < 13 else f"{name[:9]}…"
