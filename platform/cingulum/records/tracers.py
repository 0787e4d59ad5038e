"""PET tracers: their canonical names, other spellings, and what they measure."""

import re
from typing import Literal

from cingulum.records.errors import InputError

Family = Literal["amyloid", "tau", "fdg"]

_TRACERS: dict[str, tuple[Family, tuple[str, ...]]] = {
    "florbetapir": ("amyloid", ("av45", "fbp", "amyvid")),
    "florbetaben": ("amyloid", ("fbb", "neuraceq")),
    "pib": ("amyloid", ("pittsburghcompoundb",)),
    "flutemetamol": ("amyloid", ("fmm", "flute", "vizamyl")),
    "nav4694": ("amyloid", ("nav", "azd4694", "flutafuranol")),
    "flortaucipir": ("tau", ("av1451", "ftp", "t807", "tauvid")),
    "mk6240": ("tau", ("florquinitau",)),
    "pi2620": ("tau", ()),
    "ro948": ("tau", ()),
    "fdg": ("fdg", ("fluorodeoxyglucose", "fludeoxyglucose")),
}
_SPELLINGS = {alias: name for name, (_, aliases) in _TRACERS.items() for alias in (name, *aliases)}
_ISOTOPE = re.compile(r"^(18f|f18|11c|c11)|(18f|f18|11c|c11)$")


def tracer_name(text: str) -> str:
    """Return the canonical name of a tracer written as `AV-45`, `18FAV45`, `[18F]florbetapir`…"""
    plain = re.sub(r"[^a-z0-9]", "", text.lower())
    name = _SPELLINGS.get(_ISOTOPE.sub("", plain))
    if name is None:
        raise InputError(f"Unknown tracer {text!r}. Known tracers: {', '.join(_TRACERS)}.")
    return name


def tracer_family(text: str) -> Family:
    return _TRACERS[tracer_name(text)][0]


def tracers_of(family: Family) -> list[str]:
    return [name for name in _TRACERS if tracer_family(name) == family]
