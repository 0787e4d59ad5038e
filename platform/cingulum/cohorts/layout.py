"""Column names, codes and rules of a format: shipped as data, amended by a user's mapping file."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from cingulum.records.cells import DateOrder
from cingulum.records.documents import parse, read_document
from cingulum.records.settings import Settings
from cingulum.records.shipped import shipped


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from None
    return pattern


Word = Annotated[str, BeforeValidator(lambda value: "unknown" if value is None else str(value))]
Names = Annotated[list[Word], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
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

    model_config = ConfigDict(coerce_numbers_to_str=True)

    version: Literal[1] = 1
    people: str | None = None
    dates: DateOrder | None = None
    windows: Windows = Windows()
    reversion: Literal["first", "sustained"] = "first"
    event_time: Literal["diagnosis", "midpoint"] = "diagnosis"
    missing: Names = Field(default_factory=list)
    columns: dict[str, Names] = Field(default_factory=dict)
    codes: dict[str, dict[Word, Word]] = Field(default_factory=dict)
    patterns: dict[str, dict[Pattern, Word]] = Field(default_factory=dict)
    tables: dict[str, Table] = Field(default_factory=dict)
    series: Series = Series()
    cutoffs: dict[str, float] = Field(default_factory=dict)
    sessions: dict[Word, float] = Field(default_factory=dict)
    withdrawn: Pattern | None = None


def load_layout(format: str, mapping: str | None = None) -> Layout:
    """Return a format's shipped layout, with a mapping file's entries laid over it."""
    data = _shipped(format)
    if mapping is not None:
        data = _amended(data, read_document(mapping))
    return parse(Layout, data, mapping or format)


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
