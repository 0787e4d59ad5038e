"""The formats that a cohort can be read from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    """`licence` is the one that the format implies, or None where the user has to name one."""

    licence: str | None = None


FORMATS = {
    "table": Format(),
    "bids": Format(),
    "caps": Format(),
    "adni": Format("adni"),
    "oasis3": Format("oasis3"),
    "aibl": Format("aibl"),
    "miriad": Format("miriad"),
    "tadpole": Format("tadpole"),
}
