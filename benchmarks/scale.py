"""Whether a job on ten times the scans costs more for each scan, for each step, or in memory."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.case import Case
from benchmarks.synthetic import scratch_workspace

SIZES = (1_200, 12_000)
_TARGET = 1 / 1.2
_NAMES = {
    "scan": ("time for each scan, steps aside", "CPU s"),
    "pretrain step": ("a step of pretraining", "CPU s"),
    "finetune step": ("a step of fine-tuning", "CPU s"),
    "memory": ("peak memory", "GB"),
}


@cache
def finished_job(scans: int) -> tuple[Path, dict[str, Any]]:
    """Return the folder of a job that ran in a new process, and what that printed."""
    folder = Path(scratch_workspace().uri)
    command = [sys.executable, "-m", "benchmarks._invented", folder, str(scans)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=one_thread, check=True, stdout=subprocess.PIPE)
    return folder, json.loads(done.stdout)


def cases() -> Iterator[Case]:
    few, many = (finished_job(scans)[1]["figures"] for scans in SIZES)
    note = f"synthetic data; the peer is the same job on {SIZES[0]:,} scans"
    for key, (name, unit) in _NAMES.items():
        ratio = few[key] / many[key]
        yield Case(f"{SIZES[1]:,} scans: {name}", many[key], few[key], ratio, _TARGET, unit, note)
