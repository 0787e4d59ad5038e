"""Leakage through a checkpoint whose cohorts hold the test people's images under other ids."""

import pandas as pd

from cingulum.records.lineage import Lineage
from cingulum.registry.cohorts import VISITS, cohort_folder
from cingulum.registry.leakage import fitted_people, refuse_same_scans, scan_columns
from cingulum.store.workspace import Workspace
from cingulum.workflows.scan_index import read_index


def refuse_seen_scans(workspace: Workspace, lineage: Lineage, test_visits: pd.DataFrame) -> None:
    """Raise `Refusal` if an image of `test_visits` helped to fit the model of `lineage`.

    Images are compared by path and, once `test_visits` is preprocessed, by their voxels.
    """
    fitted = set().union(*fitted_people(lineage).values())
    for ref in lineage.cohorts:
        folder = cohort_folder(workspace, ref)
        if not folder.exists(VISITS):
            continue  # another workspace's cohort, of which only the ids are known
        index = read_index(workspace, ref.name)
        digests = index[["person"]].assign(scan=index["digest"])
        for seen in (_scans(folder.read_table(VISITS)), digests):
            refuse_same_scans(seen[seen["person"].isin(fitted)], _scans(test_visits))


def _scans(visits: pd.DataFrame) -> pd.DataFrame:
    return visits.melt("person", scan_columns(visits), value_name="scan")[["person", "scan"]]
