"""Trials of two workers, through the command line."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from optuna.trial import TrialState

from cingulum.store.workspace import Workspace
from cingulum.workflows.job_file import load_job
from cingulum.workflows.run import prepare_job
from cingulum.workflows.search.journal import Journal, open_study
from cingulum.workflows.search.pruning import Pruning
from cingulum.workflows.search.run import search
from cingulum.workflows.search.sampling import draw, new_trial
from cingulum.workflows.search.space import Space
from support.searching import SHORT, trials_of

pytestmark = pytest.mark.ray


def test_a_pruned_trial_of_two_workers_makes_room_for_the_next(tiny_run, tmp_path):
    workspace = Workspace.open(shutil.copytree(tiny_run.workspace, tmp_path / "workspace"))
    job = load_job(tiny_run.job, [*SHORT, "until=pretrain", "search.trials=1"])
    key = search(job, *prepare_job(job, workspace, map), None).key
    pruning = Pruning(job.search, job.pretrain.steps)
    study = open_study(Journal(workspace / f"results/search/{key}"), pruning.pruner)
    unbeatable = new_trial(study, Space(job))
    draw(unbeatable, Space(job))
    pruning.report(unbeatable, [{"step": 1, "score": 2}], job.pretrain.steps)
    study.tell(unbeatable, state=TrialState.PRUNED)

    changes = [*SHORT, "until=pretrain", "search={trials: 4, workers: 2}", "resources.workers=2"]
    changes.append(f"resources.cpus_per_worker={max(os.cpu_count() // 2, 1)}")  # so all are held
    command = [sys.executable, "-m", "cingulum", "run", tiny_run.job, *changes, "--json"]
    done = subprocess.run(
        [*command, "--workspace", workspace.uri], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    assert "up to 1 trial(s) at once, each on 2 CPU worker(s)" in done.stderr
    trials = trials_of(json.loads(done.stdout)["optuna"])
    assert [(trial.state.name, trial.last_step) for trial in trials[2:]] == [("PRUNED", 1)] * 2
    for trial in trials[2:]:
        folder = workspace / trial.user_attrs["result"]
        assert not folder.exists("result.json")
        assert not folder.children("checkpoints")
