"""The stored tables of cohort versions. Their rows reach a user only through the gate."""

import hashlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from cingulum.records.errors import StorageError
from cingulum.records.keys import content_key
from cingulum.records.lineage import CohortRef
from cingulum.records.visits import MODALITIES
from cingulum.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

VISITS = "visits.parquet"
LEFT_OUT = "left_out.parquet"
SUMMARY = "summary.json"
WITHDRAWALS = "withdrawals"  # the ids of those who withdrew, which outlast a purge of their rows


@dataclass(frozen=True, eq=False)
class Cohort:
    """One version of a cohort, with its visit table (see `records.visits`)."""

    ref: CohortRef
    visits: "pd.DataFrame"


def cohort_folder(workspace: Workspace, ref: CohortRef) -> Workspace:
    return workspace / f"cohorts/{ref.name}/{ref.version}"


def count_visits(visits: "pd.DataFrame") -> dict[str, int]:
    """Count people, visits and scans. A scan that is paired more than once counts once."""
    return {
        "people": visits["person"].nunique(),
        "visits": len(visits[["person", "days"]].drop_duplicates()),
        "mri": visits["mri"].nunique(),
        "pet": visits["pet"].nunique(),
    }


def table_digest(table: "pd.DataFrame") -> str:
    """Hash a table's names and values, in order."""
    from pandas.util import hash_pandas_object

    rows = hash_pandas_object(table, index=False).to_numpy()
    return content_key(list(table.columns), hashlib.sha256(rows.tobytes()).hexdigest())


def load_cohort(workspace: Workspace, ref: CohortRef, withdrawn: Collection[str]) -> Cohort:
    """Read a cohort's visits, without the people whose keys are in `withdrawn`."""
    folder = cohort_folder(workspace, ref)
    try:
        visits = folder.read_table(VISITS)
    except (FileNotFoundError, ValueError) as error:
        raise StorageError(
            f"{folder.path(VISITS)} is missing or damaged. Add cohort {ref.name} again."
        ) from error
    return Cohort(ref, without_withdrawn(visits, withdrawn))


def spelled_as_before(
    workspace: Workspace, refs: Iterable[CohortRef], visits: "pd.DataFrame"
) -> "pd.DataFrame":
    """Give each `person` the letter case that the workspace first knew them by.

    Splits, lineages and withdrawals compare people exactly, and `lab:p7` is `lab:P7`.
    """
    notes, folders = workspace / WITHDRAWALS, [cohort_folder(workspace, ref) for ref in refs]
    groups = [notes.read_json(name)["ids"] for name in notes.children()]
    for folder in folders:
        with suppress(FileNotFoundError, ValueError):  # Adding it again is what mends a table.
            groups.append(folder.read_table(VISITS)["person"].unique())
    first: dict[str, str] = {}
    for person in chain(*groups, visits["person"].unique()):
        first.setdefault(person.casefold(), person)
    people = visits["person"].map(lambda person: first[person.casefold()])
    return visits.assign(person=people.astype(visits["person"].dtype))


def without_withdrawn(visits: "pd.DataFrame", withdrawn: Collection[str]) -> "pd.DataFrame":
    """Drop the people who withdrew, also where their scan files appear under another id."""
    gone: set[str] = set()
    for column in ("person", *MODALITIES) if withdrawn else ():
        found = [
            name for name in visits[column].dropna().unique() if content_key(name) in withdrawn
        ]
        gone.update(visits.loc[visits[column].isin(found), "person"])
    return visits[~visits["person"].isin(gone)].reset_index(drop=True)


def scan_files(visits: "pd.DataFrame") -> set[str]:
    return {path for modality in MODALITIES for path in visits[modality].dropna()}


def with_scan_files(visits: "pd.DataFrame", files: Collection[str]) -> "pd.DataFrame":
    """Return the rows that name one of `files` as their MRI or PET."""
    return visits[visits[list(MODALITIES)].isin(files).any(axis=1)]
