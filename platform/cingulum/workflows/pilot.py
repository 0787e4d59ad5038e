"""A small sample on which to try preprocessing before a whole cohort."""

import pandas as pd

from cingulum.records.keys import content_key


def pilot_rows(visits: pd.DataFrame, size: int, seed: int = 0) -> pd.DataFrame:
    """Return `size` rows with images (all, if there are fewer), in the table's order.

    Each pick is the row that adds most variety: from the least sampled site, then the least sampled
    diagnosis there, then a new person, then the rarest diagnosis and tracer so far. The seed
    breaks ties, whatever the order of the rows. A larger pilot contains the smaller one, so it
    reuses its volumes.
    """
    imaged = visits[visits["mri"].notna() | visits["pet"].notna()]
    rows = imaged[["cohort", "site", "diagnosis", "tracer", "person", "visit"]].fillna("")
    rows = rows.reset_index(drop=True)
    draws = [content_key(seed, *pair) for pair in zip(rows["cohort"], rows["visit"], strict=True)]
    rows = rows.assign(draw=draws).sort_values("draw")
    groups = (
        ["person"],
        ["cohort", "site", "diagnosis"],
        ["cohort", "site"],
        ["diagnosis"],
        ["tracer"],
    )
    codes = [rows.groupby(group).ngroup().to_numpy() for group in groups]
    person, cell, site, diagnosis, tracer = taken = [0 * code for code in codes]
    free = rows.index.to_numpy() >= 0
    for _ in range(min(size, len(rows))):
        best = free.nonzero()[0]
        for counts in (site, cell, person, diagnosis, tracer):
            best = best[counts[best] == counts[best].min()]
        free[best[0]] = False
        for counts, code in zip(taken, codes, strict=True):
            counts += code == code[best[0]]
    return imaged.iloc[sorted(rows.index[~free])]
