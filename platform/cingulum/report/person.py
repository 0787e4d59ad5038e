"""The page for one person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cingulum.inference.answers import Answer, TaskAnswer
from cingulum.inference.attribution import FWHM_MM, Maps, explained_class
from cingulum.records.visits import DAYS_PER_MONTH, Modality
from cingulum.report.chart import Chart
from cingulum.report.page import render
from cingulum.report.slices import slices


class Seen(NamedTuple):
    days: float | None  # from the first visit
    outcome: Answer | str  # or why there is none


@dataclass(frozen=True)
class PersonPage:
    """`facts`, `scans` and `maps` are those of the last visit that has an answer."""

    subject: str
    facts: Mapping[str, Any]
    visits: Sequence[Seen]
    affine: np.ndarray
    scans: Mapping[Modality, np.ndarray]
    maps: Maps
    notes: Sequence[str]
    synthetic: bool


class _Figure(NamedTuple):
    label: str
    value: float
    is_chance: bool = True

    @property
    def text(self) -> str:
        if not self.is_chance:
            return f"{self.value:.4g}"
        if np.isnan(self.value):
            return "unknown"
        return "<1%" if self.value < 0.01 else ">99%" if self.value > 0.99 else f"{self.value:.0%}"


def render_person(page: PersonPage) -> str:
    answered = [(n, v.outcome) for n, v in enumerate(page.visits) if isinstance(v.outcome, Answer)]
    number, last = answered[-1]
    curves = [_curve(name, t.survival) for name, t in last.tasks.items() if t.survival is not None]
    courses = [_course(name, page.visits) for name in last.tasks]
    return render(
        "person.html",
        page=page,
        number=number + 1,
        last=last,
        figures=_figures,
        months=_months,
        curves=[(chart, chart.image(page.synthetic)) for chart in curves],
        courses=[(chart, chart.image(page.synthetic)) for chart in courses if chart],
        scans={modality: slices(scan, page.affine) for modality, scan in page.scans.items()},
        maps=[
            (task, m, _raised(last.tasks[task]), slices(page.scans[m], page.affine, attribution))
            for (task, m), attribution in page.maps.items()
        ],
        fwhm_mm=FWHM_MM,
    )


def _figures(task: TaskAnswer) -> list[_Figure]:
    target = task.head.target
    if task.probabilities is not None:
        return list(map(_Figure, _class_labels(task), task.probabilities))
    if target.survival:
        risks = {months: task.columns[f"{target.name}_{months}m"] for months in target.horizons}
        return [_Figure(f"within {months} months", risk) for months, risk in risks.items()]
    return [_Figure("estimate", task.columns[target.name], is_chance=False)]


def _class_labels(task: TaskAnswer) -> Sequence[str]:
    classes = task.head.target.classes
    return ("no (0)", "yes (1)") if classes == ("0", "1") else classes


def _raised(task: TaskAnswer) -> str:
    if task.probabilities is not None:
        return f"the probability of {_class_labels(task)[explained_class(task)]}"
    return "the risk" if task.head.target.survival else "the estimate"


def _months(days: float | None) -> str:
    return "" if days is None else f"{days / DAYS_PER_MONTH:.0f}"


def _curve(name: str, survival: np.ndarray) -> Chart:
    caption = "It ends where the training people's follow-up does."
    chart = Chart(f"{name}: survival curve", "Months from the scan", "Chance of no event", caption)
    chart.line(np.arange(len(survival)), survival, drawstyle="steps-post")
    chart.axes.set(ylim=(0, 1.02), xlim=(0, None))
    return chart


def _course(name: str, visits: Sequence[Seen]) -> Chart | None:
    """Plot a task's figures over the dated visits, if there are several."""
    dated = [
        (days / DAYS_PER_MONTH, _figures(outcome.tasks[name]))
        for days, outcome in visits
        if days is not None and isinstance(outcome, Answer) and name in outcome.tasks
    ]
    if len(dated) < 2:
        return None
    months, figures = zip(*dated, strict=True)
    is_chance = figures[0][0].is_chance
    chart = Chart(name, "Months from the first visit", "Probability" if is_chance else "Estimate")
    for series in zip(*figures, strict=True):
        chart.line(months, [figure.value for figure in series], series[0].label, marker="o")
    if is_chance:
        chart.axes.set_ylim(-0.02, 1.02)
    return chart
