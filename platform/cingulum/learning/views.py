"""The unit of the sampling plan: the views that one step encodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from cingulum.records.visits import MODALITIES

MRI, PET = range(2)  # positions in MODALITIES


class Part(IntEnum):
    """What a view is for."""

    ANCHOR = 0
    KEY = 1  # a second view of an anchor's scan, for the momentum encoder
    OTHER = 2  # another visit of the anchor's person


@dataclass(frozen=True)
class Views:
    """Parallel arrays with one entry per view. Every rank knows all of them."""

    row: np.ndarray  # position in the visit table
    modality: np.ndarray
    part: np.ndarray
    draws: np.ndarray | None = None  # [views, k] uniform numbers for augmentation; None: none

    @classmethod
    def of(cls, rows: np.ndarray, present: np.ndarray, part: Part = Part.ANCHOR) -> "Views":
        """Take one view of each scan at `rows`. `present` is the result of `scans_present`."""
        position, modality = np.nonzero(present[rows])
        return cls(rows[position], modality, np.full(len(position), part))

    @classmethod
    def joined(cls, groups: "Sequence[Views]") -> "Views":
        fields = zip(*((group.row, group.modality, group.part) for group in groups), strict=True)
        return cls(*map(np.concatenate, fields))

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Views":
        draws = None if self.draws is None else self.draws[chosen]
        return Views(self.row[chosen], self.modality[chosen], self.part[chosen], draws)

    def pieces(self, size: int) -> "Iterator[Views]":
        return (self[start : start + size] for start in range(0, len(self), size))

    def where(self, modality: int, part: Part) -> np.ndarray:
        return np.flatnonzero((self.modality == modality) & (self.part == part))

    def share(self, rank: int, world: int) -> np.ndarray:
        """Return the views that `rank` encodes.

        Scans are dealt out in turn, those with most views first, so that ranks get nearly equal
        work and no scan is fetched by two of them.
        """
        scans, scan_of, counts = np.unique(
            self.modality * (self.row.max(initial=0) + 1) + self.row,
            return_inverse=True,
            return_counts=True,
        )
        turn = np.empty(len(scans), dtype=int)
        turn[np.argsort(-counts, kind="stable")] = np.arange(len(scans))
        return np.flatnonzero(turn[scan_of] % world == rank)


def scans_present(visits: pd.DataFrame) -> np.ndarray:
    """Return bool [visits, 2]: whether each has an MRI, and a PET."""
    return visits[[f"{modality}_volume" for modality in MODALITIES]].notna().to_numpy()
