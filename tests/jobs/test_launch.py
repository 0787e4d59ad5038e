"""Stopping, sharing and taking over a job's training, without Ray."""

import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from safetensors.torch import load
from torch.testing import assert_close

from cingulum.records.background import in_background
from cingulum.store import leases
from cingulum.store.workspace import Workspace
from cingulum.workflows.experiment import plan_experiment
from cingulum.workflows.job_file import load_job
from cingulum.workflows.launch import train_here
from cingulum.workflows.run import prepare_job


@pytest.fixture(scope="module")
def planned(tiny_run):
    workspace, job = Workspace.open(tiny_run.workspace), load_job(tiny_run.job)
    return plan_experiment(job, *prepare_job(job, workspace, map), map)


@pytest.fixture
def experiment(planned, tmp_path, monkeypatch):
    """The tiny job's pretraining, still to be done, with its result in another folder."""
    monkeypatch.setattr(leases, "_POLL_SECONDS", 0.05)
    done = planned.results["pretrain"]
    (result := replace(done, workspace=Workspace.open(tmp_path))).begin(done.lineage())
    return replace(planned, results={"pretrain": result})


def train(experiment, tiny_run, observe=None):
    return train_here(experiment, Workspace.open(tiny_run.workspace), observe)


def assert_undisturbed(experiment, planned):
    folders = [each.results["pretrain"].folder for each in (experiment, planned)]
    assert_close(*(load(f.read("model/weights.safetensors")) for f in folders), rtol=0, atol=0)
    assert not folders[0].exists("checkpoints")


def test_an_observer_stops_a_stage_unfinished_and_the_next_call_goes_on(
    experiment, planned, tiny_run
):
    def observe(stage, state):
        steps.append(state.step)
        return state.step in (1, 4)  # The last step too leaves it unfinished.

    steps = []
    for _ in range(2):
        assert train(experiment, tiny_run, observe) is False and not experiment.complete
    assert train(experiment, tiny_run, observe) is True
    assert steps == [1, 2, 3, 4]
    assert_undisturbed(experiment, planned)


def test_a_second_job_waits_and_trains_nothing(experiment, tiny_run, capsys):
    def first(stage, state):
        if state.step == 1:
            twins.append(in_background(train, experiment, tiny_run, lambda *_: steps.append(1)))

    twins, steps = [], []
    assert train(experiment, tiny_run, first) and twins[0].result(60) and not steps
    assert "Waiting for pretrain" in capsys.readouterr().err


@pytest.mark.parametrize("checkpoint_seconds", [0, 999])
def test_an_attempt_that_was_taken_over_yields_and_spoils_nothing(
    experiment, planned, tiny_run, checkpoint_seconds
):
    def overtake(stage, state):
        if state.step == 2 and leases.newest_attempt(result.folder) == 1:
            result.folder.write_json("lease/000002", {"format": 1, "holder": None})

    result, job = experiment.results["pretrain"], experiment.job
    execution = job.execution.model_copy(update={"checkpoint_seconds": checkpoint_seconds})
    experiment = replace(experiment, job=job.model_copy(update={"execution": execution}))
    assert train(experiment, tiny_run, overtake)
    assert leases.newest_attempt(result.folder) == 3
    assert_undisturbed(experiment, planned)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_ends_the_command_with_its_own_status_whatever_catches_errors(number):
    script = (
        "import signal\n"
        "from cingulum.distributed.stopping import stop_on_signals\n"
        "with stop_on_signals():\n"
        f"    try: signal.raise_signal({int(number)})\n"
        "    except Exception: pass\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 75 and "Running the job again continues it" in done.stderr
