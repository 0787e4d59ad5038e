"""A cohort as a `table` that reads back the same."""

import pandas as pd

_FIRST = [
    *("subject", "days", "site", "scanner", "age", "sex", "diagnosis"),
    *("mri", "mask", "pet", "tracer", "event", "months_to_event"),
]


def export_table(visits: pd.DataFrame) -> pd.DataFrame:
    """Return a row per imaged visit: the `table` columns, the outcome, then all the others."""
    imaged = visits[visits["mri"].notna() | visits["pet"].notna()]
    others = imaged.columns.difference([*_FIRST, "cohort", "visit"], sort=False)
    return imaged[[*_FIRST, *others]].reset_index(drop=True)
