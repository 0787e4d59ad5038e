"""What a reader finds in a download, before anything is paired or derived."""

from dataclasses import dataclass, field

import pandas as pd

DAYS_PER_YEAR = 365.25


@dataclass
class Findings:
    """Every table here has a `subject` column, and `day` is on one clock for each subject.

    Attributes:
        rows: Scans and clinical visits: `day`, and any columns of the visit table. Rows whose `day`
            is unknown belong together where they share a `session`.
        measures: Values by `day` that are no visit of their own, such as amyloid status.
        people: What holds at all visits, such as `sex`, or `born` on the clock of `day`.
        settled: The rows are an export, whose pairs, days and outcomes stand as they are.
        unread: The download's tables that no reader has asked for.
    """

    rows: list[pd.DataFrame] = field(default_factory=list)
    measures: list[pd.DataFrame] = field(default_factory=list)
    people: list[pd.DataFrame] = field(default_factory=list)
    settled: bool = False
    unread: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    omissions: list[pd.DataFrame] = field(default_factory=list)

    def leave_out(self, subjects: pd.Series, items: pd.Series | str, reason: str) -> None:
        """Record what is not used, and why. `items` shares the index of `subjects`."""
        if len(subjects):
            item = items if isinstance(items, str) else items.loc[subjects.index].to_numpy()
            self.omissions.append(
                pd.DataFrame({"subject": subjects.to_numpy(), "item": item, "reason": reason})
            )

    def drop(self, table: pd.DataFrame, wrong: pd.Series, item: str, reason: str) -> pd.DataFrame:
        """Return `table` without its `wrong` rows, which are recorded by their column `item`."""
        wrong = wrong.fillna(False).astype(bool)
        self.leave_out(table["subject"][wrong], table[item], reason)
        return table[~wrong]

    def add_clinical(self, *tables: pd.DataFrame) -> None:
        """Add visits with a `diagnosis` and an `item`, merging the rows of one subject and day."""
        rows = stacked(list(tables))
        lost = rows["day"].isna() | rows["subject"].isna()
        undated = rows[lost & rows["diagnosis"].notna()]
        self.leave_out(undated["subject"], undated["item"], "the diagnosis has no date or subject")
        rows = rows[~lost].drop(columns="item")
        of_day = rows.groupby(["subject", "day"])["diagnosis"].transform("first")
        rows["diagnosis"] = rows["diagnosis"].fillna(of_day)
        key = ["subject", "day", "diagnosis"]
        self.rows.append(rows.groupby(key, dropna=False, as_index=False).first())

    @property
    def left_out(self) -> pd.DataFrame:
        empty = pd.DataFrame(columns=["subject", "item", "reason"])
        return stacked([empty, *(table.astype(object) for table in self.omissions)])


def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of all tables, with text as `string` and numbers as `float64`."""
    types: dict[str, str] = {}
    for table in tables:
        for name, dtype in table.dtypes.items():
            numeric = pd.api.types.is_numeric_dtype(dtype) and types.get(name) != "string"
            types[name] = "float64" if numeric else "string"
    return pd.concat(
        [table.reindex(columns=list(types)).astype(types) for table in tables], ignore_index=True
    )
