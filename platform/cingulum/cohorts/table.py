"""The `table` format: a CSV or TSV with a row per visit."""

import posixpath

import pandas as pd

from cingulum.cohorts.columns import chosen, known_tracer, own_columns, typed
from cingulum.cohorts.findings import DAYS_PER_YEAR, Findings
from cingulum.cohorts.identity import stated_person, study_person
from cingulum.cohorts.layout import Layout, load_layout
from cingulum.cohorts.outcomes import OUTCOMES
from cingulum.records.cells import each, refuse
from cingulum.records.errors import InputError
from cingulum.records.sheets import read_sheet
from cingulum.records.visits import COLUMNS
from cingulum.store.sources import absolute, is_remote

_IMAGES = ("mri", "mask", "pet")


def read_table(uri: str, layout: Layout, found: Findings) -> None:
    sheet = read_sheet(uri, expect=[name for names in layout.columns.values() for name in names])
    standard = load_layout("table").columns
    names = _columns(uri, sheet, layout, standard)
    found.settled = {"event", "months_to_event"} <= set(names)
    if found.settled:
        found.notes.append(
            "The table states `event` and `months_to_event`, as an export does. "
            "Its days, diagnoses, pairs and outcomes are taken as they stand."
        )
    else:
        names = {ours: theirs for ours, theirs in names.items() if ours not in OUTCOMES}
    if {"date", "days"} <= set(names):
        exact = sheet[names["date"]].notna().sum() >= sheet[names["days"]].notna().sum()
        del names["days" if exact and not found.settled else "date"]

    nothing = pd.Series(pd.NA, index=sheet.index, dtype="string")
    nothing.attrs = sheet.attrs
    cells = {
        ours: sheet[names[ours]] if ours in names else nothing.rename(ours)
        for ours in layout.columns
    }
    kept = [ours for ours in layout.columns if ours in names or ours in COLUMNS]
    renamed = {names.pop(ours): ours for ours in kept if ours not in (*standard, *layout.codes)}
    sheet = sheet.rename(columns=renamed)
    kept = [ours for ours in kept if ours not in renamed.values()]
    rows = pd.DataFrame({ours: typed(ours, cells[ours], layout) for ours in kept})
    rows["day"] = rows.pop("date") if "date" in names else rows["days"]
    _check(rows, cells, cells["date" if "date" in names else "days"], found.settled)
    if not found.settled and rows["day"].isna().all():
        rows["day"] = age_clock(rows, found)
    rows["session"] = rows.index.astype("string")
    rows["tracer"] = each(rows["tracer"].where(rows["pet"].notna()), known_tracer, "string")
    refuse(
        cells["tracer"],
        rows["pet"].notna() & rows["tracer"].isna(),
        "names no known tracer, which each PET needs. Write one such as florbetapir, florbetaben, "
        "pib, flutemetamol, flortaucipir or fdg.",
    )
    for column in _IMAGES:
        rows[column] = _paths(rows[column], uri.rpartition("/")[0])
    rows["person"] = each(rows["person"], stated_person, "string")
    own = own_columns(sheet, names.values(), found)
    own = own.rename(columns={name: f"own_{name}" for name in own if name in rows})
    found.rows.append(_without_copies(rows.join(own), found))
    _report(rows, names, own, layout, found)


def age_clock(rows: pd.DataFrame, found: Findings) -> pd.Series:
    """Return days from the ages, for subjects whose ages differ and are finer than whole years."""
    by_subject = rows["age"].groupby(rows["subject"])
    usable = (by_subject.transform("nunique") > 1) & (rows["age"] % 1 > 0).any()
    if usable.any():
        found.notes.append("Visits have no dates, so time is counted from their ages.")
    return ((rows["age"] - by_subject.transform("min")) * DAYS_PER_YEAR).round().where(usable)


def _columns(
    uri: str, sheet: pd.DataFrame, layout: Layout, standard: dict[str, list[str]]
) -> dict[str, str]:
    names = chosen(sheet, layout.columns)
    mapped = [ours for ours, theirs in layout.columns.items() if theirs != standard.get(ours)]
    lacking = [ours for ours in ("subject", *mapped) if ours not in names]
    wanted = layout.columns[lacking[0]] if lacking else layout.columns["mri"] + ["pet"]
    if lacking or not {"mri", "pet"} & set(names):
        raise InputError(
            f"{uri} has no column named {' or '.join(wanted)}. Its columns are: "
            f"{', '.join(sheet.columns[:40])}. Rename one, or name it under `columns:` in a "
            "mapping file."
        )
    if sheet.empty:
        raise InputError(f"{uri} has a header but no rows. Add a row for each visit.")
    claimed = {names[ours] for ours in mapped}
    return {ours: name for ours, name in names.items() if ours in mapped or name not in claimed}


def _check(rows: pd.DataFrame, cells: dict[str, pd.Series], time: pd.Series, settled: bool) -> None:
    """Refuse rows that would give a wrong label or outcome."""
    refuse(cells["subject"], rows["subject"].isna(), "is no subject id. Each row needs one.")
    spelling = rows["subject"].groupby(rows["subject"].str.casefold()).transform("first")
    refuse(
        cells["subject"],
        rows["subject"] != spelling,
        "differs from an earlier id in letter case alone. Spell each subject's id one way.",
    )
    by_subject = rows.groupby("subject")
    refuse(
        cells["person"],
        rows["person"] != by_subject["person"].transform("first"),
        "is not the person that an earlier row gives this subject. Correct one of them.",
    )
    refuse(cells["mask"], rows["mask"].notna() & rows["mri"].isna(), "has no MRI. Add its path.")
    if settled:
        refuse(
            cells["event"],
            rows["event"].isna() != rows["months_to_event"].isna(),
            "and `months_to_event` must be filled together. Fill both, or neither.",
        )
        return
    if rows["day"].notna().any():
        refuse(
            time,
            rows["day"].isna() & (by_subject["day"].transform("size") > 1),
            "gives no time, so this visit cannot be ordered among the subject's others. "
            "Fill it in, or remove the row.",
        )
    alive = rows["diagnosis"].mask(rows["diagnosis"].isin(["death"]))
    refuse(
        cells["diagnosis"],
        alive != alive.groupby([rows["subject"], rows["day"]]).transform("first"),
        "contradicts an earlier row of the same subject and day. Correct one of them.",
    )


def _paths(column: pd.Series, folder: str) -> pd.Series:
    """Return absolute paths or URIs. Relative ones start at the table's folder."""

    def resolved(text: str) -> str:
        path = text.replace("\\", "/")
        if "://" in path or path.startswith(("/", "~/")):
            return absolute(path) if path[0] != "/" else posixpath.normpath(path)
        if is_remote(folder):
            return "s3://" + posixpath.normpath(f"{folder.removeprefix('s3://')}/{path}")
        return posixpath.normpath(f"{folder}/{path}")

    return each(column, resolved, "string")


def _without_copies(rows: pd.DataFrame, found: Findings) -> pd.DataFrame:
    """Drop a repeated row, which would otherwise pass for a perfect rescan."""
    copies = rows.drop(columns="session").duplicated()
    rows = rows.assign(item="line " + rows["session"])
    return found.drop(rows, copies, "item", "repeats an earlier row")


def _report(
    rows: pd.DataFrame, names: dict[str, str], own: pd.DataFrame, layout: Layout, found: Findings
) -> None:
    further = f" Further columns: {', '.join(sorted(own))}." if len(own.columns) else ""
    found.notes.append(f"Read {len(rows)} rows with {', '.join(sorted(names))}.{further}")
    study = study_person(rows["subject"].iloc[0])
    if study and layout.people is None and "person" not in names:
        found.notes.append(
            f"The ids look like those of {study.partition(':')[0]}. To keep its people apart from "
            f"test sets in every cohort, put `people: {study.partition(':')[0]}` in a mapping file."
        )
