"""MIRIAD as downloaded: file names give group and sex, and the sessions' ages give time."""

import re

import pandas as pd

from cingulum.cohorts.columns import decoded
from cingulum.cohorts.download import Download
from cingulum.cohorts.findings import DAYS_PER_YEAR, Findings
from cingulum.cohorts.layout import Layout

_KEY = ["subject", "session"]
_IMAGE = (
    r"(?P<subject>miriad_\d+)_(?:(?P<diagnosis>AD|HC)_(?P<sex>[FM])_)?"
    r"0*(?P<session>\d+)_MR_(?P<scan>\d+)\.nii(?:\.gz)?$"
)


def read_miriad(root: str, layout: Layout, found: Findings) -> None:
    download = Download(root, layout, found)
    files = pd.Series(download.files, dtype="string")
    files = files[files.str.endswith((".nii", ".nii.gz"))]
    scans = files.str.extract(_IMAGE, flags=re.IGNORECASE).assign(mri=root + "/" + files)
    scans = found.drop(scans, scans["subject"].isna(), "mri", "the name is no MIRIAD scan's")
    scans["subject"] = scans["subject"].str.lower()
    scans = found.drop(scans, scans.duplicated([*_KEY, "scan"]), "mri", "another file is this scan")
    for column in ("diagnosis", "sex"):
        scans[column] = decoded(column, scans[column], layout)

    sessions, tests = (_by_visit(download.table(name)) for name in ("sessions", "clinical"))
    # One age per visit, so that the two scans of a retest pair are zero days apart.
    scans = scans.join(sessions.groupby(_KEY)["age"].min(), on=_KEY)
    scans = scans.join(tests.groupby(_KEY)["mmse"].first(), on=_KEY)
    first_age = scans.groupby("subject")["age"].transform("min")
    scans["day"] = ((scans["age"] - first_age) * DAYS_PER_YEAR).round()
    found.rows.append(scans.drop(columns="scan"))
    found.people.append(sessions[["subject", "sex"]])


def _by_visit(table: pd.DataFrame) -> pd.DataFrame:
    """Split labels such as `miriad_901_1_MR_2`, whose visit, unlike a file's, is not padded."""
    parts = table["label"].str.lower().str.extract(r"^(miriad_\d+)_0*(\d+)_")
    return table.assign(subject=parts[0], session=parts[1])
