"""Writes the synthetic cohort into a workspace, as the files that a real download would hold."""

import io
from functools import partial
from typing import Any

import pandas as pd

from cingulum.cohorts.synthetic.clinical import with_clinical
from cingulum.cohorts.synthetic.settings import VERSION, SyntheticSettings
from cingulum.cohorts.synthetic.subject import TABLE_COLUMNS, make_subject
from cingulum.records.keys import content_key
from cingulum.records.mapper import Mapper
from cingulum.records.progress import progress
from cingulum.store.workspace import Workspace

_Rows = list[dict[str, Any]]


def synthesise(workspace: Workspace, name: str, settings: SyntheticSettings, mapper: Mapper) -> str:
    """Return the URI of the cohort's `table`, making the cohort first unless it is there.

    `truth.csv` lies beside the table and has the same rows. `name` only labels the progress bar.
    """
    scans = content_key(VERSION, settings.model_dump(exclude={"clinical"}))
    folder = workspace / f"synthetic/{scans}"
    if not folder.exists("visits.csv"):
        visits: _Rows = []
        truth: _Rows = []
        made = mapper(partial(_write_subject, folder, settings), range(settings.subjects))
        with progress(f"Making the synthetic cohort {name}", settings.subjects) as update:
            for done, (its_visits, its_truth) in enumerate(made, 1):
                visits += its_visits
                truth += its_truth
                update(done)
        table = pd.DataFrame(visits, columns=TABLE_COLUMNS).astype({"amyloid": "Int64"})
        folder.write("truth.csv", pd.DataFrame(truth).round(5).to_csv(index=False).encode())
        folder.write("visits.csv", table.to_csv(index=False).encode())  # last: marks it complete
    return _write_clinical(folder) if settings.clinical else folder.path("visits.csv")


def _write_clinical(folder: Workspace) -> str:
    name = "visits-clinical.csv"
    if not folder.exists(name):
        visits = pd.read_csv(io.BytesIO(folder.read("visits.csv")), dtype="string")
        truth = pd.read_csv(io.BytesIO(folder.read("truth.csv")))
        folder.write(name, with_clinical(visits, truth).to_csv(index=False).encode())
    return folder.path(name)


def _write_subject(
    folder: Workspace, settings: SyntheticSettings, index: int
) -> tuple[_Rows, _Rows]:
    """Write one subject's scans, unless an interrupted run already did, and return the rows."""
    record = f"subjects/{index}.json"
    if not folder.exists(record):
        subject = make_subject(settings, index)
        for name, data in subject.files.items():
            folder.write(name, data)
        folder.write_json(record, [subject.visits, subject.truth])
    visits, truth = folder.read_json(record)
    return visits, truth
