"""Puts amyloid tracers on one scale, with the published Centiloid equations.

Each equation was derived for the mean of the standard cortical region over the whole cerebellum,
in the standard pipeline. Applied voxel by voxel to our SUVR, it is approximate.
"""

from typing import NamedTuple

from cingulum.records.errors import InputError


class Scale(NamedTuple):
    """Centiloid = slope · SUVR + intercept."""

    slope: float
    intercept: float
    source: str


CENTILOID = {
    "pib": Scale(100 / 1.067, -100.9 / 1.067, "Klunk et al. 2015, as public pipelines quote it"),
    "florbetapir": Scale(175.0, -182.0, "Navitsky et al. 2018, as public pipelines quote it"),
    "florbetaben": Scale(153.4, -154.9, "Rowe et al. 2017, doi:10.1007/s00259-017-3749-6"),
    "flutemetamol": Scale(121.42, -121.16, "EJNMMI Research 8, 2018, the standard SPM8 process"),
    "nav4694": Scale(100 / 1.174, -102.8 / 1.174, "as public Centiloid pipelines quote it"),
}


def tracer_map(tracer: str, onto: str) -> tuple[float, float]:
    """Return the gain and offset that turn `tracer`'s SUVR into `onto`'s at the same Centiloid."""
    if tracer == onto:
        return 1.0, 0.0
    if tracer not in CENTILOID or onto not in CENTILOID:
        raise InputError(
            f"PET with {tracer} cannot be mixed with PET with {onto}: no published map puts them "
            f"on one scale. Keep to one tracer, or to {', '.join(CENTILOID)}."
        )
    own, target = CENTILOID[tracer], CENTILOID[onto]
    return own.slope / target.slope, (own.intercept - target.intercept) / target.slope
