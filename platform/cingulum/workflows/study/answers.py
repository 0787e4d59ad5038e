"""What every model of a study answers, lined up on the visits at which people are scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from cingulum.learning.targets import Target
from cingulum.learning.tasks import PET_DERIVED
from cingulum.metrics.weights import Array
from cingulum.records.errors import InputError
from cingulum.report.study.contents import Topic
from cingulum.workflows.evaluation import Answers, described, is_adapted, read_answers
from cingulum.workflows.scoring import DIVISIONS
from cingulum.workflows.study.tested import Tested

Fold = int | None
_Task = tuple[Topic, str, tuple[str, ...], tuple[str, ...]]  # with its name, columns and classes
_COLUMNS = [
    *("person", "subject", "visit", "split", "days", "diagnosis", "censored_by"),
    *("mri_volume", "pet_volume", *DIVISIONS),
]


class Part(NamedTuple):
    """One model's answers, and the rows of a table of visits that they are for."""

    rows: Array
    values: Array
    cuts: Array


@dataclass(frozen=True)
class TestSet:
    __test__ = False  # for pytest

    title: str
    cohorts: tuple[str, ...]
    external: bool
    whole: str | None = None  # of one cohort's share of a cross-validation: the title of it all


@dataclass(frozen=True)
class Panel:
    """One task on one test set. `visits` are the index visits, or for reliability every MRI."""

    test_set: TestSet
    topic: Topic
    target: Target
    visits: pd.DataFrame
    parts: dict[str, dict[Fold, Part]]  # by variant
    adapted: set[str] = field(default_factory=set)  # variants

    def answers(self, variant: str, folds: Sequence[Fold]) -> Answers:
        """A held-out person is answered by their own fold, and any other by the mean of `folds`."""
        parts, size = [self.parts[variant][fold] for fold in folds], len(self.visits)
        values, cuts = (np.zeros((size, array.shape[1])) for array in parts[0][1:])
        models = np.zeros((size, 1))
        for part in parts:
            values[part.rows] += part.values
            cuts[part.rows] += part.cuts
            models[part.rows] += 1
        models[models == 0] = np.nan
        return Answers(self.target, self.visits, values / models, cuts / models)


def topic_of(target: Target) -> Topic:
    column = target.columns[0].casefold()
    if not target.classes:
        return "prognosis" if target.survival else "numbers"
    return (
        "diagnosis"
        if column == "diagnosis"
        else "biomarkers"
        if column in PET_DERIVED
        else "classes"
    )


def panels(runs: Sequence[Tested]) -> Iterator[Panel]:
    """Return each task on each test set of one protocol. Give the main job's runs first."""
    visits, rows = _line_up(runs)
    descriptions = [described(run.experiment) for run in runs]
    # Tasks of one name are the same task only if they predict the same thing.
    targets: dict[_Task, tuple[Topic, Target]] = {}
    parts: dict[_Task, dict[str, dict[Fold, Part]]] = {}
    for run, description, places in zip(runs, descriptions, rows, strict=True):
        found = [(topic_of(a.target), a) for a in read_answers(run.experiment, description.heads)]
        if heads := tuple(h for h in description.heads if topic_of(h.target) == "diagnosis"):
            (alone,) = read_answers(run.experiment, heads[:1], mri_alone=True)
            found.append(("reliability", alone))
        for topic, answers in found:
            target, known = answers.target, answers.answered
            key = topic, target.name, target.columns, target.classes
            targets.setdefault(key, (topic, target))
            part = Part(places[known], answers.values[known], answers.cuts[known])
            parts.setdefault(key, {}).setdefault(run.variant, {})[run.fold] = part

    for test_set, members in _test_sets(runs[0], visits):
        own = visits.iloc[members]
        adapted = {
            run.variant
            for run, description in zip(runs, descriptions, strict=True)
            if is_adapted(run.experiment, description, own)
        }
        for key, (topic, target) in targets.items():
            every_mri = np.flatnonzero(own["mri_volume"].notna())
            kept = members[every_mri if topic == "reliability" else target.index_rows(own)]
            place = np.full(len(visits), -1)
            place[kept] = np.arange(len(kept))
            within = {
                variant: {fold: _within(part, place) for fold, part in folds.items()}
                for variant, folds in parts[key].items()
            }
            scored = visits.iloc[kept].reset_index(drop=True)
            yield Panel(test_set, topic, target, scored, within, adapted)


def _within(part: Part, place: Array) -> Part:
    rows = place[part.rows]
    return Part(rows[rows >= 0], part.values[rows >= 0], part.cuts[rows >= 0])


def _line_up(runs: Sequence[Tested]) -> tuple[pd.DataFrame, list[Array]]:
    """Return each test visit once, with its `fold`, and the rows of each run among them."""
    labels = [c for run in runs for t in run.experiment.supervision.targets for c in t.columns]
    columns = list(dict.fromkeys(_COLUMNS + labels))
    tables, rows = [], []
    places: dict[tuple[str, str], int] = {}
    tested_in: dict[str, Fold] = {}
    for run in runs:
        own, known = run.experiment.testing.visits, len(places)
        ids = zip(own["cohort"].tolist(), own["visit"].tolist(), strict=True)
        rows.append(np.array([places.setdefault(name, len(places)) for name in ids], int))
        held = (own["split"] != "external").to_numpy(bool)
        if any(tested_in.setdefault(p, run.fold) != run.fold for p in own["person"][held].tolist()):
            raise InputError(f"{run.title} tests people of another fold, so they cannot be scored.")
        if (new := rows[-1] >= known).any():
            tables.append(own.filter(columns).assign(fold=np.where(held, run.fold or 0, 0))[new])
    empty = runs[0].experiment.testing.visits.filter(columns).assign(fold=0)[:0]
    return pd.concat(tables or [empty], ignore_index=True), rows


def _test_sets(run: Tested, visits: pd.DataFrame) -> Iterator[tuple[TestSet, Array]]:
    trained = " + ".join(sorted(set(run.experiment.development.visits["cohort"])))
    external = (visits["split"] == "external").to_numpy(bool)
    whole = f"{trained}, {run.protocol}"
    held, outside = (tuple(sorted(set(visits["cohort"][rows]))) for rows in (~external, external))
    if held:
        yield TestSet(whole, held, False), np.flatnonzero(~external)
    for name in held if len(held) > 1 else ():
        share = TestSet(f"{trained} → {name}, {run.protocol}", (name,), False, whole)
        yield share, np.flatnonzero(visits["cohort"] == name)
    for name in outside:
        title = f"{trained} → {name}{', ensemble' * (run.fold is not None)}"
        yield TestSet(title, (name,), True), np.flatnonzero(visits["cohort"] == name)
