"""The smallest study: the tiny job on three folds, with a second cohort and a few rows."""

import shutil

from support.local import run_here
from support.tiny_job import TinyRun

STUDY = """\
include: [tiny.yaml]
cohorts: [synthetic, {name: other, role: external}]
synthetic:
  other: {subjects: 14, voxel_mm: 8, sites: 1, seed: 1, first_site: 3}
split: {folds: 3, test: 0.2}
tasks:
  conversion: {optional: true}
study:
  transfer: [synthetic, other]
  ablations:
    MRI only: {modalities: [mri]}
    Frozen: {finetune: {frozen: true}}
  plain:
    Covariates only: {include: methods/covariates}
  limit:
    ablations: {folds: [0], transfer: false}
"""


def run_tiny_study(tiny_run, folder):
    """It begins with a copy of the tiny job's workspace, whose scans are preprocessed."""
    job, workspace = folder / "study.yaml", folder / "workspace"
    shutil.copytree(tiny_run.workspace, workspace)
    shutil.copy(tiny_run.job, folder)
    job.write_text(STUDY)
    return TinyRun(workspace, job, run_here(job, workspace=workspace))
