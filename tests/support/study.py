"""A cohort of text files and a stand-in for imaging, to test the stage's bookkeeping quickly.

A file's words say what becomes of it: `poor` fails a check, and `unreadable` gives no volume.
"""

import io
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from cingulum.imaging.prepared import PreparedScan, PreparedVisit
from cingulum.imaging.settings import PreprocessSettings
from cingulum.records.lineage import CohortRef
from cingulum.records.visits import COLUMNS
from cingulum.store.workspace import Workspace
from cingulum.workflows.preprocess import preprocess_visits
from cingulum.workflows.quality_settings import QualitySettings


def _scan(path, *used, **measures):
    text = Path(path).read_text()
    if "unreadable" in text:
        return PreparedScan(problems=[f"The file is unreadable (no header in {path}). Copy it."])
    texts = [text, *(Path(other).read_text() for other in used if other)]
    rng = np.random.default_rng(zlib.crc32("".join(texts).encode()))
    fit = 0.2 if "poor" in text else rng.uniform(0.6, 0.8)
    picture = io.BytesIO()
    Image.fromarray(rng.integers(0, 255, (8, 24), np.uint8)).save(picture, "jpeg")
    return PreparedScan(
        volume=rng.normal(size=(3, 3, 3)).astype(np.float32),
        measures={"template_fit": fit, **measures},
        problems=[f"The scan is misregistered: template_fit is {fit}."] * (fit < 0.4),
        picture=picture.getvalue(),
    )


class Study:
    def __init__(self, root, monkeypatch, name="trial"):
        self.raw, self.workspace = Workspace.open(f"{root}/raw"), Workspace.open(f"{root}/work")
        self.cohort = CohortRef(name=name, version="1", licence="open", synthetic=True)
        self.rows = []
        self.prepared = []  # the files given to imaging in the last run
        self.mapped = 0  # calls of the mapper in the last run
        monkeypatch.setattr("cingulum.imaging.visit.prepare_visit", self.prepare_visit)

    def prepare_visit(self, *, mri, mask, pet, tracer, space, settings):
        self.prepared.append("+".join(Path(path).stem for path in (mri, pet) if path))
        scans = {"mri": _scan(mri, mask)} if mri else {}
        if pet:
            through = mri if mri and not scans["mri"].problems else None
            suvr = 1 + len(Path(pet).read_text()) / 100
            measures = {"through_mri": float(bool(through)), "cortical_suvr": suvr}
            scans["pet"] = _scan(pet, through, settings.reference_mask, **measures)
        return PreparedVisit(scans)

    def write(self, stem, text):
        self.raw.write(f"{stem}.nii", text.encode())
        return self.raw.path(f"{stem}.nii")

    def add(self, subject, **cells):
        """Add a visit. `mri`, `mask` and `pet` name files, which are made if they are new."""
        for role in {"mri", "mask", "pet"} & cells.keys():
            stem = cells[role]
            known = self.raw.exists(f"{stem}.nii")
            cells[role] = self.raw.path(f"{stem}.nii") if known else self.write(stem, stem)
        row = {"cohort": self.cohort.name, "subject": subject, "person": f"x:{subject}"}
        row |= {"visit": f"{subject}-{len(self.rows)}", "site": "north", "space": "native"}
        self.rows.append(row | {"tracer": "pib" if "pet" in cells else None} | cells)

    @property
    def visits(self):
        table = pd.DataFrame(self.rows)
        return table.reindex(columns=list({**COLUMNS, **table.dtypes})).astype(COLUMNS)

    def run(self, visits=None, *, share=1.0, participant_level=True, **settings):
        self.prepared, self.mapped = [], 0

        def mapper(function, items):
            self.mapped += 1
            return map(function, items)

        return preprocess_visits(
            self.workspace,
            self.visits if visits is None else visits,
            [self.cohort],
            PreprocessSettings(**settings),
            QualitySettings(max_failure_share=share),
            mapper,
            participant_level=participant_level,
        )
