"""The report of a search: its history, learning curves and the importance of each setting."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from cingulum.report.chart import Chart
from cingulum.report.page import render

_MARKERS = {"complete": "o", "pruned": "x"}

Ending = Literal["complete", "pruned", "failed", "unfinished"]


@dataclass(frozen=True)
class Trial:
    number: int
    state: Ending
    score: float | None  # of a pruned trial: its best until then
    settings: Mapping[str, Any]
    curve: Sequence[tuple[int, float]]  # step, and the best score so far
    reference: str  # whose settings these are, if they were not drawn
    error: str

    @property
    def last_step(self) -> int:
        return self.curve[-1][0] if self.curve else 0


@dataclass(frozen=True)
class SearchReport:
    job: str
    synthetic: bool
    objective: str
    trials: Sequence[Trial]  # each at the place of its number
    best: int
    steps: int  # of a trial that runs to the end
    space: Mapping[str, str]
    logarithmic: Sequence[str]
    importance: Mapping[str, float] | str  # or why it is undefined
    people: Mapping[str, int]  # by split
    seconds: float
    worker_seconds: float
    settings_file: str
    acknowledgements: Sequence[str]


def render_search(report: SearchReport) -> str:
    """Return the page. Store it as UTF-8."""
    scored = [trial for trial in report.trials if trial.state in _MARKERS]
    states = Counter(trial.state for trial in report.trials)
    steps, full = sum(trial.last_step for trial in scored), report.steps * len(scored)
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    return render(
        "search.html",
        report=report,
        best=report.trials[report.best],
        overview={
            "Objective": report.objective,
            "People": f"{report.people['train']} training, {report.people['validation']} "
            "validation. No test person was used.",
            "Trials": counts,
            "Steps": f"{steps:,} of the {full:,} that full schedules take ({steps / full:.0%})",
            "Time": f"{timedelta(seconds=round(report.seconds))} "
            f"({report.worker_seconds / 3600:.2f} worker hours)",
        },
        history=[_history(report, scored), _curves(report, scored)],
        slices=[_slice(report, scored, name) for name in report.space],
        text=lambda value: f"{value:.3g}" if isinstance(value, float) else str(value),
    )


def _history(report: SearchReport, scored: Sequence[Trial]) -> Chart:
    chart = Chart("History", "Trial", "Validation score")
    _points(chart, scored, [trial.number for trial in scored])
    complete = [trial for trial in scored if trial.state == "complete"]
    bests = list(itertools.accumulate((trial.score or 0 for trial in complete), max))
    numbers = [*(trial.number for trial in complete), scored[-1].number]
    chart.line(numbers, [*bests, bests[-1]], "best so far", drawstyle="steps-post", zorder=1)
    chart.axes.locator_params(axis="x", integer=True)
    chart.caption = "A pruned trial is shown at the best score that it had reached."
    return chart


def _curves(report: SearchReport, scored: Sequence[Trial]) -> Chart:
    chart = Chart("Learning curves", "Step", "Best validation score so far")
    groups = {state: [t for t in scored if t.state == state] for state in _MARKERS}
    for name, trials in (groups | {"best trial": [report.trials[report.best]]}).items():
        # A gap of NaN lifts the pen, and each curve is marked where it ends.
        points = [point for trial in trials for point in (*trial.curve, (math.nan, math.nan))]
        ends = [at - 1 for at, (step, _) in enumerate(points) if math.isnan(step)]
        x, y = ([point[axis] for point in points] for axis in (0, 1))
        width = 2.2 if name == "best trial" else 0.9
        chart.line(x, y, name, linewidth=width, marker=_MARKERS.get(name, "o"), markevery=ends)
    chart.axes.update_datalim(np.array([(0, report.trials[report.best].score)]))
    chart.axes.locator_params(axis="x", integer=True)
    return chart


def _slice(report: SearchReport, scored: Sequence[Trial], name: str) -> Chart:
    """Choices that are no numbers are numbered, so that users' text stays out of the picture."""
    chart = Chart(name, "", "Validation score", height=2.5)
    values = [trial.settings[name] for trial in scored]
    if not all(type(value) in (int, float) for value in values):
        choices = sorted({str(value) for value in values})
        values = [choices.index(str(value)) + 1 for value in values]
        chart.axes.set(xticks=range(1, len(choices) + 1), xlim=(0.5, len(choices) + 0.5))
        chart.caption = "; ".join(f"{at}: {choice}" for at, choice in enumerate(choices, 1))
    elif name in report.logarithmic:
        chart.axes.set_xscale("log")
        few_decades = max(values) <= 100 * min(values)
        chart.axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if few_decades else (1,)))
        chart.axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        chart.axes.xaxis.set_minor_formatter(NullFormatter())
    _points(chart, scored, values)
    return chart


def _points(chart: Chart, scored: Sequence[Trial], places: Sequence[float]) -> None:
    for state, marker in _MARKERS.items():
        points = [(x, t.score) for x, t in zip(places, scored, strict=True) if t.state == state]
        x, y = (np.array([point[axis] for point in points]) for axis in (0, 1))
        chart.line(x, y, state, marker=marker, markersize=5, linestyle="")
