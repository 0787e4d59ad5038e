"""The tables that say how a study was made: its subjects, rows, searches and compute."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import yaml
from pydantic_core import to_jsonable_python

from cingulum.metrics.bootstrap import Estimate
from cingulum.metrics.tadpole import TITLES as FORECAST_TITLES
from cingulum.report.disclosure import MIN_PEOPLE
from cingulum.report.tables import Cell, Column, Group, Table
from cingulum.workflows.evaluation import described
from cingulum.workflows.experiment import TITLES
from cingulum.workflows.reporting import hardware, subject_counts, worker_hours
from cingulum.workflows.study.settings import StudySettings
from cingulum.workflows.study.tested import Tested, place_title
from cingulum.workflows.tadpole.forecasting import Forecasts

if TYPE_CHECKING:
    from cingulum.workflows.search.outcome import Searched

_ROW = Column("method", "Method", "text")
_KINDS = {"comparison": "Comparison methods", "plain": "Plain rows", "ablation": "Ablations"}


def subjects_table(tested: Sequence[Tested]) -> Table:
    """All rows share a split, so the first run of each one stands for it."""
    counts: dict[str, dict[str, int]] = {}
    for run in tested:
        if (place := place_title(run.protocol, run.fold)) not in counts:
            counts[place] = subject_counts(run.experiment, run.people)
    steps = dict.fromkeys(step for own in counts.values() for step in own)
    return Table(
        "Subjects at each step",
        "Every method and ablation has these splits. Where training has MRI, a test subject "
        "passes quality control only with an MRI.",
        [Column("step", "Step", "text"), *(Column(place, _capital(place)) for place in counts)],
        [Group("", [[step, *(own.get(step, 0) for own in counts.values())] for step in steps])],
    )


def rows_table(study: StudySettings, labels: Mapping[str, str]) -> Table:
    groups = []
    for kind, variants in groupby(study.variants()[1:], lambda variant: variant[0]):
        rows = [[labels.get(name, name), _flow(change)] for _, name, change, _ in variants]
        groups.append(Group(_KINDS[kind], rows))
    return Table(
        "What each row changes",
        "All other settings are the main job's.",
        [_ROW, Column("settings", "Settings", "text")],
        groups,
    )


def compute_table(tested: Sequence[Tested], labels: Mapping[str, str]) -> Table:
    counted: set[str] = set()
    rows: list[list[Cell]] = []
    total, runs = 0.0, Counter(run.variant for run in tested)
    for variant, count in runs.items():
        stages = {
            result.key: result
            for run in tested
            for stage, result in run.experiment.results.items()
            if run.variant == variant and stage in TITLES
        }
        own = [result.summary() for key, result in stages.items() if key not in counted]
        counted |= stages.keys()
        total += (hours := sum(map(worker_hours, own)))
        devices = "; ".join(sorted(set(map(hardware, own))))
        shared = len(stages) - len(own)
        rows.append([labels[variant], count, len(own), shared, Estimate(hours), devices])
    return Table(
        "Compute used",
        "Pretraining and fine-tuning. A stage that rows share is counted once, in the first of "
        "them. Preprocessing, searches and failed runs are not counted.",
        [
            _ROW,
            Column("runs", "Runs"),
            Column("stages", "Own stages"),
            Column("shared_stages", "Shared stages"),
            Column("worker_hours", "Worker hours"),
            Column("hardware", "Hardware", "text"),
        ],
        [
            Group("", rows),
            Group("", [["All", len(tested), len(counted), None, Estimate(total), ""]]),
        ],
    )


def search_table(searches: Mapping[str, "Searched"]) -> Table:
    every = list(searches.values())
    names = dict.fromkeys(name for search in every for name in search.values)
    unfinished = Estimate(reason="the trial with the paper's settings did not complete")
    first = [unfinished if s.first_score is None else Estimate(s.first_score) for s in every]
    outcome: list[list[Cell]] = [
        ["Trials", *(search.trials for search in every)],
        ["Score of the paper's settings", *first],
        ["Best score", *(Estimate(search.score) for search in every)],
        ["Worker hours", *(Estimate(search.worker_seconds / 3600) for search in every)],
    ]
    best = [[name, *(_flow(search.values.get(name)) for search in every)] for name in names]
    return Table(
        "Searches",
        f"Score: {every[0].objective.lower()}, on validation subjects. The best of many trials is "
        "no estimate of performance. The hours include the winner, which the main job reuses.",
        [Column("item", "", "text"), *(Column(place, _capital(place)) for place in searches)],
        [Group("", outcome), Group("Best settings", best)],
    )


def forecast_table(
    forecasts: Forecasts, labels: Mapping[str, str], participant_level: bool
) -> Table:
    shown = participant_level or not 0 < forecasts.people < MIN_PEOPLE
    withheld = Estimate(reason=f"withheld: fewer than {MIN_PEOPLE} subjects")
    rows: list[list[Cell]] = [
        [labels.get(name, name), *(scores[key] if shown else withheld for key in FORECAST_TITLES)]
        for name, scores in forecasts.rows.items()
    ]
    return Table(
        "TADPOLE forecasts",
        " ".join([*forecasts.notes, "A row needs all the main job's folds."]),
        [_ROW, *(Column(key, title) for key, title in FORECAST_TITLES.items())],
        [Group(f"{forecasts.people:,} subjects", rows)],
    )


def notes_of(tested: Sequence[Tested]) -> list[str]:
    """Each note once. One that the first row does not have names the rows that do."""
    rows: dict[str, dict[str, None]] = {}
    for run in tested:
        for note in (*run.experiment.notes, *described(run.experiment).notes):
            rows.setdefault(note, {})[run.variant] = None
    first = tested[0].variant
    return [note if first in its else f"{'; '.join(its)}: {note}" for note, its in rows.items()]


def _flow(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    flow = yaml.safe_dump(
        [to_jsonable_python(value)], default_flow_style=True, sort_keys=False, allow_unicode=True
    )
    return " ".join(flow.split())[1:-1]


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
