"""The small half of a harmoniser for one modality: what each scan is to have done to it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cingulum.harmonize.histogram import QUANTILES
from cingulum.harmonize.tracers import tracer_map
from cingulum.records.errors import InputError
from cingulum.records.settings import Settings
from cingulum.records.tracers import tracer_family, tracer_name
from cingulum.records.visits import Modality

COVARIATES = ("age", "sex")  # all that is read about a person when a harmoniser is applied

# The layout of a row.
GAIN, OFFSET, SLOT = 0, 1, 2
COVARIATE_COLUMNS = slice(3, 3 + len(COVARIATES))
LANDMARK_COLUMNS = slice(COVARIATE_COLUMNS.stop, COVARIATE_COLUMNS.stop + len(QUANTILES))
ROW_WIDTH = LANDMARK_COLUMNS.stop

Treatment = Literal["mean and variance", "mean only", "pooled", "adapted", "too few", "none"]
UNSEEN = "unseen scanner: no ComBat shift"
_FLAGS: dict[Treatment, str] = {
    "adapted": "adapted scanner: ComBat shift from its own unlabelled scans",
    "too few": "scanner with too few training people: no ComBat shift",
}


class Source(NamedTuple):
    """A ComBat batch. Two cohorts' scanners are two scanners, even if they share a name."""

    cohort: str
    scanner: str
    tracer: str  # empty for MRI

    def __str__(self) -> str:
        return f"{self.cohort}/{self.scanner}" + (f" ({self.tracer})" if self.tracer else "")


class Scanner(Settings):
    source: Source
    treatment: Treatment
    slot: int | None = None  # its row in ComBat's arrays


class Recipe(Settings):
    """With the defaults, nothing is done."""

    modality: Modality
    tracer: str | None = None  # the commonest in training
    scale_tracers: bool = False
    standard_suvr: bool = True  # as the published maps assume
    reference: tuple[float, ...] | None = None  # the landmarks that histograms are matched to
    centres: dict[str, float] = {}  # noqa: RUF012 (training means of the covariates that are read)
    scanners: tuple[Scanner, ...] = ()

    def rows(
        self, visits: pd.DataFrame, landmarks: np.ndarray | None
    ) -> tuple[np.ndarray, list[str]]:
        """See `Harmoniser.rows`."""
        origins = sources(self.modality, visits)
        rows = np.zeros((len(visits), ROW_WIDTH), np.float32)
        flags: list[list[str]] = [[] for _ in origins]
        rows[:, [GAIN, OFFSET]] = np.reshape([self._scale(s.tracer) for s in origins], (-1, 2))

        if self.reference is not None:
            marks = _first_landmarks(self.modality, visits, landmarks)
            rows[:, LANDMARK_COLUMNS] = marks * rows[:, [GAIN]] + rows[:, [OFFSET]]

        rows[:, SLOT] = -1
        found = {source: self._scanner(source) for source in set(origins)}
        for row, its_flags, source in zip(rows, flags, origins, strict=True):
            scanner = found[source]
            if scanner is None:
                its_flags += [UNSEEN] if self.scanners else []
            else:
                its_flags += [_FLAGS[scanner.treatment]] if scanner.treatment in _FLAGS else []
                row[SLOT] = -1 if scanner.slot is None else scanner.slot

        for column, name in enumerate(COVARIATES, COVARIATE_COLUMNS.start):
            if name in self.centres:
                values = covariate(visits, name)
                rows[:, column] = np.nan_to_num(values - self.centres[name])
                for index in np.flatnonzero(np.isnan(values) & (rows[:, SLOT] >= 0)):
                    flags[index].append(f"no {name}: ComBat took the training mean")
        return rows, ["; ".join(its_flags) for its_flags in flags]

    def _scale(self, tracer: str) -> tuple[float, float]:
        if self.tracer is None:
            return 1.0, 0.0
        if tracer_family(tracer) != tracer_family(self.tracer):
            raise InputError(
                f"PET with {tracer} cannot be mixed with PET with {self.tracer}: they measure "
                f"different things. Use {tracer_family(self.tracer)} tracers only."
            )
        if not self.scale_tracers:
            return 1.0, 0.0
        if tracer != self.tracer and not self.standard_suvr:
            raise InputError(
                f"PET with {tracer} cannot be mixed with PET with {self.tracer}: the published "
                "maps hold for SUVR over the whole cerebellum without partial-volume correction. "
                "Preprocess that way, or keep to one tracer."
            )
        return tracer_map(tracer, onto=self.tracer)

    def _scanner(self, source: Source) -> Scanner | None:
        matches = [
            known
            for known in self.scanners
            if known.source == source
            or (
                not source.cohort
                and known.source.tracer == source.tracer
                and source.scanner in (known.source.scanner, "/".join(known.source[:2]))
            )
        ]
        if len(matches) > 1:
            names = " or ".join("/".join(known.source[:2]) for known in matches)
            raise InputError(f"Several cohorts have a scanner {source.scanner!r}. Write {names}.")
        return matches[0] if matches else None


def sources(modality: Modality, visits: pd.DataFrame) -> list[Source]:
    """Return each row's batch."""
    cohorts, scanners = _text(visits, "cohort"), _text(visits, "scanner")
    if modality == "mri":
        return [Source(c, s, "") for c, s in zip(cohorts, scanners, strict=True)]
    tracers = _text(visits, "tracer")
    if "" in tracers:
        raise InputError(f"The PET of {_who(visits, tracers.index(''))} has no tracer. Name it.")
    return [
        Source(cohort, own or scanner, tracer_name(tracer))
        for cohort, scanner, own, tracer in zip(
            cohorts, scanners, _text(visits, "pet_scanner"), tracers, strict=True
        )
    ]


def first_scans(modality: Modality, visits: pd.DataFrame) -> np.ndarray:
    """Return for each row the position of that person's earliest scan in the same batch."""
    days = covariate(visits, "days")
    people, origins = _text(visits, "person"), sources(modality, visits)
    earliest: dict[tuple[str | int, Source], int] = {}
    first = np.empty(len(visits), int)
    for index in np.argsort(days, kind="stable").tolist():
        first[index] = earliest.setdefault((people[index] or index, origins[index]), index)
    return first


def covariate(visits: pd.DataFrame, name: str) -> np.ndarray:
    """Return a column as numbers, NaN where it is missing. Sex is 1 for M."""
    if name not in visits:
        return np.full(len(visits), np.nan)
    column = visits[name]
    values = column.map({"F": 0, "M": 1}) if name == "sex" else column
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    for index in np.flatnonzero(column.notna().to_numpy() & ~np.isfinite(numbers)).tolist():
        raise InputError(
            f"{_who(visits, index)} has {name} {column.iloc[index]!r}. "
            f"Write {'F or M' if name == 'sex' else 'a number'}, or leave it empty."
        )
    return numbers


def _first_landmarks(
    modality: Modality, visits: pd.DataFrame, landmarks: np.ndarray | None
) -> np.ndarray:
    if landmarks is None or np.shape(landmarks) != (len(visits), len(QUANTILES)):
        raise ValueError("Histogram matching needs one row of landmarks for each visit.")
    marks = np.asarray(landmarks)[first_scans(modality, visits)]
    if not (marks[:, 0] < marks[:, -1]).all():
        raise ValueError("A first scan has no landmarks.")
    return marks


def _text(visits: pd.DataFrame, name: str) -> Sequence[str]:
    return (
        visits[name].astype("string").fillna("").tolist() if name in visits else [""] * len(visits)
    )


def _who(visits: pd.DataFrame, index: int) -> str:
    return _text(visits, "subject")[index] or f"row {index + 1}"
