"""How long a job takes to find that 12,000 scans are preprocessed already.

The files are tiny and imaging is replaced by a stand-in: a second run opens none of them, so only
their number matters. CINGULUM_BENCH_WORKSPACE may name an `s3://` prefix to work under.
"""

import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.case import Case
from cingulum.imaging.picture import draw
from cingulum.imaging.prepared import PreparedScan, PreparedVisit
from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.template import template_mask
from cingulum.records.lineage import CohortRef
from cingulum.records.visits import COLUMNS
from cingulum.store.listing import in_threads
from cingulum.store.workspace import Workspace
from cingulum.workflows.preprocess import Preprocessed, preprocess_visits
from cingulum.workflows.quality_settings import QualitySettings

SCANS = 12_000


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        root = Workspace.open(os.environ.get("CINGULUM_BENCH_WORKSPACE") or folder)
        root /= uuid.uuid4().hex
        try:
            yield from _measure(root)
        finally:
            root.delete("")


def _measure(root: Workspace) -> Iterator[Case]:
    visits = _cohort(root / "raw")
    cohorts = [CohortRef(name="large", version="1", licence="open", synthetic=True)]
    rng = np.random.default_rng(0)
    picture = draw(rng.normal(size=template_mask(2).shape) * template_mask(2), 2, (-3, 3))

    def imaging(**files: Any) -> PreparedVisit:
        fit = rng.normal(0.7, 0.15)
        problems = ["The scan is misregistered"] * (fit < 0.4)
        scan = PreparedScan(np.ones((1, 1, 1)), {"template_fit": fit}, problems, picture)
        return PreparedVisit({"mri": scan, "pet": scan})

    def run() -> Preprocessed:
        settings = PreprocessSettings(), QualitySettings()
        with patch("cingulum.imaging.visit.prepare_visit", imaging):
            return preprocess_visits(
                root / "workspace", visits, cohorts, *settings, map, participant_level=True
            )

    for name in ("first run, imaging aside", "nothing to do", "one scan changed"):
        if name == "one scan changed":
            root.write(visits["mri"][0].removeprefix(f"{root.uri}/"), b"edited")
        wall, cpu = time.perf_counter(), time.process_time()
        done = run()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        yield Case(f"{SCANS:,} scans: {name}", cpu, None, None, None, "CPU s", f"{wall:.1f} s wall")
    size = len(done.result.folder.read("quality.html")) / 1e6
    yield Case(f"{SCANS:,} scans: QC page", size, None, None, None, "MB")


def _cohort(raw: Workspace) -> pd.DataFrame:
    """Four visits a person, each with an MRI and every second with a PET, laid out as BIDS."""
    rows = []
    for n in range(SCANS * 2 // 3):
        person, visit = f"sub-{n // 4}", f"sub-{n // 4}/ses-{n % 4}"
        row = {"person": person, "subject": person, "visit": visit, "site": f"site-{n // 4 % 60}"}
        row |= {"cohort": "large", "mri": raw.path(f"{visit}/anat/T1w.nii.gz")}
        rows.append(row | {"pet": raw.path(f"{visit}/pet/pet.nii.gz") if n % 2 else None})
    visits = pd.DataFrame(rows).reindex(columns=list(COLUMNS)).astype(COLUMNS)
    names = [uri.removeprefix(f"{raw.uri}/") for uri in visits[["mri", "pet"]].stack()]
    in_threads(lambda name: raw.write(name, name.encode()), names)
    return visits
