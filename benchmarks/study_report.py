"""Scoring and reporting a large study, on invented predictions."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.support.invented_study import BIOMARKERS, CONVERSION, DIAGNOSIS, Row, invented_study

from benchmarks.case import Case
from cingulum.workflows.study.reporting import write_study_report

TARGET_SECONDS = 60
_COMPARISONS = ("isbi23", "anatcl", "diamond", "smoco", "radiology23")
ROWS = (
    {name: Row("comparisons", 0.6 + n / 10, name) for n, name in enumerate(_COMPARISONS)}
    | {name: Row("plain", 1.5, name) for name in ("covariates", "clinical", "voxels")}
    | {f"Ablation {n}": Row(noise=0.5 + n / 30) for n in range(16)}
)


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        heads = (DIAGNOSIS, CONVERSION, *BIOMARKERS)
        job, tested = invented_study(folder, [("north", 2000)], ("south", 500), 5, ROWS, heads)
        start = time.process_time()
        written = write_study_report(job, tested, {})
        ours = time.process_time() - start
        size = Path(written.report).stat().st_size / 1e6
    note = (
        f"synthetic data; {len(ROWS) + 1} rows, 5 folds, 5 tasks and reliability, 2,000 held-out "
        f"and 500 external people; the page has {size:.1f} MB; the ratio is to {TARGET_SECONDS} s"
    )
    yield Case("a study's report", ours, None, TARGET_SECONDS / ours, 1, "CPU seconds", note)
