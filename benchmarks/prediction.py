"""`cingulum predict`: the time to one answer, and where attribution falls. About five minutes.

The time needs CINGULUM_TEST_DATA. CINGULUM_COMMAND names another `cingulum` to time, such as that
of a new environment with the wheel in it.
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from tests.support.local import run_here
from tests.support.untrained import untrained_model

from benchmarks.case import Case
from cingulum.cohorts.synthetic.atlas import region_weights
from cingulum.imaging.template import grid, template_mask
from cingulum.inference.answers import Answer, answer
from cingulum.inference.attribution import attribute
from cingulum.inference.inputs import Input
from cingulum.inference.model import Model
from cingulum.learning.networks.fusion import Predictor
from cingulum.workflows.application import Application
from cingulum.workflows.prediction_input import Visit

_HEAD = "t1/omega_sub-0002_T1.mgz"
_SECONDS = 15
_JOB = [
    *("synthetic.synthetic.subjects=200", "pretrain.steps=0", "resources.workers=1"),
    "network={width: 16, stem_pool: true, pool: 4}",
    "finetune={mri: {rotation_degrees: 5, intensity: 0.1}, pet: {rotation_degrees: 5}}",
]
_PLANTED = {"mri": ("hippocampus", "cortex", "ventricles"), "pet": ("amyloid",)}
_STRONGEST = 0.02  # share of the brain
_RANDOM_NETWORKS = 5
_REAL_HEADS = 10


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        yield from one_answer(Path(folder))
        yield from on_synthetic_people(Path(folder, "workspace"))


def one_answer(folder: Path) -> Iterator[Case]:
    name = "Raw 1 mm T1 to an answer"
    if not os.environ.get("CINGULUM_TEST_DATA"):
        yield Case(name, None, None, None, 1, "s", "needs CINGULUM_TEST_DATA")
        return
    untrained_model(folder / "model")
    other = os.environ.get("CINGULUM_COMMAND")
    head = Path(os.environ["CINGULUM_TEST_DATA"], _HEAD).resolve()
    command = [other] if other else [sys.executable, "-m", "cingulum"]
    command += ["predict", "model", "--mri", str(head), "--age", "70", "--sex", "M"]
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    for _ in range(2):
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    note = (
        f"ratio to a limit of {_SECONDS}; second call, start-up included, untrained ResNet-50; "
        f"{cpu:.1f} CPU s, {after.ru_maxrss / 2**20:.1f} GB"
    )
    yield Case(name, seconds, None, _SECONDS / seconds, 1, "s", note)


def on_synthetic_people(workspace: Path) -> Iterator[Case]:
    run = run_here("demo", _JOB, workspace=workspace)
    tested = pd.read_csv(run.predictions).dropna(subset="diagnosis").set_index("diagnosis_visit")
    table = max(workspace.glob("synthetic/*/visits.csv"), key=lambda path: path.stat().st_size)
    everyone = Application.of(run.model, None, table, None, "predict")
    visits = everyone.visits[everyone.visits["visit"].isin(tested.index)]
    inputs = dict(zip(visits["visit"], replace(everyone, visits=visits).run(list), strict=True))
    answers = {visit: answer(its) for visit, its in inputs.items()}
    raw = pd.Series({v: its.tasks["diagnosis"].columns["diagnosis"] for v, its in answers.items()})
    apart, people = (raw - tested["diagnosis"]).abs().max(), f"{len(raw)} synthetic test people"
    yield Case("Raw files against the run", apart, None, None, None, "probability", people)
    yield Case(
        "Flagged as far, in error", _far(answers.values()), None, None, None, "people", people
    )
    if data := os.environ.get("CINGULUM_TEST_DATA"):
        heads = sorted(Path(data).glob("ixi_4mm/*_T1.nii.gz"))[:_REAL_HEADS]
        real = [Visit(mri=h, mask=str(h).replace("_T1.", "_mask."), age=70, sex="F") for h in heads]
        theirs = [Application.of(run.model, v, None, None, "predict").run(answer)[0] for v in real]
        note = f"of {len(real)} real heads (IXI), given to the model of synthetic ones"
        yield Case("Flagged as far, rightly", _far(theirs), None, None, None, "people", note)

    ill = [inputs[visit][0] for visit in tested.index[tested["diagnosis_true"] == "AD"]]
    model = ill[0].model
    trained = _hits(ill, model)
    random = [_hits(ill, _randomised(model, seed)) for seed in range(_RANDOM_NETWORKS)]
    voxel_mm = model.description.preprocess.voxel_mm
    for modality, hits in trained.items():
        others = [np.mean(its[modality]) for its in random]
        share = _planted(modality, voxel_mm)[template_mask(voxel_mm)].mean()
        note = (
            f"{len(hits)} synthetic test people with AD; the peer is {_RANDOM_NETWORKS} random "
            f"networks ({min(others):.2f} to {max(others):.2f}); planted: {share:.2f} of the brain"
        )
        ours, peer = float(np.mean(hits)), float(np.mean(others))
        name = f"Strongest {modality.upper()} attribution in planted regions"
        yield Case(name, ours, peer, ours / peer, None, "share", note)


def _far(answers: Iterable[Answer]) -> int:
    return sum(any(re.search("(scan|embedding) far", flag) for flag in a.flags) for a in answers)


def _hits(people: list[Input], model: Model) -> dict[str, list[float]]:
    """For each person, the share of the voxels that speak most for AD that are planted ones."""
    voxel_mm = model.description.preprocess.voxel_mm
    brain, hits = template_mask(voxel_mm), {modality: [] for modality in _PLANTED}
    planted = {modality: _planted(modality, voxel_mm)[brain] for modality in _PLANTED}
    for person in people:
        inputs = [replace(person, model=model)]
        for (task, modality), values in attribute(inputs, answer(inputs)).items():
            if task == "diagnosis":
                strongest = values[brain] >= np.quantile(values[brain], 1 - _STRONGEST)
                hits[modality].append(planted[modality][strongest].mean())
    return hits


def _planted(modality: str, voxel_mm: float) -> np.ndarray:
    weights = [region_weights(name, *grid(voxel_mm)) for name in _PLANTED[modality]]
    return np.any([its > 0.25 * its.max() for its in weights], axis=0)


def _randomised(model: Model, seed: int) -> Model:
    """Draw every weight anew. The mean volumes are no weights, and stay."""
    torch.manual_seed(seed)
    its = model.description
    predictor = Predictor(its.architecture, model.predictor.targets, its.covariates, its.heads_read)
    predictor.load_state_dict(dict(model.predictor.named_buffers()), strict=False)
    return replace(model, predictor=predictor.eval())
