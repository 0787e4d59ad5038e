"""Finding results by what is behind them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

from cingulum.records.lineage import Lineage
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace


@dataclass(frozen=True)
class Trace:
    """A run's stage or a model, described without naming anyone."""

    stage: str
    key: str
    path: str
    complete: bool
    cohorts: list[str]  # as name@version
    people: dict[str, int]  # by what they were used for

    @classmethod
    def of(cls, result: Result, lineage: Lineage) -> "Trace":
        cohorts = [f"{ref.name}@{ref.version}" for ref in lineage.cohorts]
        people = {str(role): len(group) for role, group in lineage.people.items()}
        return cls(result.stage, result.key, result.folder.uri, result.complete, cohorts, people)


def lineages(workspace: Workspace) -> list[tuple[Result, Lineage]]:
    """Return every result that has begun, with its lineage."""
    return [(result, result.lineage()) for result in Result.every(workspace)]


def traces(workspace: Workspace, wanted: Callable[[Lineage], bool]) -> list[Trace]:
    return [Trace.of(result, lineage) for result, lineage in lineages(workspace) if wanted(lineage)]


def involves(lineage: Lineage, people: Iterable[str]) -> bool:
    return not set(people).isdisjoint(chain(*lineage.people.values()))
