"""Counts of the scans that were set aside, by reason, diagnosis, site and cohort."""

from collections import Counter
from typing import Any

import pandas as pd

from cingulum.workflows.verdicts import IN_USE, reasons

FEWEST_PEOPLE = 5  # in a group that is shown where nothing participant-level may be
BY_A_USER = "Rejected by a user"
_POOLED = "(small groups together)"


def distinct(scans: pd.DataFrame) -> pd.DataFrame:
    """Keep one row for an image that several rows name: its worst."""
    image = scans["scan"].where(scans["scan"] != "", scans["source"])
    ranked = scans.assign(image=image, used=scans["status"].isin(IN_USE))
    ranked = ranked.sort_values(["used", "badness"], ascending=[True, False], kind="stable")
    return ranked.drop_duplicates(["cohort", "person", "modality", "image"]).drop(columns="image")


def summarise(scans: pd.DataFrame, *, participant_level: bool) -> dict[str, Any]:
    """Count the distinct scans of a scan table. A scan with two problems counts under each."""
    scans = distinct(scans)
    causes: Counter[str] = Counter()
    for row in scans[~scans["used"]].itertuples():
        causes.update(sorted(reasons(row.problems)) if row.status == "failed" else [BY_A_USER])
    fewest = 0 if participant_level else FEWEST_PEOPLE
    return {
        **_counts(scans),
        "accepted_by_users": int((scans["status"] == "accepted").sum()),
        "pet_without_its_mri": int((scans["alone"] & scans["used"]).sum()),
        "by_reason": dict(causes.most_common()),
        "by_modality": _by(scans, "modality", 0),
        "by_diagnosis": _by(scans, "diagnosis", fewest),
        "by_site": _by(scans, "site", fewest),
    }


def excessive_failures(scans: pd.DataFrame, limit: float) -> list[str]:
    """Describe each cohort's modality in which more than `limit` of the scans failed unreviewed.

    They are counted apart, so that a thousand good MRIs cannot hide that every PET failed.
    """
    found = []
    for (cohort, modality), group in distinct(scans).groupby(["cohort", "modality"]):
        failed = int((group["status"] == "failed").sum())
        if failed / len(group) > limit:
            share = f"{failed} of {len(group)} {modality.upper()} scans"
            found.append(f"{share} ({failed / len(group):.0%}) of cohort {cohort}")
    return found


def _counts(scans: pd.DataFrame) -> dict[str, int]:
    return {"scans": len(scans), "set_aside": int((~scans["used"]).sum())}


def _by(scans: pd.DataFrame, column: str, fewest: int) -> dict[str, dict[str, int]]:
    """Count by a column. The smallest groups are pooled until each has `fewest` people."""
    labels = scans[column]
    people = scans.groupby(column)["person"].nunique().sort_values(kind="stable")
    small = int((people < fewest).sum())
    while small and small < len(people):
        if scans.loc[labels.isin(people.index[:small]), "person"].nunique() >= fewest:
            break
        small += 1
    labels = labels.mask(labels.isin(people.index[:small]), _POOLED)
    return {str(label): _counts(group) for label, group in scans.groupby(labels)}
