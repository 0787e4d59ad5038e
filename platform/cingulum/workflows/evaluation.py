"""Each test person's prediction at their index visit, and its scores."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cingulum.inference.description import Description
from cingulum.inference.folder import read_description
from cingulum.inference.heads import Head
from cingulum.learning.hazards import risk_of
from cingulum.learning.targets import Target
from cingulum.metrics.decisions import choose_thresholds, decide
from cingulum.metrics.suites import CONVERSION
from cingulum.metrics.survival import cases_and_controls
from cingulum.metrics.weights import Array, Undefined
from cingulum.report.contents import Scores
from cingulum.workflows.experiment import Experiment
from cingulum.workflows.outputs import read_outputs
from cingulum.workflows.scoring import (
    DIVISIONS,
    score_classification,
    score_regression,
    score_survival,
)

HELD_OUT = "held-out subjects"
_IDS = ["subject", "cohort", "person", "test_set"]
_MONTHS = int(CONVERSION) + 1


@dataclass(frozen=True)
class Answers:
    """One task's calibrated answers for some visits. The mean of several models' is an ensemble's.

    A row of `values` holds the classes' probabilities, or the number, or the risk score and then
    survival at months 0 to 36. It is NaN where the method lacks a scan that it needs. A row of
    `cuts` holds the classes' thresholds, or the training mean, or the threshold for conversion.
    """

    target: Target
    visits: pd.DataFrame
    values: Array
    cuts: Array

    @property
    def answered(self) -> Array:
        return np.isfinite(self.values[:, 0])

    def take(self, rows: Array) -> "Answers":
        return Answers(self.target, self.visits.iloc[rows], self.values[rows], self.cuts[rows])

    def at_index(self) -> "Answers":
        """Keep the one visit at which each person is scored, whichever method answers."""
        rows = self.target.index_rows(self.visits)
        return self.take(rows[self.answered[rows]])

    def decisions(self) -> Array:
        return np.array(self.target.classes)[decide(self.values, self.cuts)]

    def scores(self, subgroups: bool = True) -> Scores:
        """Score visits that are all answered, one for each person."""
        target, truth = self.target, truth_of(self.target, self.visits)
        table = self.visits.filter(["person", "fold", *DIVISIONS * subgroups])
        if target.classes:
            table = table.assign(truth=truth["true"], prediction=self.decisions())
            return score_classification(table, self.values, target.classes)
        table = table.assign(prediction=self.values[:, 0])
        if not target.survival:
            return score_regression(table.assign(truth=truth["true"]), self.cuts[:, 0])
        ours = target.columns == ("months_to_event", "event")
        table = table.assign(
            months_to_event=truth["months"],
            event=truth["event"],
            censored_by=self.visits["censored_by"] if ours else None,
            threshold=self.cuts[:, 0],
        )
        months = np.flatnonzero(np.isfinite(self.values[:, 1:]).all(axis=0))
        return score_survival(table, self.values[:, 1 + months], months)


def described(experiment: Experiment) -> Description:
    return read_description(experiment.results["finetune"].folder / "model")


def read_answers(
    experiment: Experiment, heads: tuple[Head, ...], mri_alone: bool = False
) -> list[Answers]:
    """Return each head's answers for every visit of the test people."""
    visits, answers = experiment.testing.visits, []
    targets = [head.target for head in heads]
    outputs = read_outputs(experiment.results["evaluate"], visits, targets, mri_alone)
    with_pet = _with_pet(visits) & (not mri_alone)
    for head, output in zip(heads, outputs, strict=True):
        target = head.target
        rows = np.isfinite(output).all(axis=1)
        known = _values(head, output[rows], with_pet[rows])
        values = np.full((len(visits), known.shape[1]), np.nan)
        values[rows] = known
        cuts = head.thresholds or [
            _conversion_threshold(experiment, head) if target.survival else target.mean
        ]
        answers.append(Answers(target, visits, values, np.tile(cuts, (len(visits), 1))))
    return answers


def is_adapted(experiment: Experiment, description: Description, visits: pd.DataFrame) -> bool:
    """Say whether a fitted stage saw scans of one test set's people, or their external cohort."""
    first, seen = visits.iloc[0], {cohort.name for cohort in description.provenance.cohorts}
    if first["split"] == "external" and first["cohort"] in seen:
        return True
    return bool(experiment.adapted) and bool(visits["person"].isin(experiment.adapted).any())


def rows_by_test_set(experiment: Experiment) -> dict[str, Array]:
    """Return the rows of the test people's visits: held-out, then each external cohort's."""
    visits, description, sets = experiment.testing.visits, described(experiment), {}
    names = visits["cohort"].where(visits["split"] == "external", HELD_OUT)
    for name in sorted(set(names), key=lambda name: (name != HELD_OUT, name)):
        rows = np.flatnonzero(names == name)
        sets[name + " (adapted)" * is_adapted(experiment, description, visits.iloc[rows])] = rows
    return sets


def truth_of(target: Target, visits: pd.DataFrame) -> dict[str, Array]:
    """Return what happened, by the ending of its column in the predictions table."""
    values = target.values(visits)
    if target.survival:
        return {"months": values[:, 0], "event": values[:, 1].astype(int)}
    if target.classes:
        return {"true": np.array(target.classes)[values[:, 0].astype(int)]}
    return {"true": values[:, 0]}


def predictions_table(experiment: Experiment) -> pd.DataFrame:
    """Return a row for each person and test set, and each task's columns where it scores them."""
    visits, heads = experiment.testing.visits, described(experiment).heads
    outputs = read_outputs(experiment.results["evaluate"], visits, [head.target for head in heads])
    sets, tasks = rows_by_test_set(experiment), []
    for head, output in zip(heads, outputs, strict=True):
        name, parts = head.target.name, []
        for test_set, members in sets.items():
            rows = members[head.target.index_rows(visits.iloc[members])]
            if len(rows := rows[np.isfinite(output[rows]).all(axis=1)]):
                own = visits.iloc[rows]
                more = truth_of(head.target, own) | {"visit": own["visit"].to_numpy()}
                columns = head.columns(output[rows], _with_pet(own))
                columns |= {f"{name}_{ending}": values for ending, values in more.items()}
                index = pd.MultiIndex.from_frame(own.assign(test_set=test_set)[_IDS])
                parts.append(pd.DataFrame(columns, index).convert_dtypes())
        tasks += [pd.concat(parts)] if parts else []
    table = pd.concat(tasks, axis=1)
    return table.reset_index().sort_values(["test_set", "person"], ignore_index=True)


def _with_pet(visits: pd.DataFrame) -> Array:
    return visits["pet_volume"].notna().to_numpy()


def _values(head: Head, outputs: Array, with_pet: Array) -> Array:
    target = head.target
    if target.classes:
        return head.probabilities(outputs, with_pet)
    if not target.survival:
        return head.columns(outputs, with_pet)[target.name][:, None]
    curves = head.survival(outputs)[:, :_MONTHS]
    unknown = np.full((len(curves), _MONTHS - curves.shape[1]), np.nan)
    return np.column_stack([risk_of(target, outputs), curves, unknown])


def _conversion_threshold(experiment: Experiment, head: Head) -> float:
    """The predicted chance of conversion that best tells the validation people apart, or NaN."""
    visits, target = experiment.development.visits, head.target
    visits = visits[visits["split"] == "validation"]
    visits = visits.iloc[target.index_rows(visits)]
    (outputs,) = read_outputs(experiment.results["evaluate"], visits, [target])
    known = np.isfinite(outputs).all(axis=1)
    stable = _values(head, outputs[known], _with_pet(visits)[known])[:, -1]
    if np.isnan(stable).any():
        return np.nan
    months, event = target.values(visits)[known].T
    with suppress(Undefined):
        ones = np.ones((len(stable), 1))
        weights, case, stable = cases_and_controls(ones, months, event == 1, stable, CONVERSION)
        chances = np.column_stack([stable, 1 - stable])
        return float(choose_thresholds(case.astype(int), chances, weights[:, 0])[1])
    return np.nan
