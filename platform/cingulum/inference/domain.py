"""What a model was trained on, as aggregates, so that input far from it can be flagged."""

import math
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.imaging.settings import VERSION
from cingulum.learning.covariates import Covariate
from cingulum.learning.features import VisitFeatures
from cingulum.learning.networks.encoders import SCANNER_COLUMNS, Encoders, centred
from cingulum.learning.targets import Target
from cingulum.learning.views import MRI, scans_present
from cingulum.records.settings import Settings
from cingulum.records.visits import MODALITIES, Modality

_MOST_PEOPLE = 128  # whose features are sampled, for each modality
_FEWEST_PEOPLE = 10
_MARGIN = 0.1  # of a range's width, on each side
_DEVIATIONS = 3.5


class Departure(nn.Module):
    """Stands in for `Encoders`: the log RMS of a scan's departure from the mean scan, by octant.

    The encoders' norms discard much of this, so a scan can be strange while its features are not.
    """

    features = 8

    def __init__(self, encoders: Encoders) -> None:
        super().__init__()
        self.encoders = encoders

    def forward(self, modality: Modality, volumes: Tensor, *_: object) -> Tensor:
        squares = centred(volumes, self.encoders.mean_volume(modality)).square()
        return F.adaptive_avg_pool3d(squares, 2).flatten(1).clamp(min=1e-12).log() / 2


class Spread(Settings):
    """Features f lie at a distance of √mean((f − mean)² / variance). Past `limit` that is far."""

    mean: tuple[float, ...]
    variance: tuple[float, ...]
    limit: float

    @classmethod
    def of(cls, features: np.ndarray) -> "Spread":
        """Fit on [people, F]. The limit comes from each person's distance to all the others."""
        logs = np.log(
            [
                _distance(own, *_moments(np.delete(features, person, axis=0)))
                for person, own in enumerate(features)
            ]
        )
        mean, variance = _moments(features)
        limit = math.exp(logs.mean() + _DEVIATIONS * logs.std(ddof=1))
        return cls(mean=tuple(mean.tolist()), variance=tuple(variance.tolist()), limit=limit)

    def is_far(self, features: np.ndarray) -> bool:
        return _distance(features, np.array(self.mean), np.array(self.variance)) > self.limit


class Domain(Settings):
    """`domain.json`."""

    format: Literal[1] = 1
    preprocessing: int = VERSION  # of the code that made the training volumes
    ranges: dict[str, tuple[float, float]] = {}  # percentiles 1 and 99, rounded out  # noqa: RUF012
    scanners: dict[Modality, tuple[str, ...]] = {}  # noqa: RUF012
    tracers: tuple[str, ...] = ()
    inputs: tuple[tuple[Modality, ...], ...] = ()  # the sets of scans that the heads saw
    diagnoses: dict[str, tuple[str, ...]] = {}  # of each survival task's people  # noqa: RUF012
    spreads: dict[Modality, Spread] = {}  # of the encoders' features  # noqa: RUF012
    departures: dict[Modality, Spread] = {}  # of `Departure`'s  # noqa: RUF012

    def visit_flags(self, visit: pd.Series, given: Collection[Modality]) -> list[str]:
        """Say what is unlike the training data in a visit's row, and in which scans it has."""
        other = self.preprocessing != VERSION
        flags = ["trained on another Cingulum version's preprocessing"] * other
        for column, (low, high) in self.ranges.items():
            value, margin = visit.get(column), _MARGIN * (high - low)
            if pd.notna(value) and not low - margin <= float(value) <= high + margin:
                flags.append(f"{column} far from the training data")
        if self.inputs and set(given) not in map(set, self.inputs):
            flags.append(f"training had no visit with just {' and '.join(given).upper()}")
        diagnosis = visit.get("diagnosis")
        for task, known in self.diagnoses.items():
            if pd.notna(diagnosis) and diagnosis not in known:
                flags.append(f"{task} applies to people with {' or '.join(known)}")
        return flags


def sampled_rows(visits: pd.DataFrame) -> np.ndarray:
    """Return the visits whose features `fit_domain` needs."""
    return np.unique(np.concatenate([_sample(visits, m) for m in range(len(MODALITIES))]))


def fit_domain(
    visits: pd.DataFrame,
    features: VisitFeatures,
    departures: VisitFeatures,
    targets: Sequence[Target],
    covariates: Sequence[Covariate],
    drops_pet: bool,
) -> Domain:
    """Describe the training people. The spreads are those of validation people too."""
    training = visits[visits["split"] == "train"]
    present = scans_present(training)
    seen = {tuple(row) for row in present.tolist()}
    seen |= {(True, False)} if drops_pet and present[:, MRI].any() else set()
    numbers = dict.fromkeys(["age", *(c.column for c in covariates if not c.levels)])
    diagnoses = {
        t.name: _distinct(training["diagnosis"][t.labelled(training)])
        for t in targets
        if t.survival
    }
    return Domain(
        ranges={c: _range(training[c].dropna()) for c in numbers if training[c].notna().any()},
        scanners={
            modality: _distinct(training[SCANNER_COLUMNS[modality]][has])
            for modality, has in zip(MODALITIES, present.T, strict=True)
        },
        tracers=_distinct(training["tracer"]),
        inputs=tuple(
            tuple(m for m, has in zip(MODALITIES, row, strict=True) if has) for row in sorted(seen)
        ),
        diagnoses={task: known for task, known in diagnoses.items() if known},
        spreads=_spreads(visits, features),
        departures=_spreads(visits, departures),
    )


def _spreads(visits: pd.DataFrame, features: VisitFeatures) -> dict[Modality, Spread]:
    spreads: dict[Modality, Spread] = {}
    for number, modality in enumerate(MODALITIES):
        if len(rows := _sample(visits, number)) >= _FEWEST_PEOPLE:
            sample = features.at(rows).features[:, number].double().cpu().numpy()
            spreads |= {modality: Spread.of(sample)} if sample.var(axis=0).any() else {}
    return spreads


def _sample(visits: pd.DataFrame, modality: int) -> np.ndarray:
    """Take the first scan of people spread evenly over the table."""
    rows = np.flatnonzero(scans_present(visits)[:, modality])
    rows = rows[~visits["person"].iloc[rows].duplicated().to_numpy()]
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_PEOPLE), dtype=int)]


def _moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variance goes half-way to the mean one, so that no nearly constant feature decides."""
    variance = features.var(axis=0)
    return features.mean(axis=0), (variance + variance.mean()) / 2 + 1e-12


def _distance(features: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> float:
    return max(math.sqrt(np.mean((features - mean) ** 2 / variance)), 1e-6)


def _range(values: pd.Series) -> tuple[float, float]:
    low, high = np.quantile(values.to_numpy(dtype=float), (0.01, 0.99))
    if low == high:
        return low, high
    digits = 1 - math.floor(math.log10(high - low))
    step = 10.0**-digits
    return round(math.floor(low / step) * step, digits), round(
        math.ceil(high / step) * step, digits
    )


def _distinct(values: pd.Series) -> tuple[str, ...]:
    return tuple(sorted(values.dropna().unique()))
