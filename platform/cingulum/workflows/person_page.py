"""One person's page, with their attribution maps as NIfTI."""

from dataclasses import replace

import pandas as pd

from cingulum.imaging.template import grid
from cingulum.inference.answers import Answer, answer
from cingulum.inference.attribution import attribute
from cingulum.inference.inputs import Input
from cingulum.records.errors import InputError
from cingulum.records.progress import say
from cingulum.records.sheets import plain_name
from cingulum.report.person import PersonPage, Seen, render_person
from cingulum.store.sources import Location
from cingulum.workflows.application import Application
from cingulum.workflows.export import empty_folder
from cingulum.workflows.prepare import nifti_bytes

_PAGE = "page.html"


def answer_with_page(application: Application, out: Location) -> list[Answer | str]:
    """Answer each of one person's visits, and explain the last one that has an answer."""
    folder, visits = empty_folder(out), application.visits
    if (people := visits["person"].nunique()) > 1:
        raise InputError(f"A page is for one person, and the table has {people}. Give --subject.")
    latest: list[Input] = []

    def keeping(inputs: list[Input]) -> Answer:
        its_answer = answer(inputs)
        latest[:] = inputs
        return its_answer

    outcomes = replace(application, address=None).run(keeping)
    if not latest:
        raise InputError(f"No visit has an answer, so there is no page. {outcomes[-1]}")
    days = [None if pd.isna(day) else float(day) for day in visits["days"]]
    seen = [Seen(day, outcome) for day, outcome in zip(days, outcomes, strict=True)]
    last = next(outcome for outcome in reversed(outcomes) if isinstance(outcome, Answer))
    ensemble, row = application.request.ensemble, latest[0].visit.iloc[0]
    shown = ["scanner", "tracer", *(c.column for c in ensemble.descriptions[0].covariates)]
    page = PersonPage(
        subject=row["subject"],
        facts={name: row[name] for name in shown if pd.notna(row[name])},
        visits=seen,
        affine=grid(application.request.settings.voxel_mm)[1],
        scans={modality: volume[0].numpy() for modality, volume in latest[0].volumes.items()},
        maps=attribute(latest, last),
        notes=ensemble.notes + application.training_flags()[-1],
        synthetic=ensemble.synthetic,
    )
    for modality, volume in page.scans.items():
        folder.write(f"{modality}.nii.gz", nifti_bytes(volume, page.affine, "mni"))
    for (task, modality), volume in page.maps.items():
        name = f"attribution_{plain_name(task)}_{modality}.nii.gz"
        folder.write(name, nifti_bytes(volume, page.affine, "mni"))
    folder.write(_PAGE, render_person(page).encode())
    say(f"Page: {folder.path(_PAGE)}")
    return outcomes
