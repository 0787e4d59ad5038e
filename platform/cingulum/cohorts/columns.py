"""A sheet's columns under our names, with their codes and types resolved."""

import contextlib
import re
import unicodedata
from collections.abc import Collection, Mapping

import pandas as pd

from cingulum.cohorts.findings import Findings
from cingulum.cohorts.layout import Layout
from cingulum.records.cells import dates, each, numbers, refuse, words
from cingulum.records.errors import InputError
from cingulum.records.sheets import plain_name
from cingulum.records.tracers import tracer_name
from cingulum.records.visits import COLUMNS, DIAGNOSES

# What a clinical visit can state. An unclassified visit neither labels a scan nor is follow-up.
STATES = (*DIAGNOSES, "other dementia", "death", "unclassified")

_STATUSES = ("amyloid", "tau", "neurodegeneration")
_CHOICES = {
    **dict.fromkeys(("diagnosis", "dxchange", "former_diagnosis"), STATES),
    **dict.fromkeys((*_STATUSES, "event"), ("0", "1")),
    "sex": ("F", "M"),
    "space": ("native", "mni"),
    "censored_by": ("last visit", "death", "other dementia"),
}
_TEXT = {
    *(name for name, dtype in COLUMNS.items() if dtype == "string"),
    *("ptid", "label", "image", "description", "modality", "birth", "birth_year", "dx_text"),
    *("manufacturer", "model", "protocol", "session", "apoe"),
}
_SIGNED = ("days", "centiloid", "qc")
_RANGES = {"age": (0, 125), "days": (-100_000, 1_000_000), "months_to_event": (0, 1500)}
_RESERVED = {*COLUMNS, "day", "born", "who", "session", "item", "months_to_last_mci"}


def chosen(sheet: pd.DataFrame, columns: Mapping[str, list[str]]) -> dict[str, str]:
    """Return, for each of our names, the first of its spellings that the sheet has."""
    present = {plain_name(name): name for name in sheet.columns}
    found = {
        ours: [present[plain_name(name)] for name in theirs if plain_name(name) in present]
        for ours, theirs in columns.items()
    }
    return {ours: names[0] for ours, names in found.items() if names}


def typed(name: str, column: pd.Series, layout: Layout) -> pd.Series:
    """Read a column as what our `name` for it means. Dates become days since 1970."""
    if layout.missing and name not in _SIGNED:
        missing = set(map(folded, layout.missing))
        column = each(column, lambda cell: None if folded(cell) in missing else cell, "string")
    if name in _CHOICES or name in layout.codes:
        return decoded(name, column, layout)
    if name.endswith("date"):
        return day_numbers(dates(column, layout.dates))
    if name in ("subject", "person"):
        refuse(
            column,
            column.str.fullmatch(r"#.*[!?]|\d([.,]\d+)?[Ee]\+\d+"),
            "is an id that a spreadsheet has damaged. Restore it, and format the column as text.",
        )
        column = column.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    if name in _TEXT:
        return words(column)
    if name == "age" or name.startswith("csf_"):  # at a limit, as `89+` or `>1700`
        column = each(column, lambda cell: cell.removesuffix("+").lstrip("<>"), "string")
    values = numbers(column, large=name == "days")
    low, high = _RANGES.get(name, (-float("inf"), float("inf")))
    refuse(column, (values < low) | (values > high), f"is outside {low} to {high}. Correct it.")
    return values


def day_numbers(days: pd.Series) -> pd.Series:
    return (days - pd.Timestamp("1970-01-01")).dt.days.astype("float64")


def birth_days(births: pd.Series) -> pd.Series:
    """Return the middle of the month in `03/1941`, or of the year in `/1941` or `1941-01-01`."""
    year = births.str.extract(r"(\d{4})")[0]
    month = births.str.extract(r"^(\d\d?)/\d{4}$")[0]
    middle = year + (("-" + month + "-15").fillna("-7-2"))
    return day_numbers(pd.to_datetime(middle, format="%Y-%m-%d", errors="coerce"))


def status(values: pd.Series, cutoff: pd.Series | float | None) -> pd.Series:
    """Return 1 above the cut-off, 0 up to it, and NaN where either is missing."""
    margin = values - (float("nan") if cutoff is None else cutoff)
    return (margin > 0).astype("float64").where(margin.notna())


def decoded(name: str, column: pd.Series, layout: Layout) -> pd.Series:
    """Translate a column's words by the layout's `codes`, in which `*` takes all other words."""
    choices = {folded(choice): choice for choice in _CHOICES.get(name, ())}
    codes = dict(choices)
    for word, meaning in reversed(layout.codes.get(name, {}).items()):  # A mapping's come first.
        if choices and folded(meaning) not in (*choices, "unknown"):
            raise InputError(
                f"The mapping reads {name} {word!r} as {meaning!r}. "
                f"Use one of: {', '.join(choices.values())}, unknown."
            )
        codes[folded(word)] = choices.get(folded(meaning), meaning)
    values = each(column, lambda cell: codes.get(folded(cell)), "string")
    if "*" in codes:
        values = values.mask(words(column).notna() & values.isna(), codes["*"])
    refuse(
        column,
        words(column).notna() & values.isna(),
        f"is no known {name}. Write one of {', '.join(dict.fromkeys(codes.values()))}, or "
        f"give its meaning under `codes: {name}:` in a mapping file.",
    )
    values = values.mask(values.str.lower().isin(["unknown"]))
    return values.astype("float64") if name in (*_STATUSES, "event") else values


def matched(name: str, column: pd.Series, layout: Layout) -> pd.Series:
    """Translate free text by the first of the layout's `patterns` in it. Punctuation is a space."""
    patterns = layout.patterns.get(name, {})

    def meaning(text: str) -> str | None:
        spaced = re.sub(r"[\W_]+", " ", text)
        return next((to for one, to in patterns.items() if re.search(one, spaced, re.I)), None)

    return each(column, meaning, "string")


def known_tracer(text: str) -> str | None:
    """Return the one tracer that a text such as `AV-45 florbetapir` names, if there is one."""
    for parts in ([text], re.split(r"[\s(),/]+", text)):
        names = set()
        for part in parts:
            with contextlib.suppress(InputError):
                names.add(tracer_name(part))
        if len(names) == 1:
            return names.pop()
    return None


def own_columns(sheet: pd.DataFrame, used: Collection[str], found: Findings) -> pd.DataFrame:
    """Return the columns not `used`, under plain names: as numbers where all cells are numbers."""
    own: dict[str, pd.Series] = {}
    for written in sheet.columns.difference(list(used), sort=False):
        name = plain_name(written) or "column"
        name = f"own_{name}" if name in _RESERVED or name in _CHOICES else name
        while name in own:
            name += "_2"
        text = words(sheet[written])
        own[name] = text
        if text.str.fullmatch(r"0\d+|\d{16,}").any():  # an id such as 007
            continue
        try:
            own[name] = numbers(text)
        except InputError as error:
            if text.dropna().str.fullmatch(r"[\d.,+-]+").mean() > 0.5 and "date" not in name:
                found.notes.append(f"Column {name} is kept as text: {error}")
    return pd.DataFrame(own, index=sheet.index)


def folded(text: str) -> str:
    """Return what decides whether two words are the same code: `2.0` is `2`, `Male.` is `male`."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("_", " ")
    return re.sub(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", " ".join(plain.split()))
