"""Writes a run's predictions table and report."""

from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from itertools import product
from typing import Any

from cingulum.records.lineage import Lineage
from cingulum.records.sheets import sheet_bytes
from cingulum.report.contents import Evaluation, RunReport, Training
from cingulum.report.run import render_report
from cingulum.store.results import Result
from cingulum.workflows.evaluation import (
    described,
    predictions_table,
    read_answers,
    rows_by_test_set,
)
from cingulum.workflows.experiment import TITLES, Experiment
from cingulum.workflows.job import Job
from cingulum.workflows.model_writing import write_card
from cingulum.workflows.people import People

_SCORES = {"pretrain": "Linear probe", "finetune": "Validation score"}
_LIBRARIES = ("cingulum", "torch", "ray", "monai", "numpy", "nibabel", "scipy", "deepbet")
_SPLITS = {"train": "Training", "validation": "Validation", "test": "Test", "external": "External"}


@dataclass(frozen=True)
class Written:
    report: str
    predictions: str | None
    synthetic: bool
    metrics: dict[str, dict[str, Any]]  # by task, then by test set


def write_report(experiment: Experiment, people: People) -> Written:
    """Score the test people, and write into the folder of the experiment's last stage."""
    stage, last = list(experiment.results.items())[-1]
    terms, notes = experiment.terms[stage], list(experiment.notes)
    evaluations, predictions = [], None
    if stage == "evaluate":
        description, sets = described(experiment), rows_by_test_set(experiment)
        notes += description.notes
        every = read_answers(experiment, description.heads)
        for (test_set, rows), answers in product(sets.items(), every):
            name, scored = answers.target.name, answers.take(rows).at_index()
            if len(scored.visits):
                evaluations.append(Evaluation(name, test_set, scored.scores()))
            else:
                notes.append(
                    f"{name} is undefined on {test_set}: no one there has a label for it and the "
                    "scans that it needs."
                )
        if evaluations:
            last.folder.write("predictions.csv", sheet_bytes(predictions_table(experiment)))
            predictions = last.folder.path("predictions.csv")

    trained = {name: experiment.results[name] for name in TITLES if name in experiment.results}
    report = RunReport(
        job=experiment.job.name,
        synthetic=any(cohort.synthetic for cohort in last.lineage().cohorts),
        participant_level=terms.share_participant_level,
        evaluations=evaluations,
        counts=subject_counts(experiment, people),
        notes=[*notes, *terms.manuscript_reviews],
        training=[_training(result) for result in trained.values() if result.summary()["history"]],
        settings=shown_settings(experiment.job),
        versions=versions(last.lineage()),
        compute={TITLES[name]: _compute(result.summary()) for name, result in trained.items()},
        acknowledgements=terms.acknowledgements,
    )
    last.folder.write("report.html", render_report(report).encode())
    if stage == "evaluate":
        write_card(experiment.results["finetune"].folder / "model", report)
    metrics: dict[str, dict[str, Any]] = {}
    for evaluation in evaluations:
        metrics.setdefault(evaluation.task, {})[evaluation.test_set] = evaluation.scores.summary()
    return Written(last.folder.path("report.html"), predictions, report.synthetic, metrics)


def shown_settings(job: Job) -> dict[str, Any]:
    """A job's settings without the cluster's address, which can hold a secret."""
    return job.model_dump(mode="json", exclude={"resources": {"address"}})


def versions(lineage: Lineage) -> dict[str, str]:
    cohorts = {f"cohort {c.name}": f"{c.version} ({c.licence})" for c in lineage.cohorts}
    return {name: version(name) for name in _LIBRARIES} | cohorts


def worker_hours(summary: dict[str, Any]) -> float:
    return float(summary["seconds"] * summary["workers"] / 3600)


def hardware(summary: dict[str, Any]) -> str:
    precision = "bfloat16" if summary["bfloat16"] else "float32"
    return f"{summary['workers']} × {summary['device']} in {precision}"


def subject_counts(experiment: Experiment, people: People) -> dict[str, int]:
    """The number of people at each step."""
    tables = experiment.development.visits, experiment.testing.visits
    counts = {"Passed quality control": len({p for table in tables for p in table["person"]})}
    for split, title in _SPLITS.items():
        if count := sum(table["person"][table["split"] == split].nunique() for table in tables):
            counts[title] = count
    return people.counts | counts


def _training(result: Result) -> Training:
    summary = result.summary()
    watched = {"rank/mri": "MRI embedding rank", "rank/pet": "PET embedding rank"}
    titles = watched | {"score": "validation"}
    history = [
        {
            titles.get(name, name.removeprefix("loss/")): value
            for name, value in record.items()
            if not name.startswith(("score/", "spread/", "gradient_norm"))
        }
        for record in summary["history"]
    ]
    present = [name for name in watched.values() if name in history[-1]]
    stage = result.stage
    return Training(TITLES[stage], history, summary["best_step"], _SCORES[stage], present)


def _compute(summary: dict[str, Any]) -> str:
    time = timedelta(seconds=round(summary["seconds"]))
    return f"{time} on {hardware(summary)} ({worker_hours(summary):.2f} worker hours)"
