"""The stored tables of cohort versions. Only the gate and a purge read them."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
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
