"""What a study hands to its report: the runs that were tested, and those that failed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cingulum.workflows.study.settings import Kind

if TYPE_CHECKING:
    from cingulum.workflows.experiment import Experiment
    from cingulum.workflows.people import People


@dataclass(frozen=True)
class Cell:
    """One run's place in a study. Runs of one protocol and fold have the same split."""

    variant: str  # the row's label
    kind: Kind
    protocol: str  # "cross-validation", or a transfer such as "trained on adni"
    fold: int | None  # None in a transfer, where every test set is an external cohort

    @property
    def title(self) -> str:
        return f"{self.variant}, {place_title(self.protocol, self.fold)}"


@dataclass(frozen=True)
class Tested(Cell):
    __test__ = False  # for pytest

    experiment: "Experiment"  # complete
    people: "People"


@dataclass(frozen=True)
class Failed(Cell):
    reason: str


def place_title(protocol: str, fold: int | None) -> str:
    return protocol if fold is None else f"fold {fold}"
