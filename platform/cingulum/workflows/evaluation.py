"""Each test person's prediction at their index visit, and its scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cingulum.inference.heads import Head
from cingulum.inference.model import read_description
from cingulum.report.contents import Scores
from cingulum.workflows.experiment import Experiment
from cingulum.workflows.outputs import read_outputs
from cingulum.workflows.scoring import score_classification, score_regression, score_survival

HELD_OUT = "held-out subjects"
_IDS = ["subject", "cohort", "person", "test_set"]


@dataclass(frozen=True)
class Tested:
    """One head on some visits of one test set."""

    head: Head
    test_set: str
    visits: pd.DataFrame
    outputs: np.ndarray

    @property
    def with_pet(self) -> np.ndarray:
        return self.visits["pet_volume"].notna().to_numpy()

    def at_index(self) -> "Tested":
        """Keep the one visit at which each person is scored."""
        rows = self.head.target.index_rows(self.visits)
        visits = self.visits.iloc[rows].reset_index(drop=True)
        return Tested(self.head, self.test_set, visits, self.outputs[rows])

    def truth(self) -> dict[str, np.ndarray]:
        """Return what happened, by the ending of its column in the predictions table."""
        target = self.head.target
        values = target.values(self.visits)
        if target.survival:
            return {"months": values[:, 0], "event": values[:, 1].astype(int)}
        if target.classes:
            return {"true": np.array(target.classes)[values[:, 0].astype(int)]}
        return {"true": values[:, 0]}

    def scores(self) -> Scores:
        head, target, truth = self.head, self.head.target, self.truth()
        table = self.visits[["person", "cohort", "site", "tracer", "sex", "age"]]
        first = head.columns(self.outputs, self.with_pet)[target.name]
        if target.survival:
            ours = target.columns == ("months_to_event", "event")
            table = table.assign(
                prediction=first,
                months_to_event=truth["months"],
                event=truth["event"],
                censored_by=self.visits["censored_by"] if ours else None,
            )
            curves = head.survival(self.outputs)
            return score_survival(table, curves, np.arange(curves.shape[1]))
        table = table.assign(truth=truth["true"], prediction=first)
        if target.kind == "regression":
            return score_regression(table, target.mean)
        chances = head.probabilities(self.outputs, self.with_pet)
        table = table.assign(prediction=head.decisions(chances))
        return score_classification(table, chances, target.classes)


def tested_visits(experiment: Experiment) -> list[Tested]:
    """Return each task's outputs for all visits of each test set: held-out, then external."""
    visits = experiment.testing.visits
    heads = read_description(experiment.results["finetune"].folder / "model").heads
    outputs = read_outputs(experiment.results["evaluate"], visits, [head.target for head in heads])
    names = visits["cohort"].where(visits["split"] == "external", HELD_OUT)
    tested = []
    for name in sorted(set(names), key=lambda name: (name != HELD_OUT, name)):
        rows = np.flatnonzero(names == name)
        own = visits.iloc[rows].reset_index(drop=True)
        label = f"{name} (adapted)" if experiment.adapted & set(own["person"]) else name
        tested += [Tested(h, label, own, o[rows]) for h, o in zip(heads, outputs, strict=True)]
    return tested


def predictions_table(scored: list[Tested]) -> pd.DataFrame:
    """Return a row for each person and test set, and each task's columns where it scores them."""
    tasks: dict[str, list[pd.DataFrame]] = {}
    for tested in scored:
        name = tested.head.target.name
        more = tested.truth() | {"visit": tested.visits["visit"].to_numpy()}
        columns = tested.head.columns(tested.outputs, tested.with_pet)
        columns |= {f"{name}_{ending}": values for ending, values in more.items()}
        index = pd.MultiIndex.from_frame(tested.visits.assign(test_set=tested.test_set)[_IDS])
        tasks.setdefault(name, []).append(pd.DataFrame(columns, index).convert_dtypes())
    table = pd.concat([pd.concat(parts) for parts in tasks.values()], axis=1)
    return table.reset_index().sort_values(["test_set", "person"], ignore_index=True)
