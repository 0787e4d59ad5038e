"""One synthetic person's disease and visits. Times are in years from the first visit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cingulum.cohorts.synthetic.sites import Site
from cingulum.records.visits import DIAGNOSES

_IMAGING_YEARS = (0, 1, 3)


@dataclass(frozen=True)
class State:
    """The truth at one moment. Losses are shares of the template's grey matter in a region."""

    centiloid: float
    disease_years: float  # of neurodegeneration so far; the part of the atrophy that is planted
    hippocampal_loss: float
    cortical_loss: float  # in the regions that the disease prefers, on top of `global_loss`
    global_loss: float
    ventricle_mm: float  # how far the walls have moved out


@dataclass(frozen=True)
class Course:
    """Amyloid is half-way up about 14 years before dementia, and atrophy starts about 6 before."""

    age: float
    sex: str
    mci_onset: float  # infinite if it never comes
    dementia_onset: float
    amyloid_midpoint: float
    amyloid_floor: float  # Centiloids
    amyloid_rise: float
    atrophy_onset: float
    pace: np.ndarray  # of hippocampus, cortex and ventricles; 1 is typical
    build: np.ndarray  # the same three and the whole brain, unrelated to disease, in SDs

    def diagnosis(self, years: float) -> str:
        return DIAGNOSES[int(years >= self.mci_onset) + int(years >= self.dementia_onset)]

    def state(self, years: float) -> State:
        disease = float(np.logaddexp(0, years - self.atrophy_onset))
        aged = self.age + years - 55
        hippocampus, cortex, ventricles = disease * self.pace
        own = self.build
        return State(
            centiloid=self.amyloid_floor
            + self.amyloid_rise * float(expit((years - self.amyloid_midpoint) / 3.5)),
            disease_years=disease,
            hippocampal_loss=_loss(0.10 + 0.003 * aged + 0.08 * own[0] + 0.034 * hippocampus),
            cortical_loss=_loss(0.03 + 0.04 * own[1] + 0.014 * cortex),
            global_loss=_loss(0.003 * aged + 0.02 * own[3] + 0.002 * cortex),
            ventricle_mm=float(np.exp(0.3 * own[2]) * (0.5 + 0.06 * aged) + 0.16 * ventricles),
        )


@dataclass(frozen=True)
class Visit:
    days: int
    mri: bool
    pet: bool


def draw_course(rng: np.random.Generator, site: Site) -> Course:
    """Draw a person. As in a clinic, the diagnosis and the brain do not always agree."""
    group = DIAGNOSES[rng.choice(3, p=site.case_mix)]
    mci_years = rng.uniform(3, 7)
    if group == "CN":
        declines, dementia = rng.random() < 0.35, mci_years + rng.uniform(0.5, 12)
    elif group == "MCI":
        declines, dementia = rng.random() < 0.62, mci_years * rng.uniform(0.05, 1)
    else:
        declines, dementia = True, -rng.uniform(0, 3)
    # `pathology` is when the brain's changes would bring dementia to a typical person.
    if declines:
        mci = dementia - mci_years
        pathology = dementia if rng.random() < 0.92 else np.inf  # else it has another cause
    else:
        mci, dementia = (-np.inf if group == "MCI" else np.inf), np.inf
        pathology = rng.uniform(-2, 8) if rng.random() < 0.14 else np.inf  # resilience
    has_amyloid = rng.random() < 0.93
    age = rng.normal(site.mean_age + 1.2 * DIAGNOSES.index(group), 7)
    return Course(
        age=float(np.clip(age, 55, 92)),
        sex="F" if rng.random() < (0.55 if group == "AD" else 0.5) else "M",
        mci_onset=mci,
        dementia_onset=dementia,
        amyloid_midpoint=pathology - rng.normal(14, 3) if has_amyloid else np.inf,
        amyloid_floor=rng.normal(0, 6),
        amyloid_rise=95 * rng.lognormal(0, 0.2),
        atrophy_onset=pathology - rng.normal(6.5, 2),
        pace=rng.lognormal(0, 0.15) * rng.lognormal(0, 0.2, 3),
        build=rng.normal(size=4),
    )


def draw_visits(rng: np.random.Generator, course: Course) -> list[Visit]:
    """Draw yearly visits until dropout or the study's end. Some have scans, the first always."""
    in_pet_study = rng.random() < 0.75
    visits = [Visit(0, mri=True, pet=in_pet_study)]
    if rng.random() < 0.25:
        visits.append(Visit(0, mri=True, pet=False))
    for year in range(1, rng.integers(4, 8)):
        if rng.random() < (0.16 if course.diagnosis(year) == "AD" else 0.08):
            break
        mri = year in _IMAGING_YEARS and rng.random() < 0.65
        pet = mri and in_pet_study and rng.random() < 0.65
        visits.append(Visit(round(365.25 * year + rng.uniform(-45, 45)), mri, pet))
    return visits


def _loss(pressure: float) -> float:
    """Level off, so that a region never vanishes."""
    return float(1 - np.exp(-pressure))
