"""The scans to predict for, as a visit table: one visit that a user describes, or their table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from cingulum.cohorts.assemble import assemble
from cingulum.cohorts.columns import folded, known_tracer, typed
from cingulum.cohorts.findings import Findings
from cingulum.cohorts.layout import load_layout
from cingulum.cohorts.table import read_table
from cingulum.imaging.reading import companions
from cingulum.records.errors import InputError
from cingulum.records.progress import say
from cingulum.records.sheets import plain_name
from cingulum.records.tracers import tracer_name
from cingulum.records.visits import COLUMNS
from cingulum.store.sources import absolute

File = str | os.PathLike[str] | None
UNNAMED = "(not named)"  # the scanner of a scan with neither scanner nor site
_LINE = "line of the table"  # No column that a reader gives has a space in its name.


@dataclass(frozen=True, kw_only=True)
class Visit:
    """One person's scans at one visit. A file is a local path or an `s3://` URI."""

    mri: File = None
    mask: File = None
    pet: File = None
    tracer: str | None = None
    age: float | None = None
    sex: str | None = None
    covariates: Mapping[str, str | float] = field(default_factory=dict)  # any others
    scanner: str | None = None
    pet_scanner: str | None = None  # default: `scanner`
    baseline_mri: File = None  # the person's first T1 on this scanner
    baseline_mask: File = None
    space: str = "native"
    subject: str | None = None  # default: the file's name


def named_values(texts: list[str]) -> dict[str, str]:
    """Read covariates that were typed as NAME=VALUE."""
    parts = [text.partition("=") for text in texts]
    values = {name.strip(): value.strip() for name, _, value in parts}
    if len(values) < len(parts) or not all(values.values()):
        raise InputError("Write each covariate once, as NAME=VALUE, such as education=16.")
    return values


def one_visit(visit: Visit, covariates: list[str]) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the visit's row, and its baseline's. `covariates` are those of the model."""
    files = {name: _file(getattr(visit, name)) for name in ("mri", "mask", "pet")}
    earlier = {"mri": _file(visit.baseline_mri), "mask": _file(visit.baseline_mask), "pet": None}
    if not (scan := files["mri"] or files["pet"]):
        raise InputError("There is no scan. Give --mri, --pet or both, or else --table.")
    if bool(visit.pet) != bool(visit.tracer):
        raise InputError("Give --pet and --tracer together.")
    if not visit.mri and (visit.mask or visit.baseline_mri):
        raise InputError("--mask and --baseline-mri belong to a T1. Give --mri too.")
    if visit.baseline_mask and not visit.baseline_mri:
        raise InputError("--baseline-mask belongs to --baseline-mri. Give that too.")
    stated: dict[str, object] = {"age": visit.age, "sex": visit.sex, "space": visit.space}
    for written, value in visit.covariates.items():
        name = plain_name(written)
        if name not in covariates or stated.get(name) is not None:
            known = ", ".join(covariates) or "none"
            raise InputError(f"{written} is given twice or is no covariate. The model's: {known}.")
        stated[name] = value
    scanner = (visit.scanner or "").strip() or UNNAMED
    named = Path(companions(scan)[0]).stem if companions(scan) else Path(scan).name
    cells = dict.fromkeys(COLUMNS) | files
    cells |= {
        "subject": visit.subject or named,
        "tracer": visit.tracer and (known_tracer(visit.tracer) or tracer_name(visit.tracer)),
        "scanner": scanner,
        "pet_scanner": (visit.pet_scanner or "").strip() or scanner,
    }
    given = {name: _typed(name, value) for name, value in stated.items() if value is not None}
    row = pd.DataFrame([cells | given]).astype(COLUMNS).drop(columns="cohort")
    return row, row.assign(**earlier) if earlier["mri"] else None


def table_visits(table: str | os.PathLike[str], mapping: File) -> pd.DataFrame:
    """Read a `table` as training does. Keep the rows with scans, and one of anyone without any.

    The index is each visit's line in the file, and the rows are in order of time.
    """
    uri, found = absolute(table), Findings()
    layout = load_layout("table", _file(mapping))
    read_table(uri, layout, found)
    for subject, item, reason in found.left_out.itertuples(index=False):
        say(f"Left out {item} ({subject}): {reason}.")
    if not sum(map(len, found.rows)):
        raise InputError(f"{uri} has no row with a scan. Add their paths.")
    found.rows = [rows.assign(**{_LINE: rows.index.astype(float)}) for rows in found.rows]
    visits = assemble(UNNAMED, found, layout).drop(columns="cohort")
    imaged = visits[["mri", "pet"]].notna().any(axis=1)
    without = ~imaged.groupby(visits["subject"]).transform("any") & ~visits["subject"].duplicated()
    return visits[imaged | without].sort_values("days", kind="stable").set_index(_LINE)


def _file(location: File) -> str | None:
    return absolute(location) if location else None


def _typed(name: str, value: object) -> object:
    """Read a value as a table's cell would be read."""
    layout = load_layout("table")
    if name not in layout.columns:
        return folded(value) if isinstance(value, str) else value
    try:
        return typed(name, pd.Series([str(value).strip()], dtype="string", name=name), layout)[0]
    except InputError as error:
        problem = str(error).partition(": ")[2].partition(", or give its meaning")[0]
        raise InputError(f"The {name} {problem.rstrip('.')}.") from None
