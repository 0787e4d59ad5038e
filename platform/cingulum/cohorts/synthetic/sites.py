"""Synthetic sites: who comes to each, and how its scanners see them."""

from dataclasses import dataclass

import numpy as np

from cingulum.cohorts.synthetic.fields import Field

# Shares of CN, MCI and AD at the first visit: two research centres, a memory clinic, a survey.
_CASE_MIXES = ((0.38, 0.36, 0.26), (0.22, 0.36, 0.42), (0.52, 0.32, 0.16), (0.30, 0.38, 0.32))
_TRACERS = ("florbetapir", "florbetaben", "florbetapir", "pib", "flutemetamol")
_AXES = ("RAS", "PSR", "LAS", "LIA", "LPS", "ASL")


@dataclass(frozen=True)
class Scanner:
    """What a scanner does to every image, whoever lies in it."""

    fwhm_mm: float
    noise: float  # SD in a voxel, as a share of white matter (MRI) or of the cerebellum (PET)
    pattern: Field  # log gain, finer than bias correction can follow
    distortion: tuple[Field, ...]  # mm along each axis
    axes: str


@dataclass(frozen=True)
class Site:
    name: str
    case_mix: tuple[float, float, float]
    mean_age: float
    grey: float  # T1 intensity, as a share of white matter's
    fluid: float
    tracer: str
    mri: Scanner
    pet: Scanner


def site(number: int) -> Site:
    """Return site 1, 2, 3…, which depends on nothing but its number."""
    rng = np.random.default_rng([1, number])
    turn = number - 1

    def spread(low: float, high: float, stride: float) -> float:
        """An irrational stride keeps any few sites in a row well apart."""
        return low + (high - low) * (number * stride % 1)

    return Site(
        name=f"site-{number}",
        case_mix=_CASE_MIXES[turn % len(_CASE_MIXES)],
        mean_age=spread(70, 74, 0.449),
        grey=spread(0.56, 0.74, 0.618),
        fluid=spread(0.16, 0.32, 0.414),
        tracer=_TRACERS[turn % len(_TRACERS)],
        mri=Scanner(
            fwhm_mm=spread(1, 3, 0.732),
            noise=spread(0.01, 0.03, 0.236),
            pattern=Field.draw(rng, 0.02, 15),
            distortion=tuple(Field.draw(rng, 0.4, 50) for _ in range(3)),
            axes=_AXES[turn % len(_AXES)],
        ),
        pet=Scanner(
            fwhm_mm=spread(5, 8, 0.317),
            noise=spread(0.04, 0.08, 0.646),
            pattern=Field.draw(rng, 0.04, 30),
            distortion=(),
            axes=_AXES[(turn + 2) % len(_AXES)],
        ),
    )
