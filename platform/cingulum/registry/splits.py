"""Splits by person, stratified by diagnosis and site.

People stand in one line, ordered by diagnosis, then site, then a seeded hash. A part takes evenly
spaced places in that line. So its size is exact, and every diagnosis, and every site within one,
gives its share of the test set to within one person, however many tiny strata there are.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.registry.settings import SplitSettings
from cingulum.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_FORMAT = 1


@dataclass(frozen=True)
class Split:
    """Three sorted, disjoint groups of people. `key` changes whenever one of them does."""

    train: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...]

    @property
    def key(self) -> str:
        return content_key("split", self.train, self.validation, self.test)


def make_split(workspace: Workspace, visits: "pd.DataFrame", settings: SplitSettings) -> Split:
    """Split the people who have an image, and store the split as `splits/<key>.json`."""
    line = _line_up(visits, settings.seed)
    if settings.folds:
        test = line[settings.fold :: settings.folds]
    else:
        test = _evenly(line, _size(settings.test, len(line)), _draw(settings.seed, "test"))
    if settings.folds:  # Else validation could be another fold, and two folds could train alike.
        line = _line_up(visits, settings.seed, settings.fold)
    rest = _without(line, test)
    wanted = _size(settings.validation, len(line))
    if len(rest) <= wanted or len(line) < (settings.folds or 0):
        raise InputError(
            f"{len(line)} people have an image, too few for this split. "
            "Add people, or ask for fewer folds or smaller validation and test shares."
        )
    validation = _evenly(rest, wanted, _draw(settings.seed, "validation", settings.fold))
    split = Split(*(tuple(sorted(p)) for p in (_without(rest, validation), validation, test)))
    record = {"format": _FORMAT, "settings": settings.model_dump(), **vars(split)}
    workspace.write_json(f"splits/{split.key}.json", record)
    return split


def _line_up(visits: "pd.DataFrame", seed: int, *salt: int) -> list[str]:
    """Order people by the first diagnosis and site of their imaged visits, then at random."""
    imaged = visits[visits["mri"].notna() | visits["pet"].notna()]
    ordered = imaged.sort_values(["days", "diagnosis", "site"])
    first = ordered.groupby("person")[["diagnosis", "site"]].first().fillna("")
    places = (
        (_draw(seed, diagnosis), _draw(seed, diagnosis, site), _draw(seed, person, *salt), person)
        for person, diagnosis, site in first.itertuples()
    )
    return [place[-1] for place in sorted(places)]


@lru_cache(maxsize=100_000, typed=True)  # Every fold of a study lines the same people up.
def _draw(seed: int, *names: object) -> int:
    """Return a random number that is the same on every machine and in every library version."""
    return int(content_key(seed, *names), 16)


def _size(share: float, people: int) -> int:
    return max(1, round(share * people)) if share else 0


def _evenly(line: list[str], count: int, draw: int) -> list[str]:
    """Take `count` evenly spaced people. Everyone has the same chance over `draw`."""
    return [line[(i * len(line) + draw % len(line)) // count] for i in range(count) if line]


def _without(line: list[str], taken: list[str]) -> list[str]:
    gone = set(taken)
    return [person for person in line if person not in gone]
