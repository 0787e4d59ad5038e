"""Puts amyloid tracers on one scale, with the published Centiloid equations.

Each equation was derived for the mean of the standard cortical region over the whole cerebellum,
in the standard pipeline. Applied voxel by voxel to our SUVR, it is approximate.
"""

from typing import NamedTuple


class Scale(NamedTuple):
    """Centiloid = slope · SUVR + intercept."""

    slope: float
    intercept: float
    source: str


CENTILOID = {
    "pib": Scale(93.7, -94.6, "Klunk et al. 2015"),
    "florbetapir": Scale(175.0, -182.0, "Navitsky et al. 2018"),
    "florbetaben": Scale(153.4, -154.9, "Rowe et al. 2017, doi:10.1007/s00259-017-3749-6"),
    "flutemetamol": Scale(121.42, -121.16, "Battle et al. 2018, EJNMMI Research 8"),
}


def to_common_scale(tracer: str) -> tuple[float, float]:
    """Return the gain and offset that turn a tracer's SUVR into PiB's at the same Centiloid."""
    own, pib = CENTILOID[tracer], CENTILOID["pib"]
    return own.slope / pib.slope, (own.intercept - pib.intercept) / pib.slope
