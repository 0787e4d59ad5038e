"""From a reader's findings to the visit table: the one place that pairs, fills and derives."""

import pandas as pd

from cingulum.cohorts.findings import DAYS_PER_YEAR, Findings, stacked
from cingulum.cohorts.identity import persons
from cingulum.cohorts.layout import Layout
from cingulum.cohorts.outcomes import OUTCOMES, outcomes, reverted
from cingulum.cohorts.pairing import PET_COLUMNS, nearest, pair_pet
from cingulum.records.cells import each
from cingulum.records.visits import COLUMNS, DIAGNOSES

# Undated sessions get stand-in days from here on, further apart than any window.
_UNDATED, _APART = 1e7, 1e4
_WORKING = ["who", "day", "born", "session", "item"]


def assemble(name: str, found: Findings, layout: Layout) -> pd.DataFrame:
    """Return the visit table. What is matched or left out is added to `found`."""
    blank = pd.DataFrame(columns=[*COLUMNS, "day", "session"])
    rows = stacked([blank.astype(COLUMNS | {"day": "float64"}), *found.rows])
    rows["who"], subjects = pd.factorize(rows["subject"], sort=True)
    rows["day"] = _clock(rows)
    rows = _ordered(rows, ["who", "day"])
    rows["space"] = rows["space"].fillna("native")
    rows["pet_scanner"] = rows["pet_scanner"].fillna(rows["scanner"])
    first_day = rows.groupby("who")["day"].min()
    _describe_people(rows, found)
    if found.settled:
        first_day[:] = 0.0
        rows["censored_by"] = rows["censored_by"].fillna("last visit").where(rows["event"] == 0)
    else:
        history = _history(rows, found)
        _label(rows, history, layout, found)
        at_scan = _imaged(rows).groupby([rows["who"], rows["day"]]).transform("any")
        rows = rows[_imaged(rows) | ~at_scan]  # a scan's row now says all that its day's visit does
        rows, gaps = pair_pet(rows, layout.windows.pet)
        _report_pairs(rows, gaps, layout, found)
        _attach_measures(rows, subjects, layout, found)
        _derive(rows, history, layout, found)
    rows["days"] = (rows["day"] - rows["who"].map(first_day)).where(rows["day"] < _UNDATED)
    return _finished(name, rows, layout)


def _imaged(rows: pd.DataFrame) -> pd.Series:
    return rows["mri"].notna() | rows["pet"].notna()


def _ordered(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Sort rows. Those of one day go by their paths, so that the source's order has no say."""
    paths = rows.loc[rows.duplicated(["who", "day"], keep=False), ["mri", "pet"]]
    order = rows[keys].join(paths).sort_values([*keys, "mri", "pet"], kind="stable").index
    return rows.loc[order].reset_index(drop=True)


def _clock(rows: pd.DataFrame) -> pd.Series:
    """Return `day` without gaps. A subject with a single, undated session has it on day 0."""
    undated = rows[rows["day"].isna()]
    session = undated["session"].fillna("").str.replace(r"\d+", lambda m: m[0].zfill(9), regex=True)
    order = pd.Series(pd.factorize(session, sort=True)[0], index=undated.index)
    day = rows["day"].fillna(_UNDATED + _APART * order.groupby(undated["who"]).rank(method="dense"))
    single = (day >= _UNDATED) & (day.groupby(rows["who"]).transform("nunique") == 1)
    return day.mask(single, 0.0)


def _describe_people(rows: pd.DataFrame, found: Findings) -> None:
    """Fill in what holds at every visit of a person, and ages."""
    people = stacked([rows[["subject", "sex", "person"]].drop_duplicates(), *found.people])
    by_subject = people.groupby("subject")
    facts, sexes = by_subject.first(), by_subject["sex"].nunique()
    unsure = sexes.index[sexes > 1]
    found.leave_out(unsure.to_series(), "sex", "the rows give both sexes")
    facts.loc[unsure, "sex"] = pd.NA
    rows["sex"] = rows["subject"].map(facts.pop("sex")).astype("string")
    rows["born"] = float("nan")
    for column, values in facts.items():
        values = rows["subject"].map(values).astype(values.dtype)
        rows[column] = rows[column].fillna(values) if column in rows else values
    rows["site"] = rows["site"].fillna(nearest(rows[rows["site"].isna()], rows, "site"))

    dated = rows[rows["day"] < _UNDATED]
    implied = dated.assign(born=dated["day"] - dated["age"] * DAYS_PER_YEAR)
    born = dated["born"].fillna(nearest(dated, implied, "born"))
    rows["age"] = rows["age"].fillna(((dated["day"] - born) / DAYS_PER_YEAR).round(2))
    rows["age"] = rows["age"].fillna(rows.groupby(["who", "day"])["age"].transform("first"))


def _history(rows: pd.DataFrame, found: Findings) -> pd.DataFrame:
    """Return every stated diagnosis. Those that contradict each other become `unclassified`."""
    history = rows.loc[rows["diagnosis"].notna(), ["subject", "who", "day", "diagnosis"]]
    alive = history[~history["diagnosis"].isin(["death"])]
    clashing = alive[alive.groupby(["who", "day"])["diagnosis"].transform("nunique") > 1]
    found.leave_out(
        clashing["subject"], "diagnosis " + clashing["diagnosis"], "one day has several diagnoses"
    )
    for table in (rows, history):
        table.loc[clashing.index, "diagnosis"] = "unclassified"
    return history


def _label(rows: pd.DataFrame, history: pd.DataFrame, layout: Layout, found: Findings) -> None:
    """Give each scan the diagnosis and the scores of the nearest clinical visit."""
    window, imaged = layout.windows.diagnosis, _imaged(rows)
    scans, clinical = rows[imaged], rows[~imaged]
    alive = history[~history["diagnosis"].isin(["death"])]
    rows["diagnosis"] = rows["diagnosis"].fillna(nearest(scans, alive, "diagnosis", window))
    for column in rows.columns.difference([*COLUMNS, *PET_COLUMNS, *_WORKING]):
        if clinical[column].notna().any() and scans[column].isna().any():
            rows[column] = rows[column].fillna(nearest(scans, clinical, column, window))
    unlabelled = (~rows.loc[imaged, "diagnosis"].isin(DIAGNOSES)).sum()
    if history.empty:
        found.notes.append("No diagnosis was found. The scans can serve pretraining.")
    elif unlabelled:
        found.notes.append(
            f"{unlabelled} of {len(scans)} rows with scans have no diagnosis of CN, MCI or AD "
            f"from the nearest clinical visit within {window:g} days. They can serve pretraining."
        )


def _report_pairs(rows: pd.DataFrame, gaps: pd.Series, layout: Layout, found: Findings) -> None:
    alone = (rows["pet"].notna() & rows["mri"].isna()).sum()
    if len(gaps) or alone:
        longest = f" (longest gap {gaps.max():g})" if len(gaps) else ""
        found.notes.append(
            f"{len(gaps)} PET scans were paired with an MRI within {layout.windows.pet:g} days"
            f"{longest}; {alone} stay without one."
        )


def _attach_measures(
    rows: pd.DataFrame, subjects: pd.Index, layout: Layout, found: Findings
) -> None:
    """Fill each measure from the nearest value. An earlier table of `found.measures` wins."""
    for table in found.measures:
        table = table.assign(who=subjects.get_indexer(table["subject"]))
        for column in table.columns.difference(["subject", *_WORKING], sort=False):
            values = nearest(rows, table, column, layout.windows.measure)
            rows[column] = rows[column].fillna(values) if column in rows else values


def _derive(rows: pd.DataFrame, history: pd.DataFrame, layout: Layout, found: Findings) -> None:
    # An undated diagnosis could lie before or after any other, so that person has no outcome.
    unordered = history.loc[history["day"] >= _UNDATED, "who"]
    history = history[~history["who"].isin(unordered)]
    dated = rows[(rows["day"] < _UNDATED) & ~rows["who"].isin(unordered)]
    rows[list(OUTCOMES)] = outcomes(dated, history, layout)
    if count := rows.loc[rows["day"] >= _UNDATED, "who"].nunique():
        found.notes.append(
            f"{count} subjects have visits whose time is unknown. Those visits have no `days`, "
            "and an undated diagnosis leaves its subject without an outcome."
        )
    mci = rows[_imaged(rows) & rows["diagnosis"].isin(["MCI"])]
    first = mci.sort_values("day").drop_duplicates("who")
    if len(first):
        causes = first["censored_by"].value_counts().sort_index()
        censored = ", ".join(f"{count} by {cause}" for cause, count in causes.items()) or "none"
        found.notes.append(
            f"Of {len(first)} people scanned with MCI, {first['event'].sum():.0f} went on to AD "
            f"and {first['event'].isna().sum()} have no follow-up. Censored: {censored}."
        )
    if count := history.loc[reverted(history, history), "who"].nunique():
        rule = "counts all the same" if layout.reversion == "first" else "is disregarded"
        found.notes.append(
            f"{count} people reverted from dementia. That dementia {rule} "
            f"(reversion: {layout.reversion})."
        )


def _finished(name: str, rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    rows["cohort"] = name
    rows["person"] = rows["person"].fillna(persons(rows["subject"], name, layout.people))
    rows["site"] = rows["site"].fillna(name)
    rows["scanner"] = rows["scanner"].fillna(rows["site"])
    rows["pet_scanner"] = rows["pet_scanner"].fillna(rows["scanner"])
    rows["diagnosis"] = rows["diagnosis"].where(rows["diagnosis"].isin(DIAGNOSES))
    rows["days"] = rows["days"].round(6)
    rows = _ordered(rows, ["person", "who", "day"])
    visit = rows["subject"] + each(rows["days"], "_d{:.0f}".format, "string").fillna("_undated")
    repeat = visit.groupby(visit, sort=False).cumcount() + 1
    rows["visit"] = visit + each(repeat, lambda n: f"_{n}" if n > 1 else "", "string")
    own = [name for name in rows.columns.difference([*COLUMNS, *_WORKING]) if rows[name].count()]
    visits = rows[[*COLUMNS, *own]].astype(COLUMNS)
    visits.attrs = {}
    return visits
