"""Which visits, tasks and columns a comparison method may use."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cingulum.learning.baselines.settings import Method
from cingulum.learning.targets import Target
from cingulum.learning.tasks import PET_DERIVED
from cingulum.records.errors import InputError
from cingulum.records.visits import MODALITIES

_DIAGNOSTIC_CRITERIA = re.compile(r"mmse|cdr|ldeltotal", re.IGNORECASE)
_COGNITIVE = ("diagnosis", "mmse", "adas13")


def can_score(method: Method, visits: pd.DataFrame) -> np.ndarray:
    """Mark the visits that have every scan that the method needs."""
    return visits[[f"{m}_volume" for m in method.needs]].notna().to_numpy().all(axis=1)


def as_read_by(method: Method, visits: pd.DataFrame) -> pd.DataFrame:
    """Blank the scans that the method does not read, and all of a visit that lacks one it needs.

    A method that reads no scan learns from the same visits as one that reads any.
    """
    visits, usable = visits.copy(), can_score(method, visits)
    for modality in MODALITIES:
        read = modality in (method.original.reads or MODALITIES)
        visits[f"{modality}_volume"] = visits[f"{modality}_volume"].where(usable & read)
    return visits


def why_not(method: Method, target: Target, training: pd.DataFrame) -> str | None:
    """Say why the method cannot learn a task from these visits, if it cannot."""
    if "pet" in method.needs and not target.uses_pet:
        return "It needs PET, which this task may not see."
    visits = as_read_by(method, training)
    values = target.values(visits)[target.index_rows(visits)]
    people = f"training people with {' and '.join(map(str.upper, method.needs)) or 'a scan'}"
    if len(np.unique(values[:, 0])) < max(len(target.classes), 2):
        return f"The {people} are too few, or lack one of its classes."
    if target.survival and not values[:, 1].any():
        return f"None of the {people} has the event."
    return None


def gives_away(column: str, target: Target) -> bool:
    """Tell whether a column is the task's label, defines it, or is defined as it is."""
    column = column.casefold()
    for label in map(str.casefold, target.columns):
        pair = {column, label}
        diagnostic = "diagnosis" in pair and any(map(_DIAGNOSTIC_CRITERIA.search, pair))
        if column == label or diagnostic or pair <= PET_DERIVED:
            return True
    return not target.uses_pet and column in PET_DERIVED


def denied(method: Method, column: str, target: Target) -> bool:
    """Tell whether one of the method's own columns is kept from a task's head.

    A column that nobody asked for is kept on mere suspicion, since the label may be a diagnosis
    or that very column under another name. Cognition then serves PET's markers and prognosis only.
    """
    if method.columns is not None:
        return gives_away(column, target)
    name, label = column.casefold(), target.columns[0].casefold()
    cognitive = name in _COGNITIVE and not (target.survival or label in PET_DERIVED)
    return gives_away(column, target) or cognitive or name[:4] in label


def measure_columns(
    patterns: Sequence[str], training: pd.DataFrame, targets: Sequence[Target]
) -> list[list[str]]:
    """Return AnatCL's columns as [measure][region], pairing regions by the text of each `*`."""
    found = []
    for pattern in patterns:
        spelling = re.compile("(.+)".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
        matches = filter(None, map(spelling.fullmatch, training.columns))
        found.append({match[1].casefold(): match[0] for match in matches})
        if len(found[-1]) < 2:
            raise InputError(f"Fewer than two columns match the measure {pattern!r}. Correct it.")
        if odd := found[-1].keys() ^ found[0].keys():
            raise InputError(
                f"Of the measures {patterns[0]!r} and {pattern!r}, only one has the region "
                f"{min(odd)!r}. Give every measure for every region."
            )
        for column in found[-1].values():
            if any(gives_away(column, target) for target in targets):
                raise InputError(f"{pattern!r} matches {column!r}, which gives a label away.")
            if not pd.api.types.is_numeric_dtype(training[column]):
                raise InputError(f"{pattern!r} matches {column!r}, which holds text. Narrow it.")
    columns = [[regions[name] for name in sorted(regions)] for regions in found]
    measured = training[[c for measure in columns for c in measure]].notna().all(axis=1)
    if columns and training["person"][measured & training["mri_volume"].notna()].nunique() < 2:
        raise InputError(
            "Fewer than two training people have an MRI and every column of `method.measures`. "
            "Complete the table, or remove the setting to have the scans measured."
        )
    return columns
