"""The report of one run: a single HTML file that opens offline."""

from dataclasses import dataclass
from typing import Any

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
    return render_results(
        "run.html",
        report=report,
        sections=[_section(each, report.participant_level) for each in report.evaluations],
        stages=[(stage, training_charts(stage)) for stage in report.training],
    )


def render_results(template_name: str, **context: Any) -> str:
    """Fill a template that uses the macros of `parts.html`."""
    return render(
        template_name,
        as_yaml=lambda settings: yaml.safe_dump(
            to_jsonable_python(dict(settings)), sort_keys=False, allow_unicode=True
        ),
        metric_title=lambda name: title(name, " months"),
        value=value_text,
        interval=interval_text,
        samples=SAMPLES,
        disclosure=disclosure,
        **context,
    )


def _section(evaluation: Evaluation, participant_level: bool) -> _Section:
    scores = evaluation.scores
    if not participant_level and scores.people < disclosure.MIN_PEOPLE:
        return _Section(evaluation, True, {}, [], {})
    subgroups, hidden = disclosure.shown_subgroups(scores.subgroups, participant_level)
    charts = prediction_charts(scores, participant_level)
    return _Section(evaluation, False, charts, subgroups, hidden)
