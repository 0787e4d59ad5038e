"""How long a large cohort takes to add. The visits are synthetic, and the images empty files."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.case import Case

SUBJECTS, VISITS_EACH, TARGET_SECONDS = 20_000, 5, 10.0


def write_table(folder: Path) -> Path:
    """Write 100,000 visits, each with an MRI of its own and a third with a PET."""
    random = np.random.default_rng(0)
    subject = np.repeat(np.arange(SUBJECTS), VISITS_EACH)
    count = len(subject)
    days = random.integers(200, 500, (SUBJECTS, VISITS_EACH)).cumsum(axis=1).ravel()
    stage = np.sort(random.integers(0, 3, (SUBJECTS, VISITS_EACH)), axis=1).ravel()
    with_pet = random.random(count) < 1 / 3
    table = pd.DataFrame(
        {
            "subject": [f"{number:06d}" for number in subject],
            "date": pd.Timestamp("2010-01-01") + pd.to_timedelta(days, unit="D"),
            "site": subject % 60,
            "age": (55 + subject % 30 + days / 365.25).round(1),
            "sex": np.array(["F", "M"])[subject % 2],
            "diagnosis": np.array(["CN", "MCI", "AD"])[stage],
            "mri": [f"scans/{row}_T1w.nii.gz" for row in range(count)],
            "pet": np.where(with_pet, [f"scans/{row}_pet.nii.gz" for row in range(count)], ""),
            "tracer": np.where(with_pet, "AV45", ""),
            "mmse": random.integers(15, 31, count),
            "hippocampus": random.normal(7000, 900, count).round(2),
        }
    )
    (folder / "scans").mkdir()
    for name in (*table["mri"], *table["pet"][with_pet]):
        (folder / name).touch()
    table.sample(frac=1, random_state=0).to_csv(folder / "visits.csv", index=False)
    return folder / "visits.csv"


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        table = write_table(Path(folder))
        command = [
            "cohort",
            "add",
            "large",
            table,
            "--licence",
            "open",
            "--workspace",
            f"{folder}/w",
        ]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "cingulum", *command], check=True, capture_output=True
        )
        seconds = time.perf_counter() - start
    yield Case(
        "cohort add, 100,000 synthetic visits",
        ours=seconds,
        peer=None,
        ratio=TARGET_SECONDS / seconds,
        target=1.0,
        unit="s",
        note=f"whole command, wall time; the ratio is to a budget of {TARGET_SECONDS:g} s",
    )
