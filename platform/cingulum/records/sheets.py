"""CSV and TSV files as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import fsspec
import numpy as np
import pandas as pd

from cingulum.records.cells import decimal_marks, distinct, each
from cingulum.records.errors import InputError

MAX_BYTES = 500_000_000
_HEADER_WITHIN_LINES = 100
_SEPARATORS = ",\t;|"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_CONTENT = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class Header:
    """The line that names the columns, counted from 1, and the expected names that it holds."""

    line: int
    separator: str
    found: frozenset[str]


@lru_cache(maxsize=4096)
def plain_name(text: str) -> str:
    """Return a name in lower case with underscores: `CSF p-Tau (pg/mL)` is `csf_p_tau_pg_ml`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text).casefold()).strip("_")


def find_header(text: str, expect: Collection[str]) -> Header:
    """Return the first of the top lines with the most names from `expect`, however spelled."""
    wanted = {plain_name(name): name for name in expect}
    best = Header(1, ",", frozenset())
    for number, line in enumerate(islice(io.StringIO(text, newline=""), _HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            if separator in line or separator == ",":
                names = map(plain_name, line.split(separator))
                found = frozenset(wanted[name] for name in names if name in wanted)
                if len(found) > len(best.found):
                    best = Header(number, separator, found)
    return best


def read_sheet(
    uri: str, *, expect: Collection[str], others: bool = True, ragged: bool = False
) -> pd.DataFrame:
    """Read a local or `s3://` table as text, indexed by line number. Empty cells are `pd.NA`.

    Columns that match a name in `expect` get that spelling; the `others` keep their own, or are
    not read. Titles, comments, empty rows, repeated headers and a closing `Total` row are skipped.
    A row with more cells than the header is refused, or cut short if `ragged`.
    """
    uri = str(uri)
    names, rows = _parse(uri, _content(uri), expect, others, ragged)
    return _frame(uri, names, rows, expect)


def parse_sheets(contents: Mapping[str, bytes], *, expect: Collection[str]) -> pd.DataFrame:
    """Read many small tables, given by name, into one. Its index reads like `3 of NAME`."""
    by_header: dict[tuple[str, ...], dict[Hashable, list[str]]] = defaultdict(dict)
    for source, content in contents.items():
        names, rows = _parse(source, content, expect, others=True, ragged=False)
        by_header[tuple(names)].update({f"{line} of {source}": row for line, row in rows.items()})
    parts = [_frame("A table", list(names), rows, expect) for names, rows in by_header.items()]
    table = pd.concat(parts).astype("string") if parts else pd.DataFrame()
    table.attrs = {}
    return table


def sheet_bytes(table: pd.DataFrame) -> bytes:
    """Return UTF-8 CSV in which no cell is a formula. `read_sheet` gives the same text back."""
    cells = pd.DataFrame(
        {n: each(column, _written, "string").array for n, (_, column) in enumerate(table.items())}
    )
    header = [_written(name) for name in table.columns]
    return cells.to_csv(index=False, header=header, lineterminator="\n").encode()


def _content(uri: str) -> bytes:
    from botocore.exceptions import BotoCoreError

    protocol = "s3" if uri.startswith("s3://") else "file"
    try:
        with fsspec.filesystem(protocol, use_listings_cache=False).open(uri) as file:
            content: bytes = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{uri} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{uri} is a folder. Name a CSV file, or the folder's --format.") from None
    except (OSError, BotoCoreError) as error:
        raise InputError(f"Cannot read {uri}: {error}. Check the path and your access.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{uri} is over {MAX_BYTES // 10**6} MB. Drop the columns not needed.")
    return content


def _parse(
    source: str, content: bytes, expect: Collection[str], others: bool, ragged: bool
) -> tuple[list[str], dict[Hashable, list[str]]]:
    """Return the names of the columns to read, and their cells by line."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line} is not UTF-8. Save it as CSV UTF-8.") from None
    header = find_header(text, expect)
    if not header.found:
        raise InputError(
            f"{source} has no header row. Expected a CSV or TSV file with columns such as "
            f"{', '.join(list(expect)[:12])}."
        )
    lines = _lines(source, text, header)
    _, names = next(lines)
    width, wanted = len(names), set(map(plain_name, expect))
    kept = [n for n, name in enumerate(names) if others or plain_name(name) in wanted]
    rows: dict[Hashable, list[str]] = {}
    line, cells = 0, names
    for line, cells in lines:
        if not ragged and any(map(str.strip, cells[width:])):
            raise InputError(
                f"{source}, line {line} has {len(cells)} cells, but the header has {width}. "
                f"Put quotes around any cell that contains {header.separator!r}."
            )
        if cells != names:
            cells += [""] * (width - len(cells))
            rows[line] = cells[:width] if others else [cells[n] for n in kept]
    if plain_name(cells[0]) in ("total", "totals", "grand_total"):
        rows.pop(line, None)
    return [names[n] for n in kept], rows


def _lines(source: str, text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line and the cells of the header, and of each row that says something."""
    lines = islice(io.StringIO(text, newline=""), header.line - 1, None)
    reader = csv.reader(
        (line.rstrip("\r\n").rstrip(" ") + "\n" for line in lines),
        delimiter=header.separator,
        skipinitialspace=True,
        strict=True,
    )
    line = header.line
    try:
        for cells in reader:
            comment = len(cells) == 1 and cells[0].startswith("#") and line > header.line
            if not comment and any(map(_CONTENT.search, cells)):
                yield line, cells
            line = header.line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}. Check that row's quotes.") from None


def _frame(
    source: str, names: list[str], rows: dict[Hashable, list[str]], expect: Collection[str]
) -> pd.DataFrame:
    grid = np.array(list(rows.values()), dtype=object).reshape(len(rows), len(names))
    index = pd.Index(list(rows), name="line")
    columns = [each(pd.Series(cells, index=index), _cell, "string") for cells in grid.T]
    table = pd.DataFrame(_named(source, names, columns, expect), index=index)
    marks = decimal_marks(cell for column in columns for cell in distinct(column))
    table.attrs = {"source": source, "decimal_marks": marks}
    return table


def _named(
    uri: str, names: list[str], columns: list[pd.Series], expect: Collection[str]
) -> dict[str, pd.Series]:
    wanted = {plain_name(name): name for name in expect}
    named: dict[str, pd.Series] = {}
    for position, (written, column) in enumerate(zip(names, columns, strict=True), 1):
        if not plain_name(written) and column.isna().all():
            continue
        name = wanted.get(plain_name(written)) or _cell(written) or f"column_{position}"
        if name in named and not named[name].equals(column):
            raise InputError(f"{uri} has two columns named {name}. Rename or remove one.")
        named[name] = column
    return named


def _cell(text: str) -> str | None:
    text = text.strip().strip("\ufeff\u200b")
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text or None


def _written(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
