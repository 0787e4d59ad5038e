"""The `table` format: a CSV or TSV with a row per visit."""

import posixpath

import pandas as pd

from cingulum.cohorts.columns import chosen, folded, known_tracer, own_columns, typed
from cingulum.cohorts.findings import DAYS_PER_YEAR, Findings
from cingulum.cohorts.identity import stated_person
from cingulum.cohorts.layout import Layout, load_layout
from cingulum.cohorts.outcomes import OUTCOMES
from cingulum.records.cells import each, refuse
from cingulum.records.errors import InputError
from cingulum.records.sheets import read_sheet
from cingulum.records.visits import COLUMNS
from cingulum.store.sources import absolute

_IMAGES = ("mri", "mask", "pet")


def read_table(uri: str, layout: Layout, found: Findings) -> None:
    sheet = read_sheet(uri, expect=[name for names in layout.columns.values() for name in names])
    sheet, names = _columns(uri, sheet, layout)
    bare = sheet.drop(columns=names["subject"]).isna().all(axis=1)
    lines = "line " + sheet.index.to_series().astype("string")
    found.leave_out(sheet.loc[bare, names["subject"]], lines, "the row holds nothing but an id")
    sheet, found.settled = sheet[~bare], "event" in names
    if sheet.empty:
        return

    nothing = pd.Series(pd.NA, index=sheet.index, dtype="string")
    nothing.attrs = sheet.attrs
    cells = {ours: nothing.rename(ours) for ours in layout.columns if ours in COLUMNS}
    cells |= {ours: sheet[theirs] for ours, theirs in names.items()}
    rows = pd.DataFrame({ours: typed(ours, column, layout) for ours, column in cells.items()})
    for column in ("subject", "site", "scanner", "pet_scanner"):
        rows[column] = _one_spelling(rows[column], found)
    rows["tracer"] = each(rows["tracer"].where(rows["pet"].notna()), known_tracer, "string")
    rows["person"] = each(rows["person"], stated_person, "string")
    rows["day"] = rows["days"]
    if "date" in names:
        rows["day"] = rows["date"] - rows.pop("date").groupby(rows["subject"]).transform("min")
    _check(rows, cells, cells["date" if "date" in names else "days"], found.settled)
    if not found.settled and rows["day"].isna().all():
        rows["day"] = age_clock(rows)
        if rows["day"].notna().any():
            found.notes.append("Visits have no dates, so time is counted from their ages.")
    for column in _IMAGES:
        rows[column] = _paths(rows[column], uri.rpartition("/")[0])

    own = own_columns(sheet, names.values(), found)
    own = own.rename(columns={name: f"own_{name}" for name in own if name in rows})
    rows = rows.join(own)
    copies = rows.duplicated()  # they would pass for perfect rescans
    rows = rows.assign(item=lines, session=lines)
    found.rows.append(found.drop(rows, copies, "item", "the row repeats an earlier one"))
    _report(rows, names, own, found)


def age_clock(rows: pd.DataFrame) -> pd.Series:
    """Return days from the ages, for subjects whose ages differ and are finer than whole years."""
    by_subject = rows["age"].groupby(rows["subject"])
    usable = (by_subject.transform("nunique") > 1) & (rows["age"] % 1 > 0).any()
    return ((rows["age"] - by_subject.transform("min")) * DAYS_PER_YEAR).round().where(usable)


def _columns(uri: str, sheet: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the sheet, and which of its columns each of ours is. The rest are its own."""
    names, standard = chosen(sheet, layout.columns), load_layout("table").columns
    mapped = [ours for ours, theirs in layout.columns.items() if theirs != standard.get(ours)]
    lacking = [ours for ours in ("subject", *mapped) if ours not in names]
    if lacking or not {"mri", "pet"} & set(names):
        wanted = layout.columns[lacking[0]] if lacking else ["mri", "pet"]
        raise InputError(
            f"{uri} has no column named {' or '.join(wanted)}. Its columns are: "
            f"{', '.join(sheet.columns[:40])}. Rename one, or name it under `columns:` in a "
            "mapping file."
        )
    if sheet.empty:
        raise InputError(f"{uri} has a header but no rows. Add a row for each visit.")
    claimed = {names[ours] for ours in mapped}
    names = {ours: name for ours, name in names.items() if ours in mapped or name not in claimed}
    renamed = {names.pop(ours): ours for ours in mapped if ours not in (*standard, *layout.codes)}
    displaced = {name: f"own_{name}" for name in renamed.values() if name not in claimed}
    if not {"event", "months_to_event"} <= set(names):
        names = {ours: theirs for ours, theirs in names.items() if ours not in OUTCOMES}
    if {"date", "days"} <= set(names):
        fuller = sheet[names["date"]].count() >= sheet[names["days"]].count()
        del names["days" if fuller and "event" not in names else "date"]
    return sheet.rename(columns=displaced | renamed), names


def _one_spelling(column: pd.Series, found: Findings) -> pd.Series:
    """Give names that differ only in case, spacing or Unicode form their commonest spelling."""
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spellings: dict[str, str] = {}
    usual = {name: spellings.setdefault(folded(name), name) for name in counts.index}
    if len(spellings) < len(usual):
        found.notes.append(f"Values of {column.name} that differ only in case or spacing are one.")
    return each(column, usual.get, "string")


def _check(rows: pd.DataFrame, cells: dict[str, pd.Series], time: pd.Series, settled: bool) -> None:
    """Refuse rows that would give a wrong label or outcome."""
    refuse(cells["subject"], rows["subject"].isna(), "is no subject id. Each row needs one.")
    refuse(
        cells["tracer"],
        rows["pet"].notna() & rows["tracer"].isna(),
        "names no known tracer, which each PET needs. Write one such as florbetapir, florbetaben, "
        "pib, flutemetamol, flortaucipir or fdg.",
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
        if "://" in path or path.startswith("~/"):
            return absolute(path)
        _, scheme, path = (path if path[0] == "/" else f"{folder}/{path}").rpartition("s3://")
        untidy = "/." in path or "//" in path or path[-1] == "/"
        return scheme + (posixpath.normpath(path) if untidy else path)

    return each(column, resolved, "string")


def _report(rows: pd.DataFrame, names: dict[str, str], own: pd.DataFrame, found: Findings) -> None:
    further = f" Further columns: {', '.join(sorted(own))}." if len(own.columns) else ""
    found.notes.append(f"Read {len(rows)} rows with {', '.join(sorted(names))}.{further}")
    if found.settled:
        found.notes.append(
            "The table states `event` and `months_to_event`, as an export does. "
            "Its days, diagnoses, pairs and outcomes are taken as they stand."
        )
