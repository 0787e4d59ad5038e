"""The tables of a BIDS dataset: who the people are, and when each session took place."""

import re

import pandas as pd

from cingulum.cohorts.columns import chosen, own_columns, typed
from cingulum.cohorts.download import Download
from cingulum.cohorts.findings import Findings, stacked
from cingulum.cohorts.layout import Layout
from cingulum.cohorts.table import age_clock
from cingulum.records.cells import each, refuse
from cingulum.records.errors import InputError
from cingulum.records.sheets import parse_sheets, plain_name
from cingulum.records.visits import DAYS_PER_MONTH

KEY = ["subject", "session"]
_CHANGING = ["age", "diagnosis"]


def read_sessions(download: Download, scans: pd.DataFrame) -> pd.Series:
    """Add the dataset's people and clinical visits to the findings, and return each scan's day."""
    layout, found = download.layout, download.found
    people = _tables(download, r"participants\.tsv", "subject")
    listed = _tables(download, r"sub-[^/]+/sub-[^/]+_sessions\.tsv", "session")
    listed = _without_suspect_scores(listed, found)
    dates = _scan_dates(download, scans)
    imaged = scans[KEY].assign(date=dates).sort_values("date")
    sessions = stacked([listed, imaged]).groupby(KEY, as_index=False).first()
    people = _spread_waves(people, sessions, layout)
    sessions["day"], by_date = _clock(sessions, layout, found)

    # The participants table describes the start of the study, not each later session.
    first = sessions.groupby("subject")["day"].transform("min")
    at_start = first.isna() | (sessions["day"] == first)
    stated = people.groupby("subject")[_CHANGING].first()
    for column in _CHANGING:
        values = sessions["subject"].map(stated[column]).astype(sessions[column].dtype)
        sessions[column] = sessions[column].fillna(values.where(at_start))
    found.people.append(people.drop(columns=[*_CHANGING, "session", "date", "days"]))

    facts = sessions.drop(columns=["date", "days"])
    found.rows.append(facts[facts.drop(columns=[*KEY, "day"]).notna().any(axis=1)])
    timing = scans[KEY].join(sessions.assign(by_date=by_date).set_index(KEY), on=KEY)
    return dates.where(timing["by_date"].astype(bool)).fillna(timing["day"])


def _tables(download: Download, pattern: str, key: str) -> pd.DataFrame:
    """Return the rows of all matching files: our columns typed, the others as the cohort's own."""
    layout = download.layout
    files = [file for file in download.files if re.fullmatch(pattern, file)]
    sheet = parse_sheets(download.contents(files), expect=layout.columns[key])
    names = chosen(sheet, layout.columns)
    nothing = pd.Series(pd.NA, index=sheet.index, dtype="string")
    table = pd.DataFrame(
        {
            ours: typed(ours, sheet[names[ours]] if ours in names else nothing, layout)
            for ours in (*KEY, "date", "days", *_CHANGING, *names)
        }
    )
    refuse(table[key], table[key].isna(), "is no id. Each row needs one.")
    if key == "session":
        table["subject"] = _subjects(sheet)
    else:
        table["subject"] = "sub-" + table["subject"].str.removeprefix("sub-")
    table["session"] = table["session"].str.removeprefix("ses-")
    refuse(table[key], table.duplicated(KEY), "is listed twice. Keep one row.")
    if files:
        name = files[0] if key == "subject" else f"{len(files)} sessions tables"
        download.found.notes.append(f"Read {len(table)} rows of {name}.")
    own = own_columns(sheet, names.values(), download.found)
    return table.join(own.drop(columns=table.columns, errors="ignore")).reset_index(drop=True)


def _subjects(sheet: pd.DataFrame) -> pd.Series:
    return sheet.index.to_series().astype("string").str.extract(r"(sub-[^/]+)/")[0]


def _without_suspect_scores(sessions: pd.DataFrame, found: Findings) -> pd.DataFrame:
    """Clinica's OASIS-3 converter has joined scores on the time alone, across people."""
    if "source_session_id" not in sessions:
        return sessions
    suspect = sessions["subject"].str.fullmatch(r"sub-OAS3\d{4}").astype(bool)
    found.leave_out(
        sessions.loc[suspect, "subject"].drop_duplicates(),
        "session scores",
        "Clinica's OASIS-3 scores may be another person's; read labels with --format oasis3",
    )
    days = sessions["source_session_id"].astype("string").str.extract(r"d(\d+)$")[0]
    sessions = sessions.assign(days=sessions["days"].fillna(days[suspect].astype("float64")))
    scores = sessions.columns.difference([*KEY, "days", "age"])
    sessions.loc[suspect, scores] = None
    return sessions


def _scan_dates(download: Download, scans: pd.DataFrame) -> pd.Series:
    """Return each scan's `acq_time`, from the row of a scans table that names its source."""
    files = [file for file in download.files if re.fullmatch(r"sub-.*_scans\.tsv", file)]
    sheet = parse_sheets(download.contents(files), expect=["filename", "acq_time"])
    if "acq_time" not in sheet or "filename" not in sheet:
        return pd.Series(float("nan"), index=scans.index)
    names, sources = (
        each(files, _stem, "string") for files in (sheet["filename"], scans["source"])
    )
    days = typed("date", sheet["acq_time"], download.layout).groupby(names).min()
    return sources.map(days).astype("float64")


def _stem(file: str) -> str:
    return file.rpartition("/")[2].partition(".")[0]


def _spread_waves(people: pd.DataFrame, sessions: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Move participant columns that a mapping names as `Age_W{n}` to the sessions numbered n."""
    number = sessions["session"].str.extract(r"(\d+)$")[0].astype("float64")
    for ours, spellings in layout.columns.items():
        for template in (name for name in spellings if "{n}" in name):
            columns = {n: plain_name(template.replace("{n}", f"{n:.0f}")) for n in number.dropna()}
            columns = {n: name for n, name in columns.items() if name in people}
            if not columns:
                raise InputError(f"participants.tsv has no column {template}. Correct the mapping.")
            values = pd.Series(pd.NA, index=sessions.index, dtype="string", name=template)
            for n, name in columns.items():
                cells = people.set_index("subject")[name].astype("string")
                values = values.mask(number == n, sessions["subject"].map(cells))
            sessions[ours] = typed(ours, values, layout)
            people = people.drop(columns=list(columns.values()))
    return people


def _clock(sessions: pd.DataFrame, layout: Layout, found: Findings) -> tuple[pd.Series, pd.Series]:
    """Return each session's day, and whether it is a calendar day.

    A subject's sessions share one clock: the first that times all of them, or else their dates.
    Labels such as `a` or `wave2` imply no order.
    """
    label = sessions["session"]
    clocks = {
        "dates": sessions["date"],
        "days": sessions["days"],
        "the mapping's sessions": label.map(layout.sessions).astype("float64"),
        "days in their labels": label.str.extract(r"^d(\d{3,})$")[0].astype("float64"),
        "ages": age_clock(sessions),
        "planned months in their labels": (
            label.str.extract(r"^[Mm](\d{2,3})$")[0].astype("float64") * DAYS_PER_MONTH
        ).round(),
    }
    day, by_date = sessions["date"], pd.Series(True, index=sessions.index)
    untimed = by_date.copy()
    for name, clock in clocks.items():
        complete = untimed & clock.notna().groupby(sessions["subject"]).transform("all")
        if complete.any():
            count = sessions.loc[complete, "subject"].nunique()
            found.notes.append(f"The sessions of {count} subjects are timed by {name}.")
        day, untimed = day.mask(complete, clock), untimed & ~complete
        by_date &= ~complete | (name == "dates")
    return day, by_date
