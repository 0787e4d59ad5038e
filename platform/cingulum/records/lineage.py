"""Who and what is behind a fitted thing. Leakage checks and licence checks both read it."""

from collections.abc import Iterable
from typing import Literal

from cingulum.records.keys import content_key
from cingulum.records.settings import Settings

Role = Literal[
    "harmonisation",
    "pretraining",
    "checkpoint choice",
    "search",
    "fine-tuning",
    "early stopping",
    "calibration",
    "scoring",
]


class CohortRef(Settings):
    """One version of a registered cohort, and the licence that it was registered under."""

    name: str
    version: str
    licence: str
    synthetic: bool = False


class Lineage(Settings):
    """The cohorts behind a result, and the people by what they were used for.

    A result's lineage includes those of the results that it was made from. Every role but
    `scoring` fits or chooses something.
    """

    format: Literal[1] = 1
    cohorts: tuple[CohortRef, ...] = ()
    people: dict[Role, tuple[str, ...]] = {}  # noqa: RUF012

    @classmethod
    def of(cls, role: Role, people: Iterable[str], cohorts: Iterable[CohortRef]) -> "Lineage":
        """Record one use of some people."""
        return cls() | cls(cohorts=tuple(cohorts), people={role: tuple(people)})

    def __or__(self, other: "Lineage") -> "Lineage":
        cohorts = sorted({*self.cohorts, *other.cohorts}, key=lambda c: [*c.model_dump().values()])
        people = {
            role: tuple(sorted({*self.people.get(role, ()), *other.people.get(role, ())}))
            for role in sorted({*self.people, *other.people})
        }
        return Lineage(cohorts=tuple(cohorts), people=people)

    @property
    def key(self) -> str:
        """Names this lineage without naming anyone in it."""
        return content_key(self)
