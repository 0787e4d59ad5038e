"""Matching by date within a window. Every match is within one subject."""

import numpy as np
import pandas as pd

PET_COLUMNS = ("pet", "tracer", "pet_scanner", "suvr")


def nearest(
    rows: pd.DataFrame,
    others: pd.DataFrame,
    column: str,
    window: float | None = None,
    *,
    by: str = "who",
    direction: str = "nearest",
) -> pd.Series:
    """Return for each row the `column` of the same subject's closest other row that has a value.

    A tie goes to the earlier one. `direction` "forward" or "backward" looks only at strictly
    later or earlier days. Rows with nothing within `window` days get a missing value.
    """
    right = others[[by, "day"]].assign(value=others[column]).dropna().drop_duplicates([by, "day"])
    left = rows.loc[rows["day"].notna(), [by, "day"]].sort_values("day", kind="stable")
    merged = pd.merge_asof(
        left,
        right.sort_values("day", kind="stable"),
        on="day",
        by=by,
        direction=direction,
        tolerance=None if window is None else float(window),
        allow_exact_matches=direction == "nearest",
    )
    return merged["value"].set_axis(left.index).reindex(rows.index)


def on_that_day(rows: pd.DataFrame, others: pd.DataFrame, column: str, *alike: str) -> pd.Series:
    """Return the `column` of the others with a row's `subject`, day and `alike`, if they agree."""
    key = ["subject", "day", *alike]
    values = others.groupby(key)[column]
    return rows[key].join(values.first()[values.nunique() == 1], on=key)[column]


def pair_pet(rows: pd.DataFrame, window: float) -> tuple[pd.DataFrame, pd.Series]:
    """Move each PET that has no MRI onto the row of the nearest MRI within `window` days.

    An MRI takes one PET of each tracer, the closest, and gets a further row for each further
    tracer. Scans under different diagnoses stay apart: a PET taken after conversion would give
    away the outcome of an MRI taken before it.

    Returns the rows, and the days between the scans of each new pair.
    """
    mris = rows[rows["mri"].notna()].assign(row=lambda table: table.index.astype("float64"))
    pets = rows[rows["pet"].notna() & rows["mri"].isna()]
    row = nearest(pets, mris, "row", window).dropna().astype("int64")
    pets, partners = pets.loc[row.index], rows.loc[row].set_axis(row.index)
    links = pets[["who", "tracer"]].assign(
        day=partners["day"], row=row, gap=(pets["day"] - partners["day"]).abs()
    )
    alike = (pets["diagnosis"] == partners["diagnosis"]).fillna(True)
    links = links[alike & (pets["space"] == partners["space"])].sort_values("gap", kind="stable")
    slot = ["who", "day", "tracer"]
    taken = pd.MultiIndex.from_frame(mris.loc[mris["pet"].notna(), slot])
    links = links[~pd.MultiIndex.from_frame(links[slot]).isin(taken)].drop_duplicates(slot)

    pets, pairs = pets.loc[links.index], partners.loc[links.index]
    for column in rows.columns.drop(["diagnosis", "scanner"]):
        first, second = (pets, pairs) if column in PET_COLUMNS else (pairs, pets)
        own = first[column]
        pairs[column] = own if column in PET_COLUMNS else own.fillna(second[column])
    replaced = np.intersect1d(links["row"], mris.index[mris["pet"].isna()])
    return pd.concat([rows.drop([*links.index, *replaced]), pairs]), links["gap"]
