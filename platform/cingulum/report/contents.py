"""What a run's report is made from. `workflows.scoring` gives the `Scores`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from cingulum.metrics.bootstrap import Estimate, Estimates
from cingulum.metrics.weights import Array


@dataclass(frozen=True)
class ClassPredictions:
    truth: Array  # [n] class numbers
    probabilities: Array  # [n, K]
    classes: Sequence[str]


@dataclass(frozen=True)
class NumberPredictions:
    truth: Array  # [n]
    prediction: Array  # [n]


@dataclass(frozen=True)
class RiskPredictions:
    months: Array  # [n] to the event or to censoring
    event: Array  # [n] bool
    risk: Array  # [n]


Predictions = ClassPredictions | NumberPredictions | RiskPredictions


@dataclass(frozen=True)
class Subgroup:
    by: str  # such as "site"
    name: str
    people: int
    rarest: int  # people with the rarest outcome that occurs: a class, an event or censoring
    metrics: dict[str, Estimate]


@dataclass(frozen=True)
class Scores:
    """One task on one test set. The first of `metrics` is the headline."""

    metrics: Estimates
    counts: dict[str, int]  # people by class, or by event and reason for censoring
    subgroups: list[Subgroup]
    notes: list[str]
    predictions: Predictions
    folds: Array  # [n]

    @property
    def people(self) -> int:
        return len(self.folds)

    @property
    def tally(self) -> str:
        names = {"0": "negative", "1": "positive"} if list(self.counts) == ["0", "1"] else {}
        return ", ".join(
            f"{count:,} {names.get(name, 'of class ' * name[:1].isdigit() + name)}"
            for name, count in self.counts.items()
        )

    def summary(self) -> dict[str, Any]:
        """The overall counts and metrics as JSON values: no subgroup, and no one's prediction."""
        metrics = {name: asdict(estimate) for name, estimate in self.metrics.items()}
        return {"people": self.people, "counts": self.counts, "metrics": metrics}


@dataclass(frozen=True)
class Evaluation:
    task: str
    test_set: str  # such as "held-out subjects", or an external cohort's name
    scores: Scores
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Training:
    """One stage's log.

    Each record of `history` has `step`, and any of `validation`, `volumes_per_second`, `data_wait`
    (a share of the time, 0 to 1) and the keys in `watched`. Every other number is a loss term.
    """

    stage: str
    history: Sequence[Mapping[str, Any]]
    chosen_step: int | None = None
    validation: str = "Validation score"  # what `validation` measures
    watched: Sequence[str] = ()  # keys that get a plot of their own, such as "embedding_rank"


@dataclass(frozen=True)
class RunReport:
    """Text is shown as given, so it must name no subject and hold no secret."""

    job: str
    synthetic: bool  # whether any cohort behind the model or the test sets is
    participant_level: bool  # whether the licences allow sharing participant-level data
    evaluations: Sequence[Evaluation] = ()
    counts: Mapping[str, int] = field(default_factory=dict)  # subjects at each step, in order
    notes: Sequence[str] = ()
    training: Sequence[Training] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON values
    versions: Mapping[str, str] = field(default_factory=dict)
    compute: Mapping[str, str] = field(default_factory=dict)  # such as {"Workers": "2 on CPU"}
    acknowledgements: Sequence[str] = ()
