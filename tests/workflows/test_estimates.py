import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import cingulum
from cingulum.cli.main import app
from cingulum.workflows.estimates.step import Speed, Step
from support.local import run_here

REGISTERED = ["synthetic={}"]
PRETRAINING = ["until=pretrain", "pretrain={steps: 12, validate_every: 12}"]


@pytest.fixture
def workspace(tiny_run, tmp_path):
    without = shutil.ignore_patterns("speeds")
    return shutil.copytree(tiny_run.workspace, tmp_path / "workspace", ignore=without)


@pytest.fixture
def estimate(tiny_run, workspace):
    def check(*changes):
        return cingulum.check(tiny_run.job, [*REGISTERED, *changes], workspace=workspace).estimate

    return check


def test_after_a_short_run_the_estimate_is_its_views_over_its_speed(tiny_run, workspace, estimate):
    states = []
    assert not estimate(*PRETRAINING).measured_here
    run_here(tiny_run.job, PRETRAINING, workspace=workspace, observe=lambda _, s: states.append(s))
    views = np.mean([len(states[-1].objective.plan(step)) for step in range(200)])
    rate = np.median([record["volumes_per_second"] for record in states[-1].history])
    [file] = (workspace / "speeds").iterdir()
    cores = round(json.loads(file.read_text())["view_seconds"] * rate)

    long = estimate(*PRETRAINING, "pretrain.steps=9000", f"resources.cpus_per_worker={cores}")
    assert long.measured_here and long.limit == "compute"
    assert long.hours == pytest.approx(9000 * views / rate / 3600, rel=0.1)
    assert long.device_hours == pytest.approx(long.hours * cores)
    assert not estimate(*PRETRAINING, "network.width=16").measured_here


def test_the_storage_is_near_that_of_the_stored_volumes(workspace, estimate):
    stored = sum(file.stat().st_size for file in workspace.glob("volumes/**/*.cgv"))
    assert estimate().storage_gb == pytest.approx(stored / 1e9, rel=0.3)


def test_a_gpu_that_was_never_measured_gives_operations_and_no_hours(tiny_run, workspace, estimate):
    on_gpu = estimate("resources.gpu=true", "search={hours: 2}")
    assert on_gpu.hours is on_gpu.device_hours is on_gpu.limit is None
    assert on_gpu.operations > estimate("resources.gpu=true").operations == estimate().operations
    words = ["check", str(tiny_run.job), *REGISTERED, "--workspace", str(workspace)]
    assert "To learn the hours" in CliRunner().invoke(app, [*words, "resources.gpu=true"]).stdout
    assert "CPU core hours" in CliRunner().invoke(app, words).stdout


def test_shared_stages_count_once(estimate):
    whole, pretraining = estimate().operations, estimate("until=pretrain").operations
    assert estimate("search={trials: 5}").operations == pytest.approx(whole + 5 * pretraining)
    tuned = estimate("search={trials: 5, space: {finetune.pet_dropout: [0, 0.5]}}")
    assert tuned.operations == pytest.approx(whole + 5 * (whole - pretraining))

    folds = ["split={folds: 3, test: 0.2}", "tasks.conversion=off", "tasks.amyloid=off"]
    alone = estimate(*folds, "study={}").operations
    row = estimate(*folds, "study={ablations: {Row: {finetune: {distillation: 0}}}}").operations
    assert row - alone == pytest.approx(alone * (whole - pretraining) / whole, rel=0.2)
    assert estimate("until=preprocess") is None


def test_a_step_is_limited_by_its_largest_part():
    speed, step = Speed("GPU", 0.01), Step(views=256, gradient_bytes=4e8, fetched_bytes=0)
    assert step.seconds(speed, 1, 1) == (pytest.approx(2.56), "compute")
    assert step.seconds(speed, 64, 64) == (pytest.approx(0.04 + 0.07875), "summing gradients")
    assert Step(256, 4e8, 1e12).seconds(speed, 1, 1)[1] == "storage"
