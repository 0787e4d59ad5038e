"""Column names, codes and rules of a format: shipped as data, amended by a user's mapping file."""

import re
from datetime import date
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cingulum.records.cells import DateOrder
from cingulum.records.documents import did_you_mean, parse, read_document
from cingulum.records.errors import InputError
from cingulum.records.settings import Settings
from cingulum.records.shipped import shipped
from cingulum.records.tracers import tracers_of

# The cut-offs that a reader looks up, by its format's `people`.
_CUTOFFS: dict[str | None, list[str]] = {
    "adni": ["av45", "fbb", "fdg", "csf_abeta", "csf_ptau", *tracers_of("tau")],
    "oasis3": tracers_of("amyloid"),
}


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from None
    return pattern


Names = Annotated[list[str], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
Pattern = Annotated[str, AfterValidator(_compiles)]
Days = Annotated[float, Field(ge=0, le=3650)]


class Windows(Settings):
    """The most days between a scan and what is attached to it."""

    diagnosis: Days = 180
    pet: Days = 180
    measure: Days = 365
    same_visit: Days = 60


class Table(Settings):
    """One table of a download. Without a `file` pattern, its `required` columns identify it."""

    file: Pattern | None = None
    columns: dict[str, Names]
    required: list[str]
    ragged: bool = False


class Series(Settings):
    """Patterns that choose among image series. Earlier entries of `prefer` weigh more."""

    mri: Pattern = "$^"
    pet: Pattern = "$^"
    exclude: Pattern = "$^"
    prefer: list[Pattern] = Field(default_factory=list)
    avoid: list[Pattern] = Field(default_factory=list)


class Layout(Settings):
    """What a reader needs to know of a format. `columns` go from our names to the cohort's."""

    version: Literal[1] = 1
    people: str | None = None
    dates: DateOrder | None = None
    windows: Windows = Windows()
    reversion: Literal["first", "sustained"] = "first"
    event_time: Literal["diagnosis", "midpoint"] = "diagnosis"
    missing: Names = Field(default_factory=list)
    columns: dict[str, Names] = Field(default_factory=dict)
    codes: dict[str, dict[str, str]] = Field(default_factory=dict)
    patterns: dict[str, dict[Pattern, str]] = Field(default_factory=dict)
    tables: dict[str, Table] = Field(default_factory=dict)
    scores: Names = Field(default_factory=list)
    series: Series = Series()
    cutoffs: dict[str, float | None] = Field(default_factory=dict)
    sessions: dict[str, float] = Field(default_factory=dict)
    withdrawn: Pattern | None = None
    until: date | None = None
    bids: str | None = None


def load_layout(format: str, mapping: str | None = None) -> Layout:
    """Return a format's shipped layout, with a mapping file's entries laid over it."""
    data = _shipped(format)
    standard = parse(Layout, data, format)
    if mapping is None:
        return standard
    layout = parse(Layout, _amended(data, read_document(mapping)), mapping)
    _refuse_misspellings(layout, standard, mapping)
    return layout


def _refuse_misspellings(layout: Layout, standard: Layout, mapping: str) -> None:
    """Refuse names that nothing would read. New columns are welcome, unless they are near ours."""
    columns = _column_names(layout)
    new = sorted(columns - _column_names(standard))
    near = [n for n in new if len(n) > 5 and get_close_matches(n, _column_names(standard), 1, 0.85)]
    for section, names, known in (
        ("columns", near, _column_names(standard)),
        ("tables", layout.tables, standard.tables),
        ("codes", layout.codes, {*columns, *standard.codes}),
        ("scores", layout.scores, {*columns, *standard.scores}),
        ("patterns", layout.patterns, standard.patterns),
        ("cutoffs", layout.cutoffs, _CUTOFFS.get(standard.people, ())),
    ):
        if wrong := [name for name in names if name not in known]:
            hint = did_you_mean(wrong[0], sorted(known))
            raise InputError(f"{mapping}: `{section}` has no entry `{wrong[0]}`. {hint}")
    for name in ("until", "withdrawn"):
        if getattr(layout, name) and standard.people != "adni":
            raise InputError(f"{mapping}: `{name}` applies only to ADNI and TADPOLE. Remove it.")


def _column_names(layout: Layout) -> set[str]:
    return {*layout.columns, *(name for table in layout.tables.values() for name in table.columns)}


def _shipped(name: str) -> dict[str, Any]:
    data = read_document(str(shipped(f"configs/cohorts/{name}.yaml")))
    return _amended(_shipped(data.pop("amends")), data) if "amends" in data else data


def _amended(base: dict[Any, Any], changes: dict[Any, Any]) -> dict[Any, Any]:
    """Merge nested mappings. Changed keys come first, so a user's patterns are tried first."""
    known = {str(key).lower(): key for key in base}
    merged = {}
    for written, value in changes.items():
        key = known.get(str(written).lower(), written)
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _amended(base[key], value) if nested else value
    return merged | {key: value for key, value in base.items() if key not in merged}
