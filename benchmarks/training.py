"""Pretraining ResNet-50 at 128³ on the CPU through `cingulum run`, against MONAI and PyTorch."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import torch

from benchmarks import _peer as peer
from benchmarks.case import Case
from benchmarks.synthetic import scratch_workspace
from cingulum.learning.hardware import uses_bfloat16
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.pretraining import Pretraining
from cingulum.store.volumes import decode_volume
from cingulum.workflows.experiment import plan_experiment
from cingulum.workflows.job_file import load_job
from cingulum.workflows.run import prepare_job

_BATCH, _STEPS = 2, 5  # The first step warms up, and the last one validates: neither is timed.
_JOB = {
    "cohorts": ["synthetic"],
    "synthetic": {"synthetic": {"subjects": 5, "voxel_mm": 3, "sites": 1}},
    "until": "pretrain",
    "tasks": {},
    "pretrain": {"steps": _STEPS, "batch": _BATCH},
    "resources": {"gpu": False},
}


def cases() -> Iterator[Case]:
    workspace = scratch_workspace()
    folder = Path(workspace.uri)
    (file := folder / "job.yaml").write_text(json.dumps(_JOB))
    command = [Path(sys.executable).with_name("cingulum"), "run", file, "--workspace", folder]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    job = load_job(file)
    experiment = plan_experiment(job, *prepare_job(job, workspace, map), map)
    visits, cpu = experiment.development.visits, torch.device("cpu")
    for name in visits[["mri_volume", "pet_volume"]].stack().dropna().unique():
        volume = decode_volume(workspace.read(name)).astype(np.float32)
        nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), folder / f"{name}.nii.gz")

    def objective() -> Pretraining:
        return Pretraining(Encoders(experiment.architecture), visits, (), job.pretrain, job.seed)

    plan = list(map(objective().plan, range(_STEPS - 1)))
    history = experiment.results["pretrain"].summary()["history"]
    seconds = [len(v) / r["volumes_per_second"] for v, r in zip(plan, history, strict=False)]
    subjects, bfloat16 = _BATCH * (len(plan) - 1), uses_bfloat16("auto", cpu)
    ours = subjects / sum(seconds[1:])
    for name, target in (("stock", 2 if bfloat16 else None), ("tuned", 1)):
        data = peer.batches(plan, visits, folder, name == "tuned", cpu)
        ends = peer.step_ends(objective(), data, mixed=bfloat16 and name == "tuned")
        theirs = subjects / (ends[-1] - ends[0])
        note = f"This CPU has {'' if bfloat16 else 'no '}bfloat16."
        yield Case(
            f"CPU pretraining: {name}", ours, theirs, ours / theirs, target, "subjects/s", note
        )
