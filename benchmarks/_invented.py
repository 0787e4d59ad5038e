"""A whole job on many small invented scans: `python -m benchmarks._invented FOLDER SCANS`.

Imaging is replaced by a stand-in, since it sees one visit at a time whatever the cohort's size.
All else is the product's own, in this process.
"""

import json
import resource
import statistics
import sys
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from tests.support.local import run_here

import cingulum
from cingulum.imaging.picture import draw
from cingulum.imaging.prepared import PreparedScan, PreparedVisit
from cingulum.imaging.template import template_mask
from cingulum.learning.state import State
from cingulum.records.visits import MODALITIES

_JOB = """\
include: [models/cpu]
cohorts: [invented]
preprocess: {voxel_mm: 8}
pretrain: {steps: 40, validate_every: 40}
finetune: {steps: 40, validate_every: 40}
resources: {gpu: false}
"""


def _write_cohort(folder: Path, scans: int) -> Path:
    """Two visits a person, with three scans between them."""
    generator, rows = np.random.default_rng(scans), []
    for person in range(scans // 3):
        first, age = generator.integers(3), generator.uniform(60, 85)
        converts = first == 1 and generator.random() < 0.4
        for visit in range(2):
            days = visit * generator.integers(300, 1500)
            row = {"subject": f"s{person}", "days": days, "site": f"site-{person % 10}"}
            row |= {"age": round(age + days / 365.25, 1), "sex": "FM"[person // 10 % 2]}
            row |= {"diagnosis": ("CN", "MCI", "AD")[first + visit * converts]}
            for modality in MODALITIES[: 2 - visit]:
                row[modality] = name = f"{person}-{visit}-{modality}.nii"
                (folder / name).write_text(name)
            rows.append(row | {"tracer": None if visit else "florbetapir"})
    pd.DataFrame(rows).to_csv(folder / "visits.csv", index=False)
    return folder / "visits.csv"


def main(folder: Path, scans: int) -> None:
    generator, brain = np.random.default_rng(0), template_mask(8)
    picture, ends = draw(generator.normal(size=brain.shape) * brain, 8, (-3, 3)), {}

    def imaging(**files: Any) -> PreparedVisit:
        volumes = (1 + generator.normal(size=(2, *brain.shape)).astype(np.float32) / 4) * brain
        made = (PreparedScan(volume, {"template_fit": 0.7}, [], picture) for volume in volumes)
        return PreparedVisit(dict(zip(MODALITIES, made, strict=True)))

    def observe(stage: str, state: State) -> None:
        ends.setdefault(stage, []).append(time.process_time())

    (raw := folder / "raw").mkdir(parents=True)
    (job := folder / "job.yaml").write_text(_JOB)
    table, workspace, start = _write_cohort(raw, scans), folder / "workspace", time.process_time()
    cingulum.add_cohort("invented", table, synthetic=True, workspace=workspace)
    with patch("cingulum.imaging.visit.prepare_visit", imaging):
        run = run_here(job, workspace=workspace, observe=observe)
    stepping = sum(times[-2] - times[0] for times in ends.values())
    figures = {f"{stage} step": statistics.median(np.diff(t)) for stage, t in ends.items()}
    figures["scan"] = (time.process_time() - start - stepping) / scans
    figures["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(json.dumps({"figures": figures, "model": run.model}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
