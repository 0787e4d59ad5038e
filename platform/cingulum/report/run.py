"""The report of one run: a single HTML file that opens offline."""

from dataclasses import dataclass
from itertools import groupby

import yaml
from pydantic_core import to_jsonable_python

from cingulum.metrics.bootstrap import SAMPLES
from cingulum.metrics.suites import title
from cingulum.report import disclosure
from cingulum.report.chart import Chart
from cingulum.report.contents import Evaluation, RunReport, Subgroup
from cingulum.report.estimates import interval_text, value_text
from cingulum.report.page import render
from cingulum.report.prediction_charts import prediction_charts
from cingulum.report.training_charts import training_charts


@dataclass(frozen=True)
class _Section:
    """What may be shown of one evaluation. It is nothing but the names where `withheld`."""

    evaluation: Evaluation
    withheld: bool
    charts: dict[str, Chart | None]
    subgroups: list[Subgroup]
    hidden: dict[str, int]  # groups left out, by division


def render_report(report: RunReport) -> str:
    """Return the page. Store it as UTF-8."""
    return render(
        "run.html",
        report=report,
        sections=[_section(each, report.participant_level) for each in report.evaluations],
        stages=[(stage, training_charts(stage)) for stage in report.training],
        settings=yaml.safe_dump(
            to_jsonable_python(dict(report.settings)), sort_keys=False, allow_unicode=True
        ),
        metric_title=lambda name: title(name, " months"),
        value=value_text,
        interval=interval_text,
        samples=SAMPLES,
        disclosure=disclosure,
    )


def _section(evaluation: Evaluation, participant_level: bool) -> _Section:
    scores = evaluation.scores
    if not participant_level and scores.people < disclosure.MIN_PEOPLE:
        return _Section(evaluation, True, {}, [], {})
    subgroups, hidden = [], {}
    for by, members in groupby(scores.subgroups, lambda group: group.by):
        groups = list(members)
        shown = groups if participant_level else disclosure.shareable(groups)
        if "cohort" in hidden and by.startswith("site"):
            shown = []  # they would add up to a cohort that is left out
        subgroups += shown
        if len(shown) < len(groups):
            hidden[by] = len(groups) - len(shown)
    charts = prediction_charts(scores, participant_level)
    return _Section(evaluation, False, charts, subgroups, hidden)
