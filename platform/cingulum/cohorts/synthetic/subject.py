"""One synthetic subject: scan files, rows of the cohort's table, and the truth behind them."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from cingulum.cohorts.synthetic import sites
from cingulum.cohorts.synthetic.atlas import atlas
from cingulum.cohorts.synthetic.course import draw_course, draw_visits
from cingulum.cohorts.synthetic.head import Anatomy, Head
from cingulum.cohorts.synthetic.scanning import Scan
from cingulum.cohorts.synthetic.settings import SyntheticSettings
from cingulum.harmonize.tracers import CENTILOID
from cingulum.records.keys import content_key

POSITIVE_CENTILOID = 24
TABLE_COLUMNS = (
    *("subject", "days", "site", "scanner", "age", "sex", "diagnosis"),
    *("mri", "mask", "pet", "tracer", "suvr", "amyloid"),
)


@dataclass(frozen=True)
class Subject:
    """`visits` and `truth` have a row for each visit. `files` is keyed by the paths in `visits`."""

    visits: list[dict[str, Any]] = field(default_factory=list)
    truth: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)


def make_subject(settings: SyntheticSettings, index: int) -> Subject:
    """Make subject `index`, who is the same person whatever the cohort's size and voxel size."""
    population = content_key(settings.seed, settings.first_site, settings.sites)
    name = f"S{population[:4]}-{index:04d}"
    rng = np.random.default_rng([int(population, 16), index])
    site = sites.site(settings.first_site + index % settings.sites)
    course = draw_course(rng, site)
    visits = draw_visits(rng, course)
    head = Head.of(atlas(max(1, int(settings.voxel_mm / 2))), Anatomy.draw(rng, course.sex))

    subject = Subject()
    for number, visit in enumerate(visits):
        mri_rng, pet_rng = rng.spawn(2)
        years = visit.days / 365.25
        state = course.state(years)
        stem = f"scans/{name}/visit-{number}"
        row = {
            "subject": name,
            "days": visit.days,
            "site": site.name,
            "scanner": site.name,
            "age": round(course.age + years, 2),
            "sex": course.sex,
            "diagnosis": course.diagnosis(years),
        }
        truth = {"subject": name, "days": visit.days, **asdict(state)}
        if np.isfinite(course.dementia_onset):
            truth["years_to_dementia"] = course.dementia_onset - years
        if visit.mri:
            scan = Scan.draw(mri_rng, head, site.mri, settings.voxel_mm)
            mri, mask = f"{stem}_T1w.nii.gz", f"{stem}_mask.nii.gz"
            subject.files[mri] = scan.mri(mri_rng, head.t1(state, site))
            subject.files[mask] = scan.mask(head.atlas.intracranial)
            row |= {"mri": mri, "mask": mask}
            truth["mri_to_template"] = json.dumps(scan.to_template.round(5).tolist())
        if visit.pet:
            measured = state.centiloid + pet_rng.normal(0, 4)
            scan = Scan.draw(pet_rng, head, site.pet, settings.voxel_mm)
            pet, scale = f"{stem}_pet.nii.gz", CENTILOID[site.tracer]
            subject.files[pet] = scan.pet(pet_rng, head.uptake(state, site.tracer))
            row |= {
                "pet": pet,
                "tracer": site.tracer,
                "suvr": round((measured - scale.intercept) / scale.slope, 3),
                "amyloid": int(measured > POSITIVE_CENTILOID),
            }
            truth["pet_to_template"] = json.dumps(scan.to_template.round(5).tolist())
        subject.visits.append(row)
        subject.truth.append(truth)
    return subject
