"""Numbers and dates from the text of a sheet's cells. What is ambiguous is refused, not guessed."""

import calendar
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from typing import Any, Literal

import pandas as pd

from cingulum.records.errors import InputError

DateOrder = Literal["day first", "month first"]

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", ".", "-", "–", "—"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
_SIMPLE_NUMBER = re.compile(r"-?\d{1,30}(\.\d*)?")
_TIME = r"(?:(?:t|,? |_)\d{1,2}[:_]\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/. ]+(\d{{1,2}})[-/. ]+(\d{{1,2}}){_TIME}")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:\.0)?")
_YEAR_LAST = re.compile(rf"(\d{{1,2}})([-/.]) ?(\d{{1,2}})\2 ?(\d{{4}}|\d\d){_TIME}")
_DAY_NAME = re.compile(rf"(\d{{1,2}})(?:st|nd|rd|th)?[-/. ]*([a-z]+)[-/., ]*(\d{{4}}|\d\d){_TIME}")
_NAME_DAY = re.compile(rf"([a-z]+)[-/. ]*(\d{{1,2}})(?:st|nd|rd|th)?[-/, ]+(\d{{4}}|\d\d){_TIME}")
_SERIAL = re.compile(r"([2-6]\d{4})(?:[.,]\d+)?")  # a spreadsheet's day count, 1954 to 2091
_MONTHS = {
    spelling: month
    for month, name in enumerate(calendar.month_name)
    for spelling in (name.lower(), name.lower()[:3], name.lower()[:4])
    if name
}


def each(column: pd.Series, convert: Callable[[Any], Any], dtype: str) -> pd.Series:
    """Convert every distinct value of a column once. Missing cells stay missing."""
    positions, values = pd.factorize(column)
    converted = pd.array([*map(convert, values.tolist()), None], dtype=dtype)
    result = pd.Series(converted[positions], index=column.index, name=column.name, dtype=dtype)
    result.attrs = column.attrs
    return result


def distinct(column: pd.Series) -> list[Any]:
    values: list[Any] = pd.factorize(column)[1].tolist()
    return values


def refuse(column: pd.Series, wrong: pd.Series, problem: str) -> None:
    """If any cell is `wrong`, raise an `InputError` that names the first one's file and line."""
    cells = column[wrong.fillna(False).to_numpy(dtype=bool)]
    if cells.empty:
        return
    source = f"{column.attrs['source']}, " if "source" in column.attrs else ""
    value = "an empty cell" if pd.isna(cells.iloc[0]) else repr(str(cells.iloc[0])[:120])
    more = f" ({len(cells)} rows are affected.)" if len(cells) > 1 else ""
    raise InputError(
        f"{source}line {cells.index[0]}, column {column.name}: {value} {problem}{more}"
    )


def words(column: pd.Series) -> pd.Series:
    """Return text in which `n/a`, `NA`, `.` and the like are missing."""
    return each(column, lambda text: None if text.lower() in _MISSING else text, "string")


def decimal_marks(cells: Iterable[str]) -> str:
    """Return the decimal marks that some cell proves: `72,5` proves a comma, `1,234` nothing."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    return "".join(
        mark
        for mark, other in (",.", ".,")
        if any(
            mark in cell and _NUMBER[mark].fullmatch(cell) and not _NUMBER[other].fullmatch(cell)
            for cell in marked
        )
    )


def numbers(column: pd.Series, *, large: bool = False) -> pd.Series:
    """Return float64, with NaN for missing cells.

    Either decimal mark is read. `1,234` follows the other numbers of its column, or else those of
    its sheet; where they do not settle it, it is refused. So is `1.234` where values may be `large`
    enough to have thousands, as counts of days do.
    """
    text = each(column, _plain, "string")
    marks = decimal_marks(distinct(text)) or column.attrs.get("decimal_marks", "")

    def read(cell: str) -> float:
        if "," not in marks and not large and _SIMPLE_NUMBER.fullmatch(cell):
            return float(cell)
        fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(fitting) == 2 and ("," in cell or "." in cell):
            fitting = list(marks) if marks else [] if large or "," in cell else ["."]
            if len(fitting) != 1:
                return math.inf
        if not fitting:
            return math.nan
        value = float(re.sub(rf"[^\deE+{fitting[0]}-]", "", cell).replace(",", "."))
        return value if math.isfinite(value) else math.nan

    values = each(text, read, "float64")
    refuse(column, text.notna() & values.isna(), "is not a number. Correct it, or leave it empty.")
    refuse(
        column,
        values == math.inf,
        "is ambiguous: its mark may start decimals or group thousands. "
        "Write it without grouping, or with another number of decimals than three.",
    )
    return values


def dates(column: pd.Series, order: DateOrder | None = None) -> pd.Series:
    """Return calendar days as `datetime64`, as written: a time of day or a zone is ignored.

    `01/02/2024` follows `order`, or else the other dates of its column; where they do not settle
    it, it is refused. Dates with points, such as `01.02.2024`, start with the day.
    """
    text = each(column, _plain, "string")
    readings = {cell: _readings(cell) for cell in distinct(text)}
    refuse(
        column,
        text.isin([cell for cell, both in readings.items() if not any(both)]),
        "is not a date. Write it as YYYY-MM-DD.",
    )
    day_first = [cell for cell, (_, as_month_first) in readings.items() if not as_month_first]
    month_first = [cell for cell, (as_day_first, _) in readings.items() if not as_day_first]
    if order is None and (day_first or month_first):
        order = "day first" if len(day_first) >= len(month_first) else "month first"
    refuse(
        column,
        text.isin(month_first if order == "day first" else day_first),
        f"is not written {order}, unlike the column's other dates. Write all as YYYY-MM-DD.",
    )
    if order is None:
        refuse(
            column,
            text.isin([cell for cell, (one, other) in readings.items() if one != other]),
            "is ambiguous: the day or the month may come first. Write dates as YYYY-MM-DD, "
            "or put `dates: day first` or `dates: month first` in a cohort's mapping file.",
        )
    return each(text, lambda cell: readings[cell][order == "month first"], "datetime64[s]")


def _plain(cell: str) -> str | None:
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").lower()
    return None if text in _MISSING else text


def _readings(cell: str) -> tuple[date | None, date | None]:
    """Return the date if days come first, and if months do. Most spellings give the same twice."""
    if match := _YEAR_FIRST.fullmatch(cell) or _COMPACT.fullmatch(cell):
        day = _date(*match.groups())
    elif match := _YEAR_LAST.fullmatch(cell):
        first, separator, second, year = match.groups()
        day = _date(year, second, first)
        if separator != ".":
            return day, _date(year, first, second)
    elif match := _DAY_NAME.fullmatch(cell):
        day = _date(match[3], _MONTHS.get(match[2], 0), match[1])
    elif match := _NAME_DAY.fullmatch(cell):
        day = _date(match[3], _MONTHS.get(match[1], 0), match[2])
    elif match := _SERIAL.fullmatch(cell):
        day = date(1899, 12, 30) + timedelta(days=int(match[1]))
    else:
        day = None
    return day, day


def _date(year: str, month: str | int, day: str) -> date | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        result = date(century + int(year), int(month), int(day))
    except ValueError:
        return None
    return result if 1800 <= result.year <= 2250 else None
