"""Trains every variant with three seeds, and prints the table. A second call continues."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.evidence.age import add_ixi
from benchmarks.evidence.runs import SYNTHETIC
from benchmarks.evidence.table import (
    AGE_VARIANTS,
    SHUFFLED,
    SYNTHETIC_VARIANTS,
    shuffle_lines,
    table_lines,
)
from benchmarks.evidence.variants import figures_of
from cingulum.records.progress import progress, say
from cingulum.store.workspace import Workspace
from cingulum.workflows.job_file import load_job
from cingulum.workflows.run import prepare_job

_SEEDS = (1, 2, 3)
_MORE_SHUFFLES = range(4, 21)  # One shuffle can lie far from chance, on either side.

workspace, variants, jobs = Workspace.open(), [*SYNTHETIC_VARIANTS], [SYNTHETIC]
if data := os.environ.get("CINGULUM_TEST_DATA"):
    add_ixi(workspace, Path(data, "ixi_4mm").resolve())
    variants, jobs = [*variants, *AGE_VARIANTS], [*jobs, "ixi-age"]
else:
    say("Leaving out the real scans: CINGULUM_TEST_DATA is not set.")

os.environ["OMP_NUM_THREADS"] = "1"
with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
    for job in jobs:
        prepare_job(load_job(job), workspace, pool.map)
    runs = [(variant, seed) for seed in _SEEDS for variant in variants]
    runs += [(SHUFFLED, seed) for seed in _MORE_SHUFFLES]
    futures = [pool.submit(figures_of, workspace, variant, seed) for variant, seed in runs]
    figures: dict[str, list] = {}
    with progress("Evidence", len(runs)) as update:
        for done, ((variant, _), future) in enumerate(zip(runs, futures, strict=True), 1):
            figures.setdefault(variant, []).append(future.result())
            update(done)
print("All rows but those of age are of synthetic data.\n", *table_lines(figures), sep="\n")
print("", *shuffle_lines(figures[SHUFFLED]), sep="\n")
