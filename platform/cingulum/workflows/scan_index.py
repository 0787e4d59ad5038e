"""The scan table, and each cohort's index of the scans that have been prepared for it.

The table has a row per visit and modality, all text but `badness` and `alone`. Empty text stands
for none. The index holds the rows of every run, latest last. It spares a run from opening thousands
of records, and tells `cingulum qc` what there is. Deleting it loses nothing.
"""

import json
from collections.abc import Iterable

import pandas as pd

from cingulum.records.lineage import CohortRef, Lineage
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.verdicts import IN_USE

_VERSION = 1
WORST = 1e9  # the badness of a scan that could not be measured

# What a worker finds out about a scan.
RECORD = {
    "digest": "",  # hash of the stored voxels; empty if no volume could be made
    "picture": "",  # its name in the workspace
    "problems": "[]",  # JSON
    "measures": "{}",  # JSON
    "badness": WORST,
}
COLUMNS = (
    *("cohort", "person", "subject", "visit", "modality", "source"),
    "scan",  # the id that users type; it follows the person and the image's bytes
    "inputs",  # follows every file and table entry that the scan is prepared from
    "name",  # of its files in the workspace, without ending; follows `inputs` and the settings
    "alone",  # a PET prepared without its MRI, since that failed or was rejected
    *RECORD,
)


def read_index(workspace: Workspace, cohort: str) -> pd.DataFrame:
    try:
        return _index(workspace, cohort).folder.read_table("scans.parquet")
    except FileNotFoundError:
        return pd.DataFrame(columns=COLUMNS)


def update_index(workspace: Workspace, cohorts: Iterable[CohortRef], scans: pd.DataFrame) -> None:
    """Make the rows of a run the latest of their cohorts' indexes."""
    for cohort in cohorts:
        rows = scans.loc[scans["cohort"] == cohort.name, list(COLUMNS)]
        if rows.empty:
            continue
        before = read_index(workspace, cohort.name)
        after = pd.concat([before, rows]) if len(before) else rows
        after = after.drop_duplicates(["visit", "modality", "name"], keep="last", ignore_index=True)
        if not after.equals(before):
            index = _index(workspace, cohort.name)
            index.begin(Lineage(cohorts=(cohort,)))
            index.folder.write_table("scans.parquet", after)
            index.finish({"rows": len(after)})


def readable(scans: pd.DataFrame, workspace: Workspace) -> pd.DataFrame:
    """Return a scan table for people: those set aside first, worst first, a column per measure."""
    order = scans.assign(used=scans["status"].isin(IN_USE))
    scans = order.sort_values(["used", "badness"], ascending=[True, False], kind="stable")
    table = scans[["scan", "status", "cohort", "subject", "visit", "modality"]].assign(
        problems=[" | ".join(json.loads(text)) for text in scans["problems"]],
        ruling=scans["ruling"],
    )
    measures = pd.DataFrame([json.loads(text) for text in scans["measures"]], index=scans.index)
    return table.join(measures.round(4)).assign(
        source=scans["source"],
        picture=[name and workspace.path(name) for name in scans["picture"]],
        person=scans["person"],
    )


def _index(workspace: Workspace, cohort: str) -> Result:
    return Result.of(workspace, "scan-index", _VERSION, cohort)
