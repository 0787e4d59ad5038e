"""Real searches on the tiny cohort, in this process."""

import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from optuna.trial import TrialState

import cingulum
from cingulum.records.errors import InputError, Refusal, TrainingError
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.job_file import load_job
from cingulum.workflows.run import prepare_job
from cingulum.workflows.search import trial as trial_module
from cingulum.workflows.search.run import search
from support.local import run_here
from support.searching import SHORT, states, trials_of


@pytest.fixture(scope="module")
def workspace(tiny_run, tmp_path_factory):
    return shutil.copytree(tiny_run.workspace, tmp_path_factory.mktemp("search") / "workspace")


@pytest.fixture(scope="module")
def searching(tiny_run, workspace):
    """Search the tiny job with some changes. Its scans are prepared once."""
    prepared = prepare_job(load_job(tiny_run.job), Workspace.open(workspace), map)

    def run(*changes, base=SHORT):
        return search(load_job(tiny_run.job, [*base, *changes]), *prepared, None)

    return run


@pytest.fixture
def steps(monkeypatch):
    """Every step that a trial trains, as (stage, step)."""
    taken, watch = [], trial_module._Watch.__call__

    def counted(self, stage, state):
        taken.append((stage, state.step))
        return watch(self, stage, state)

    monkeypatch.setattr(trial_module._Watch, "__call__", counted)
    return taken


@pytest.fixture(scope="module")
def searched(searching):
    return searching("search.trials=5", 'name="<b>tiny</b>"')


def test_weak_trials_stop_and_keep_no_checkpoint_and_the_best_is_complete(searched, workspace):
    trials = trials_of(searched.study)
    assert trials[0].user_attrs["reference"] == "paper"
    assert set(states(searched.study)) == {"COMPLETE", "PRUNED"}
    for trial in trials:
        folder = workspace / trial.user_attrs["result"]
        assert not list(folder.glob("checkpoints/*"))
        if trial.state == TrialState.PRUNED:
            assert trial.last_step <= 3
            assert not (folder / "result.json").exists()
        else:
            history = json.loads((folder / "result.json").read_text())["summary"]["history"]
            assert trial.value == max(record["score"] for record in history)
    assert searched.score == max(trial.value for trial in trials)
    assert searched.first_score == trials[0].value
    page = Path(searched.report).read_text()
    assert "&lt;b&gt;tiny" in page
    assert "<b>tiny" not in page
    assert "Synthetic data" in page


def test_a_search_reads_no_test_scan(searching, tiny_run, workspace, monkeypatch):
    people, prepared, _ = prepare_job(load_job(tiny_run.job), Workspace.open(workspace), map)
    testing = prepared.visits[prepared.visits["split"] == "test"]
    names, read = [], Workspace.read
    monkeypatch.setattr(
        Workspace, "read", lambda self, name: names.append(name) or read(self, name)
    )
    found = searching("search.trials=1", "seed=1", "harmonise.adapt_unseen=true")
    assert set(names) & set(prepared.visits["mri_volume"])
    assert not set(names) & {*testing["mri_volume"].dropna(), *testing["pet_volume"].dropna()}
    lineage = Result(Workspace.open(workspace), "search", found.key).lineage()
    assert set(lineage.people["search"]) == set(people.visits["person"]) - set(testing["person"])


def test_the_best_settings_reuse_the_winner_and_refuse_its_people(
    searched, tiny_run, workspace, tmp_path
):
    job = tmp_path / "final.yaml"
    job.write_text(json.dumps({"include": [str(tiny_run.job), searched.settings]}))
    schedule = SHORT[:3]
    assert load_job(job, schedule).pretrain == searched.job.pretrain
    stages = set()
    run = run_here(job, schedule, workspace=workspace, observe=lambda stage, _: stages.add(stage))
    assert stages == {"finetune"}
    assert run.search is None

    registered = [*schedule, "synthetic={}"]
    with pytest.raises(Refusal, match=r"already seen test people: \d+ in search"):
        cingulum.check(job, [*registered, "split.seed=1"], workspace=workspace)
    with pytest.raises(Refusal, match="in search"):
        run_here(job, [*registered, "split.seed=1", "pretrain.steps=0"], workspace=workspace)
    with pytest.raises(Refusal, match="no search of this workspace"):
        cingulum.check(job, [*registered, f"searched.{'0' * 20}=other"], workspace=workspace)


def test_raising_the_budget_continues_the_search(searching, steps):
    first = searching("search.trials=1", "seed=2")
    assert len(steps) == 6
    assert searching("search.trials=1", "seed=2", "search.at_once=3") == first
    assert len(steps) == 6
    more = searching("search.trials=2", "seed=2")
    assert (more.key, more.trials) == (first.key, 2)
    assert len(steps) == 6 + trials_of(more.study)[1].last_step


def test_a_trial_that_runs_out_of_hours_continues_when_they_are_raised(
    searching, steps, monkeypatch
):
    changes = "seed=3", "search.early_stopping=false"
    assert states(searching(*changes, "search.hours=1e-9").study) == ["COMPLETE"]
    with monkeypatch.context() as patch:
        patch.setattr(trial_module, "time", type("Late", (), {"time": lambda: time.time() + 1e6}))
        stopped = searching(*changes, "search.hours=1", "search.trials=2")
    assert states(stopped.study) == ["COMPLETE", "RUNNING"]
    done = searching(*changes, "search.hours=2", "search.trials=2")
    assert states(done.study) == ["COMPLETE", "COMPLETE"]
    assert [step for _, step in steps] == [1, 2, 3, 4, 5, 6] * 2


def test_an_interrupted_trial_continues_with_its_own_settings(searching, steps, monkeypatch):
    changes = "seed=4", "search.early_stopping=false", "search.trials=2"
    counted = trial_module._Watch.__call__

    def interrupt(self, stage, state):
        if len(steps) == 9:
            raise KeyboardInterrupt
        return counted(self, stage, state)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trial_module._Watch, "__call__", interrupt)
        searching(*changes, "execution.checkpoint_seconds=0")
    trials = trials_of(searching(*changes).study)
    assert [step for _, step in steps[9:]] == [5, 6]
    assert [list(trial.intermediate_values) for trial in trials] == [[1, 2, 3, 4, 5, 6]] * 2


def test_a_diverging_trial_fails_alone_and_five_in_a_row_end_the_search(searching):
    space = "search.space={pretrain.temperature: [0.1, 1e-300]}"
    found = searching(space, "search.trials=4")
    failed = [trial for trial in trials_of(found.study) if trial.state == TrialState.FAIL]
    assert failed
    assert all("not finite" in trial.user_attrs["error"] for trial in failed)
    assert (found.trials, found.values) == (4, {"pretrain.temperature": 0.1})
    assert "not finite" in Path(found.report).read_text()
    with pytest.raises(TrainingError, match=r"5 failed trials in a row.*not finite"):
        searching("search.space={pretrain.temperature: [1e-299, 1e-300]}")


def test_a_finetuning_search_shares_the_pretraining_of_the_plain_job(
    searching, steps, workspace, tiny_run
):
    run_here(tiny_run.job, workspace=workspace)
    found = searching(
        "search.space={finetune.weights.amyloid: {low: 0.1, high: 10, log: true}}",
        "search.trials=2",
        base=(),
    )
    assert {stage for stage, _ in steps} == {"finetune"}
    first, second = trials_of(found.study)
    assert first.user_attrs["result"] != second.user_attrs["result"]
    summary = json.loads((workspace / first.user_attrs["result"] / "result.json").read_text())
    assert first.value == summary["summary"]["best_score"]
    assert found.objective == "Fine-tuned validation score"


def test_a_search_without_a_score_is_refused_before_training(searching, steps):
    with pytest.raises(InputError, match="cannot be scored"):
        searching("search={}", "tasks={}", "until=pretrain")
    assert not steps


def test_optuna_dashboard_serves_the_study(searched):
    pytest.importorskip("optuna_dashboard", reason="needs optuna-dashboard")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("optuna-dashboard"), searched.study]
    direct, study = urllib.request.build_opener(urllib.request.ProxyHandler({})), None
    with subprocess.Popen([*command, "--host=127.0.0.1", f"--port={port}", "-q"]) as server:
        try:
            deadline = time.monotonic() + 120
            while study is None:
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
                with suppress(OSError):
                    study = json.load(direct.open(f"http://127.0.0.1:{port}/api/studies/0"))
        finally:
            server.terminate()
    assert [trial["state"].upper() for trial in study["trials"]] == states(searched.study)
    assert study["best_trials"][0]["values"] == [searched.score]


def test_a_trial_that_dies_goes_on_if_it_has_stored_a_checkpoint(searching, steps, monkeypatch):
    counted, deaths = trial_module._Watch.__call__, [2, 4]

    def dying(self, stage, state):
        if state.step in deaths:
            deaths.remove(state.step)
            raise MemoryError
        return counted(self, stage, state)

    def run_trials(trials, space, base, cluster):
        while asked := trials.ask():
            try:
                asked[1](base.job.resources)
                trials.end(asked[0])
            except MemoryError:
                trials.end(asked[0], "Its process died.")

    monkeypatch.setattr(trial_module._Watch, "__call__", dying)
    monkeypatch.setattr("cingulum.workflows.search.run._run", run_trials)
    saving = searching("seed=11", "search.trials=1", "execution.checkpoint_seconds=0")
    assert states(saving.study) == ["COMPLETE"] and not deaths
    deaths.append(2)
    assert states(searching("seed=12", "search.trials=1").study) == ["FAIL", "COMPLETE"]
