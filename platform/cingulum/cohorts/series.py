"""Choosing among the image series of one visit, and naming their scanners."""

import re

import pandas as pd

from cingulum.cohorts.findings import Findings
from cingulum.cohorts.layout import Layout
from cingulum.records.cells import each

_VISIT = ["subject", "modality", "tracer"]


def says(descriptions: pd.Series, pattern: str) -> pd.Series:
    """Return where a pattern is found. All punctuation counts as a space, and case is ignored."""
    search = re.compile(pattern, re.IGNORECASE).search
    found = each(descriptions, lambda text: bool(search(re.sub(r"[\W_]+", " ", text))), "boolean")
    return found.fillna(False).astype(bool)


def best_series(
    scans: pd.DataFrame, visit: pd.Series, layout: Layout, found: Findings
) -> pd.DataFrame:
    """Keep one scan per subject, tracer and `visit`: the others are no follow-ups.

    The layout's `avoid` and `prefer` patterns rank the descriptions. Ties go to the latest scan,
    since a scan is repeated when the one before it went wrong.
    """
    ranks = [
        *(~says(scans["description"], pattern) for pattern in layout.series.avoid),
        *(says(scans["description"], pattern) for pattern in layout.series.prefer),
        scans["day"],
        scans["path"].str.replace(r"\d+", lambda match: match[0].zfill(9), regex=True),
    ]
    order = pd.DataFrame(dict(enumerate(ranks))).sort_values(list(range(len(ranks)))).index
    beaten = scans[_VISIT].assign(visit=visit).loc[order].duplicated(keep="last")
    return found.drop(scans, beaten[scans.index], "path", "another series of this visit was chosen")


def close_together(scans: pd.DataFrame, window: float) -> pd.Series:
    """Number the visits: scans of one kind share a visit while they are within `window` days."""
    ordered = scans.sort_values([*_VISIT, "day"])
    gap = ordered.groupby(_VISIT, dropna=False)["day"].diff()
    return (~(gap <= window)).cumsum()[scans.index]


def scanner_names(table: pd.DataFrame) -> pd.Series:
    """Return names such as `SIEMENS PRISMA FIT 3T` from `manufacturer`, `model` and `tesla`."""
    parts = table.reindex(columns=["manufacturer", "model", "tesla"])
    make = parts["manufacturer"].astype("string").str.extract(r"([^\W_]+)")[0]
    tesla = each(pd.to_numeric(parts["tesla"], errors="coerce"), _field_strength, "string")
    name = make.str.cat([parts["model"].astype("string"), tesla], sep=" ", na_rep="")
    name = name.str.replace(r"[\s_]+", " ", regex=True).str.strip().str.upper()
    return name.mask(name == "")


def as_rows(scans: pd.DataFrame) -> pd.DataFrame:
    """Turn scans with a `modality`, `path` and `scanner` into rows of the visit table."""
    pet = scans["modality"] == "pet"
    kept = ["subject", "day", "session", "site", "tracer", "suvr", "space"]
    return scans[scans.columns.intersection(kept)].assign(
        mri=scans["path"].mask(pet),
        scanner=scans["scanner"].mask(pet),
        pet=scans["path"].where(pet),
        pet_scanner=scans["scanner"].where(pet),
    )


def _field_strength(value: float) -> str:
    """Scanners report 3 T also as 2.89, and 1.5 T as 1.494 or as 15000 gauss."""
    tesla = value / 10_000 if value > 100 else value
    return f"{round(tesla * 2) / 2 if tesla > 1 else tesla:g}T"
