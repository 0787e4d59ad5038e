"""The whole job through the command line, on its own embedded Ray."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from cingulum.store.workspace import Workspace
from support.local import run_here
from support.namespace import namespace
from support.s3 import SECRET

pytestmark = pytest.mark.ray
CINGULUM = [sys.executable, "-m", "cingulum"]
LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}


def wait_for(condition, process=None, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_two_workers_stay_on_this_machine_and_continue_after_ctrl_c(tiny_run, tmp_path):
    changes = ["seed=5", "pretrain.steps=40", "pretrain.validate_every=40"]
    changes += ["resources.workers=2", "execution.checkpoint_seconds=0"]
    command = [
        *CINGULUM,
        "run",
        tiny_run.job,
        *changes,
        "--workspace",
        tiny_run.workspace,
        "--json",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    checkpoints = "results/pretrain/*/checkpoints/*.ckpt"
    before = set(tiny_run.workspace.glob(checkpoints))
    with namespace(tmp_path / "namespace") as inside:
        first = inside.start(command, **pipes)
        wait_for(lambda: set(tiny_run.workspace.glob(checkpoints)) - before, first)
        listeners = inside.listeners()
        os.killpg(first.pid, signal.SIGINT)  # as a terminal does
        _, messages = first.communicate(timeout=120)
        assert first.returncode == 130
        assert "Traceback" not in messages
        assert len(listeners) > 5
        assert set(listeners) <= LOOPBACK
        assert not inside.processes()

        second = inside.start(command, **pipes)
        output, messages = second.communicate(timeout=600)
        assert second.returncode == 0, messages
        assert "Pretraining continues from step" in messages
        assert "volumes/s, data wait" in messages
        assert not inside.processes()
        assert {"raylet", "gcs_server"} <= {program for _, _, program in inside.connections()}
        assert {kind for kind, _, _ in inside.connections()} == {"local"}
        assert inside.unroutable_attempts() == 0

    result = json.loads(output)
    summary = json.loads(Path(result["encoders"]).with_name("result.json").read_text())["summary"]
    assert summary["workers"] == 2
    assert summary["history"][-1]["step"] == 40
    assert "synthetic" in Path(result["report"]).read_text().lower()


def test_the_demo_runs_from_a_wheel_on_s3_and_equals_a_plain_local_run(s3_uri, tiny_run, tmp_path):
    checkout, site = Path(__file__).parents[2], tmp_path / "site"
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, site, checkout], check=True)
    outside = {"cwd": tmp_path, "capture_output": True, "text": True}
    outside["env"] = os.environ | {
        "PYTHONPATH": str(site),
        "CINGULUM_CACHE": str(tmp_path / "cache"),
    }
    where = "from cingulum.records.shipped import shipped; print(shipped('jobs/demo.yaml'))"
    assert subprocess.run([sys.executable, "-c", where], **outside).stdout.startswith(str(site))

    small = [
        "synthetic.synthetic={subjects: 24, voxel_mm: 8, sites: 2}",
        "preprocess.voxel_mm=8",
        # Adam turns the rounding of a zero gradient into a whole step, so the steps are tiny.
        "pretrain={steps: 2, validate_every: 2, learning_rate: 1e-7}",
        "finetune={steps: 2, validate_every: 2, learning_rate: 1e-7}",
        "execution.precision=float32",
    ]
    done = subprocess.run([*CINGULUM, "demo", *small, "--workspace", s3_uri, "--json"], **outside)
    assert done.returncode == 0, done.stderr
    result, bucket = json.loads(done.stdout), Workspace(s3_uri)
    stored = {name: bucket.read(f"results/{name}") for name in bucket.files("results")}
    assert result["report"].removeprefix(f"{s3_uri}/results/") in stored
    assert not any(SECRET.encode() in data for data in (*stored.values(), done.stderr.encode()))
    assert list((tmp_path / "cache").glob("*/volumes/*/*"))
    assert not bucket.files("scratch")

    local = run_here("demo", small, workspace=tiny_run.workspace)
    theirs, ours = pd.read_csv(result["predictions"]), pd.read_csv(local.predictions)
    numbers = ["subject", "diagnosis", "conversion"]
    pd.testing.assert_frame_equal(theirs[numbers], ours[numbers], atol=1e-4)
