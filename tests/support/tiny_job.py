"""The smallest job that reaches a model: 24 synthetic people at 8 mm, and a few steps."""

from dataclasses import dataclass
from pathlib import Path

from cingulum.workflows.run import Run

JOB = """\
include: [models/cpu]
cohorts: [synthetic]
synthetic:
  synthetic: {subjects: 24, voxel_mm: 8, sites: 2}
preprocess: {voxel_mm: 8}
split: {validation: 0.2, test: 0.25}
tasks:
  diagnosis: {}
  conversion: {kind: survival}
  amyloid: {}
network: {width: 8, pool: 2, embedding: 16}
pretrain: {steps: 4, batch: 8, validate_every: 2, queue: 16}
finetune: {steps: 6, batch: 8, validate_every: 3}
resources: {workers: 1, gpu: false}
execution: {precision: float32}
"""


@dataclass(frozen=True)
class TinyRun:
    """Tests share it. Copy the workspace before doing more there than adding results."""

    workspace: Path
    job: Path
    run: Run

    @property
    def table(self):
        """The synthetic cohort's own table, which names the raw scans."""
        return min(self.workspace.glob("synthetic/*/visits.csv"))


def run_tiny_job(folder):
    from support.local import run_here

    job, workspace = folder / "tiny.yaml", folder / "workspace"
    job.write_text(JOB)
    return TinyRun(workspace, job, run_here(job, workspace=workspace))
