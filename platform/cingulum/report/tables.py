"""A table of estimates, as text for a page and as CSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import pandas as pd

from cingulum.metrics.bootstrap import Estimate
from cingulum.records.sheets import sheet_bytes
from cingulum.report.estimates import interval_text, value_text

Cell = Estimate | str | int | None


@dataclass(frozen=True)
class Column:
    key: str  # its name in CSV, where a percentage is a fraction
    title: str
    style: Literal["text", "number", "percent", "p"] = "number"


@dataclass(frozen=True)
class Group:
    """Rows under one heading. The last cell of a short row is a remark that spans the rest."""

    heading: str
    rows: Sequence[Sequence[Cell]]
    led: bool = False  # whether the first row is the one that the others are compared with


class Shown(NamedTuple):
    text: str
    interval: str = ""
    mark: str = ""  # of a footnote


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    columns: Sequence[Column]
    groups: Sequence[Group]

    @cached_property
    def footnotes(self) -> dict[str, str]:
        """The mark of each reason that an estimate gives."""
        cells = (cell for group in self.groups for row in group.rows for cell in row)
        reasons = dict.fromkeys(c.reason for c in cells if isinstance(c, Estimate) and c.reason)
        return {r: chr(ord("a") + n % 26) * (1 + n // 26) for n, r in enumerate(reasons)}

    def shown(self, row: Sequence[Cell]) -> list[Shown]:
        return [self._shown(cell, column) for cell, column in zip(row, self.columns, strict=False)]

    def csv(self, synthetic: bool) -> bytes:
        """Unrounded values. An undefined one is empty, and `notes` gives the reason."""
        start = {"data": "synthetic"} if synthetic else {}
        records = [
            start | {"table": self.title, "group": group.heading} | self._record(row)
            for group in self.groups
            for row in group.rows
        ]
        names = dict.fromkeys(name for record in sorted(records, key=len)[::-1] for name in record)
        columns = {name: pd.Series([r.get(name) for r in records], dtype=object) for name in names}
        return sheet_bytes(pd.DataFrame(columns))

    def _shown(self, cell: Cell, column: Column) -> Shown:
        if not isinstance(cell, Estimate):
            return Shown("" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell)
        mark = self.footnotes.get(cell.reason, "")
        if cell.value is not None and column.style == "p":
            return Shown("< 0.001" if cell.value < 0.001 else f"{cell.value:.3f}", "", mark)
        percent = column.style == "percent"
        text, interval = value_text(cell, percent), interval_text(cell, percent)
        return Shown(text.replace("-", "−"), interval.replace("-", "−"), mark)

    def _record(self, row: Sequence[Cell]) -> dict[str, object]:
        record: dict[str, object] = {}
        notes = []
        if len(row) < len(self.columns):
            row, notes = row[:-1], [str(row[-1])]
        for cell, column in zip(row, self.columns, strict=False):
            estimate = cell if isinstance(cell, Estimate) else None
            record[column.key] = estimate.value if estimate else cell
            if column.key in self._with_intervals:
                record[f"{column.key}_low"] = estimate and estimate.low
                record[f"{column.key}_high"] = estimate and estimate.high
            if estimate and estimate.reason:
                notes.append(f"{column.key}: {estimate.reason}")
        return record | {"notes": "; ".join(notes)}

    @cached_property
    def _with_intervals(self) -> set[str]:
        return {
            column.key
            for group in self.groups
            for row in group.rows
            for cell, column in zip(row, self.columns, strict=False)
            if isinstance(cell, Estimate) and column.style != "p"
        }


def printable(text: str) -> str:
    """Return text on one line, without control characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
