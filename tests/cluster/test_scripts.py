"""The shell scripts, with stand-ins for Slurm's commands, Apptainer, Ray and curl."""

import shutil
import signal
import subprocess
import sys

import pytest

STOPS_AS_CINGULUM_DOES = f"""exec {sys.executable} -c '
import time
from cingulum.distributed.stopping import stop_on_signals
with stop_on_signals():
    print("training", flush=True)
    time.sleep(60)'"""


@pytest.fixture
def sbatch(files, stand_in, monkeypatch):
    stand_in("apptainer", 'shift 3; exec "$@"')
    allocation = {"JOB_ID": 41234, "JOB_NUM_NODES": 1, "CPUS_PER_TASK": 8, "GPUS_ON_NODE": 2}
    for name, value in allocation.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setenv("SLURMD_NODENAME", "node1")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return lambda *words: subprocess.Popen([files / "slurm/cingulum.sbatch", *words], **pipes)


def warn(files, script):
    """Send the signal that the script asks Slurm for, to the script alone, as `B:` says."""
    line = next(x for x in (files / "slurm/cingulum.sbatch").open() if "--signal=B:" in x)
    assert script.stdout.readline() == "training\n"
    script.send_signal(signal.Signals["SIG" + line.split(":")[1].split("@")[0]])
    return script.communicate(timeout=30)[1]


def test_shellcheck_passes(files):
    if not shutil.which("shellcheck"):
        pytest.skip("needs shellcheck")
    scripts = [*files.rglob("*.sh"), *files.rglob("*.sbatch")]
    assert len(scripts) == 3
    subprocess.run(["shellcheck", *scripts], check=True)


def test_the_wall_time_signal_saves_and_then_requeues(files, sbatch, stand_in):
    runs, requeues = stand_in("cingulum", STOPS_AS_CINGULUM_DOES), stand_in("scontrol")
    script = sbatch("my job.yaml", "name=a b", "--workspace", "w")
    messages = warn(files, script)
    assert messages.index("saving and stopping") < messages.index("Requeueing")
    assert (script.returncode, requeues.read_text()) == (0, "requeue|41234\n")
    assert runs.read_text() == "run|my job.yaml|name=a b|--workspace|w\n"


@pytest.mark.parametrize(
    ("on_signal", "restarts", "status", "requeued"),
    [
        ("'sleep 0.3; exit 75'", 99, 0, True),
        ("-", 0, 0, True),  # It was still starting.
        ("'exit 75'", 100, 75, False),
        ("'exit 1'", 0, 1, False),
        ("'exit 0'", 0, 0, False),
    ],
)
def test_only_a_job_that_stopped_for_the_signal_is_requeued(
    files, sbatch, stand_in, monkeypatch, on_signal, restarts, status, requeued
):
    monkeypatch.setenv("SLURM_RESTART_COUNT", str(restarts))
    stand_in("cingulum", f"trap {on_signal} USR1; echo training; while :; do sleep 0.05; done")
    requeues, script = stand_in("scontrol"), sbatch("job.yaml")
    warn(files, script)
    assert (script.returncode, bool(requeues.read_text())) == (status, requeued)


@pytest.mark.parametrize("status", [0, 1, 75])
def test_a_job_that_ends_or_is_cancelled_keeps_its_status(sbatch, stand_in, status):
    stand_in("cingulum", f"exit {status}")
    requeues = stand_in("scontrol")
    assert (sbatch("job.yaml").wait(30), requeues.read_text()) == (status, "")


def test_several_nodes_share_one_ray_whose_token_is_in_no_command(
    sbatch, stand_in, monkeypatch, tmp_path
):
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "3")
    monkeypatch.setenv("CINGULUM_PLACE", "Uni-HPC")
    runs = stand_in("cingulum", "echo $RAY_AUTH_TOKEN; echo $RAY_OVERRIDE_LABELS")
    head, workers = stand_in("ray", "exec sleep 60"), stand_in("srun", "exec sleep 60")
    stand_in("python", f"until [[ -s {head} && -s {workers} ]]; do sleep 0.05; done")
    token, labels = sbatch("job.yaml").communicate(timeout=30)[0].splitlines()
    assert "--head|--port=21234" in head.read_text()
    assert workers.read_text().startswith("--nodes=2|--ntasks=2|--exclude=node1|")
    assert workers.read_text().endswith("--address=node1:21234\n")
    assert runs.read_text() == "run|job.yaml|--address|node1:21234|resources.workers=6\n"
    assert labels == '{"cingulum/compute": "uni-hpc"}'
    assert len(token) == 64
    assert not any(token in calls.read_text() for calls in tmp_path.glob("*.calls"))


@pytest.mark.parametrize(
    ("cloud", "calm", "asked"),
    [("aws", "[[ $* == *PUT* ]]", 4), ("gcp", "echo FALSE", 3), ("now", "", 0)],
)
def test_a_node_is_drained_once_its_end_is_announced(files, stand_in, cloud, calm, asked):
    stand_in("sleep")
    questions = stand_in(
        "curl", f"if (($(wc -l <curl.calls) > 2)); then echo TRUE; else {calm}; fi"
    )
    drains = stand_in("ray")
    subprocess.run([files / "drain-node.sh", cloud], check=True, timeout=30)
    assert len(questions.read_text().splitlines()) == asked
    assert drains.read_text().startswith("drain-node|--reason|DRAIN_NODE_REASON_PREEMPTION|")
