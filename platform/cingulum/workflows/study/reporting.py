"""Scores a study, and writes its report, tables and predictions."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import pandas as pd

from cingulum.records.lineage import Lineage
from cingulum.records.progress import progress
from cingulum.registry.gate import require
from cingulum.report.disclosure import shown_subgroups
from cingulum.report.study.contents import Results, StudyReport, Topic
from cingulum.report.study.page import REPORT, study_files
from cingulum.report.tables import Table
from cingulum.store.results import Result
from cingulum.workflows.evaluation import truth_of
from cingulum.workflows.job import Job
from cingulum.workflows.reporting import Written, shown_settings, versions
from cingulum.workflows.study import record
from cingulum.workflows.study.answers import Panel, panels
from cingulum.workflows.study.scores import Unscored, Variant, score_panel
from cingulum.workflows.study.settings import MAIN, StudySettings
from cingulum.workflows.study.tested import Cell, Failed, Tested
from cingulum.workflows.tadpole.forecasting import forecast_and_score

if TYPE_CHECKING:
    from cingulum.workflows.search.outcome import Searched

_VERSION = 1  # Raise it whenever the same runs would give other numbers or files.
_PREDICTIONS = "predictions.parquet"


@dataclass
class Scored:
    results: list[Results] = field(default_factory=list)
    unscored: dict[Topic, list[str]] = field(default_factory=dict)
    predictions: list[pd.DataFrame] = field(default_factory=list)


def write_study_report(
    job: Job,
    tested: Sequence[Tested],
    searches: Mapping[str, "Searched"],
    failed: Sequence[Failed] = (),
) -> Written:
    """Write a result of its own, or reuse the one that these runs already have."""
    study = job.study or StudySettings()
    order = [label for _, label, _, _ in study.variants()]
    tested = sorted(tested, key=lambda run: (order.index(run.variant), *_place(run)))
    evaluated = [run.experiment.results["evaluate"] for run in tested]
    forecasts = forecast_and_score(tested, study.tadpole) if study.tadpole else None
    behind = [*evaluated, *([forecasts.result] if forecasts else [])]
    workspace, lineage = evaluated[0].workspace, _joint_lineage(behind)
    terms = require(workspace, lineage, job.use, action="run")
    result = Result.of(
        workspace,
        "study",
        [_VERSION, version("cingulum"), job.name, study.variants(), terms, lineage.key],
        [[run.title for run in tested], sorted(run.title for run in failed)],
        [[its.key for its in behind], {name: (s.key, s.trials) for name, s in searches.items()}],
    )
    folder, synthetic = result.folder, any(cohort.synthetic for cohort in lineage.cohorts)

    if not (result.complete and folder.exists(REPORT)):
        result.begin(lineage)
        labels, allowed = _labels(tested, failed), terms.share_participant_level
        scored = score_study(order, tested, failed, allowed)
        tables: dict[str, list[Table]] = {
            "tadpole": [record.forecast_table(forecasts, labels, allowed)] if forecasts else [],
            "search": [record.search_table(searches)] if searches else [],
            "subjects": [record.subjects_table(tested)],
            "record": [record.compute_table(tested, labels)]
            + [record.rows_table(study, labels)] * (len(order) > 1),
        }
        links = {"search": {f"Search within {name}": s.report for name, s in searches.items()}}
        if forecasts and forecasts.file:
            links["tadpole"] = {"The forecast file, which is participant-level": forecasts.file}
        report = StudyReport(
            job=job.name,
            synthetic=synthetic,
            participant_level=allowed,
            variants={label: kind for kind, label, _, _ in study.variants()},
            results=scored.results,
            unscored=scored.unscored,
            runs=len(tested) + len(failed),
            failed=[run.title for run in failed],
            tables=tables,
            links={
                section: {text: posixpath.relpath(to, folder.uri) for text, to in own.items()}
                for section, own in links.items()
            },
            notes=[*terms.manuscript_reviews, *record.notes_of(tested)],
            settings=shown_settings(job),
            versions=versions(lineage),
            acknowledgements=terms.acknowledgements,
        )
        # The rows go first: a purge deletes a result's pages only where it finds the person.
        if scored.predictions:
            table = pd.concat(scored.predictions, ignore_index=True)
            folder.write_table(_PREDICTIONS, table.assign(synthetic=synthetic))
        for name, data in study_files(report).items():
            folder.write(name, data)
        result.finish({"synthetic": synthetic, "metrics": _summary(scored.results)})
    predictions = folder.path(_PREDICTIONS) if folder.exists(_PREDICTIONS) else None
    return Written(folder.path(REPORT), predictions, synthetic, result.summary()["metrics"])


def score_study(
    order: Sequence[str],
    tested: Sequence[Tested],
    failed: Sequence[Failed],
    participant_level: bool,
) -> Scored:
    """Score every task on every test set. `tested` is in the `order` of its variants."""
    scored, labels = Scored(), _labels(tested, failed)
    protocols = dict.fromkeys(run.protocol for run in sorted(tested, key=_place))
    for protocol in protocols:
        runs = [run for run in tested if run.protocol == protocol]
        lost = [run for run in failed if run.protocol == protocol]
        variants = {
            name: _variant(labels[name], own, [run for run in lost if run.variant == name])
            for name in order
            for own in [[run for run in runs if run.variant == name]]
            if own or any(run.variant == name for run in lost)
        }
        every = list(panels(runs))
        with progress(f"Scoring ({protocol})", len(every)) as show:
            for number, panel in enumerate(every, 1):
                _add(scored, panel, variants, participant_level)
                show(number)
    return scored


def _add(
    scored: Scored, panel: Panel, variants: Mapping[str, Variant], participant_level: bool
) -> None:
    test_set, task = panel.test_set, panel.target.name
    if test_set.whole:
        # A cohort's share is shown where it would be as a subgroup, and so is not the whole.
        wholes = [r for r in scored.results if (r.test_set, r.task) == (test_set.whole, task)]
        groups = wholes[0].reference.scores.subgroups if wholes else []
        shown = {(g.by, g.name) for g in shown_subgroups(groups, participant_level)[0]}
        if ("cohort", *test_set.cohorts) not in shown:
            return
    elif panel.topic != "reliability":
        scored.predictions += _predictions(panel)
    try:
        scored.results.append(score_panel(panel, variants, participant_level))
    except Unscored as reason:
        note = f"{task} is undefined on {test_set.title}: {reason}."
        scored.unscored.setdefault(panel.topic, []).append(note)


def _predictions(panel: Panel) -> list[pd.DataFrame]:
    """A row for each variant and person. An external person's is of all the variant's folds."""
    target, tables = panel.target, []
    names = {"true": "label", "months": "time"} if target.kind != "regression" else {}
    truth = {names.get(name, name): v for name, v in truth_of(target, panel.visits).items()}
    people = panel.visits[["person", "cohort", "subject", "visit"]]
    folds = [None] * len(people) if panel.test_set.external else panel.visits["fold"]
    people = people.assign(fold=pd.array(folds, "Int64"))
    people = people.assign(test_set=panel.test_set.title, task=target.name, **truth)
    for variant, parts in panel.parts.items():
        answers = panel.answers(variant, list(parts))
        values = answers.values
        columns: dict[str, Any] = {"prediction": values[:, 0]}
        if target.classes:
            columns = {f"score_{name}": values[:, k] for k, name in enumerate(target.classes)}
            columns["decision"] = answers.decisions()
        elif target.survival:
            columns = {"risk": values[:, 0], "threshold": answers.cuts[:, 0]}
            columns |= {f"survival_{month}": curve for month, curve in enumerate(values.T[1:])}
        table = people.assign(variant=variant).join(pd.DataFrame(columns))
        tables += [table[answers.answered]] * bool(answers.answered.any())
    return tables


def _variant(label: str, runs: Sequence[Tested], lost: Sequence[Failed]) -> Variant:
    left_out = runs[0].experiment.supervision.left_out if runs else {}
    folds = sorted(run.fold for run in lost if run.fold is not None)
    return Variant([*runs, *lost][0].kind, label, bool(runs), folds, left_out)


def _labels(tested: Sequence[Tested], failed: Sequence[Failed]) -> dict[str, str]:
    """Whatever the job calls it, another group's method is labelled as a reimplementation."""
    labels = {run.variant: run.variant for run in failed}
    for run in tested:
        method, name = run.experiment.job.method, run.variant
        unsaid = method.kind == "comparison" and "reimplementation" not in name.casefold()
        labels[name] = name + f" ({'narrow ' * method.narrow}reimplementation)" * unsaid
    return labels


def _place(run: Cell) -> tuple[bool, str, int]:
    return run.fold is None, run.protocol, run.fold or 0


def _joint_lineage(results: Sequence[Result]) -> Lineage:
    joint, met = Lineage(), []
    for result in results:
        if (lineage := result.lineage()) not in met:
            met.append(lineage)
            joint |= lineage
    return joint


def _summary(results: Sequence[Results]) -> dict[str, dict[str, Any]]:
    """The main job's metrics by task, then by test set."""
    metrics: dict[str, dict[str, Any]] = {}
    for own in results:
        row = own.reference
        if row.variant == MAIN:
            task = own.task + " reliability" * (own.topic == "reliability")
            test_set = own.test_set + row.label.removeprefix(MAIN)
            metrics.setdefault(task, {})[test_set] = row.scores.summary()
    return metrics
