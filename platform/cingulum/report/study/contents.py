"""What a study's report is made from. `workflows.study.scores` gives the `Results`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from cingulum.metrics.comparison import Comparison
from cingulum.report.contents import Scores
from cingulum.report.tables import Table

Topic = Literal["diagnosis", "biomarkers", "classes", "numbers", "prognosis", "reliability"]


@dataclass(frozen=True)
class Row:
    variant: str
    name: str  # with what a reader must know: reimplementation, failed folds
    adapted: bool
    scores: Scores
    tests: Sequence[Comparison] = ()  # against the first row of its block, the headline's first

    @property
    def label(self) -> str:
        return self.name + " (adapted)" * self.adapted


@dataclass(frozen=True)
class Block:
    """Rows that are scored on the same visits and folds. The first is the reference."""

    scope: str  # such as "fold 0"
    rows: Sequence[Row]


@dataclass(frozen=True)
class Family:
    """The rows of one table, whose tests are corrected together."""

    blocks: Sequence[Block] = ()
    failed: Sequence[str] = ()  # labels of rows without a finished run
    absent: Mapping[str, str] = field(default_factory=dict)  # why other rows have no scores


@dataclass(frozen=True)
class Results:
    """One task on one test set. The first block of `methods` has all its subjects."""

    task: str
    topic: Topic
    test_set: str
    methods: Family
    ablations: Family
    common: Block | None  # every method, on the subjects that they all score
    share: bool  # whether the test set is one cohort's share of another

    @property
    def headline(self) -> str:
        return next(iter(self.reference.scores.metrics))

    @property
    def reference(self) -> Row:
        return self.methods.blocks[0].rows[0]


@dataclass(frozen=True)
class StudyReport:
    """Text is shown as given, so it must name no subject and hold no secret."""

    job: str
    synthetic: bool
    participant_level: bool
    variants: Mapping[str, str]  # each one's kind, in the order of the rows
    results: Sequence[Results]
    unscored: Mapping[Topic, Sequence[str]]  # why a task has no results on a test set
    runs: int
    failed: Sequence[str] = ()  # titles of runs
    tables: Mapping[str, Sequence[Table]] = field(default_factory=dict)  # more, by section
    links: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by section, then text
    notes: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    acknowledgements: Sequence[str] = ()
