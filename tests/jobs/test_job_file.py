"""Job files, overrides and `check`."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cingulum
from cingulum.records.errors import CingulumError, InputError
from cingulum.records.shipped import shipped
from cingulum.workflows.check import check
from cingulum.workflows.job_file import load_job


def test_defaults_are_the_papers_scale(tmp_path):
    (tmp_path / "mine.yaml").write_text("cohorts: [adni]")
    job = load_job(tmp_path / "mine.yaml")
    assert (job.name, job.preprocess.voxel_mm, job.network.backbone) == ("mine", 1, "resnet50")
    assert (job.pretrain.batch, job.pretrain.queue, job.pretrain.mri.crop_mm) == (64, 8192, 128)


@pytest.mark.parametrize("path", sorted(shipped("jobs").glob("*.yaml")), ids=lambda p: p.stem)
def test_shipped_jobs_load_by_name(path):
    assert load_job(path.stem) == load_job(path)


def test_later_pieces_win_key_by_key_however_they_are_spelled(tmp_path):
    (tmp_path / "piece.yaml").write_text("Pretrain: {Learning-Rate: 1e-2, steps: 7}\nname: piece")
    (tmp_path / "job.yaml").write_text(
        "Include: [models/cpu, piece.yaml]\ncohorts: [007]\npretrain: {steps: 9, mri: {flip: no}}"
    )
    job = load_job(tmp_path / "job.yaml", ["PRETRAIN.batch=4"])
    assert (job.name, job.cohorts[0].name, job.network.backbone) == ("job", "007", "resnet10")
    assert (job.pretrain.learning_rate, job.pretrain.steps, job.pretrain.batch) == (0.01, 9, 4)
    assert (job.pretrain.mri.flip, job.pretrain.pet.flip) == (False, True)


@given(st.floats(1e-9, 1e3), st.integers(0, 10**6))
def test_an_override_changes_its_setting_and_no_other(temperature, steps):
    base = load_job("demo")
    job = load_job(base, [f"pretrain.temperature={temperature!r}", f"pretrain.steps={steps}"])
    changed = base.pretrain.model_copy(update={"temperature": temperature, "steps": steps})
    assert job.model_dump() == base.model_copy(update={"pretrain": changed}).model_dump()


def test_a_job_on_a_cluster_is_not_local_to_the_licences():
    assert load_job("demo", ["resources.address=auto"]).use.compute == "cluster"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["pretrain.step=3"], "Did you mean steps"),
        (["pretrain.steps"], "KEY=VALUE"),
        (["resources.workers=17"], "17 workers for a batch of 16"),
        (["network.norm=dsbn"], "Use one worker"),
        (["network.norm=dsbn", "resources.workers=1", "execution.micro_batch=4"], "whole batch"),
        (["tasks.subject={}"], "cannot name a task"),
        (["until=pretrain", "pretrain.steps=0"], "nothing to do"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        load_job("demo", changes)


def test_a_file_that_includes_itself_is_refused(tmp_path):
    (tmp_path / "loop.yaml").write_text("include: loop.yaml")
    with pytest.raises(InputError, match="includes itself"):
        load_job(tmp_path / "loop.yaml")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["tasks.years={kind: regression, column: AGE}", "covariates=[Age]"], "cannot be an input"),
        (["covariates=[months_to_event]"], "cannot be an input"),
        (["covariates=[suvr]"], "comes from PET"),
        (["tasks.suvr={kind: regression}"], "mixes tracers"),
        (["tasks.amyloid.uses_pet=true"], "cannot use PET"),
        (["tasks.mmse={kind: regression}"], "No cohort has a column"),
        (["tasks.age={}"], "kind: regression|no training person"),
        (["modalities=[pet]", "tracer_family=tau"], "tracer_family"),
    ],
)
def test_check_refuses_leaks_and_impossible_tasks(tiny_run, changes, message):
    with pytest.raises(CingulumError, match=message):
        cingulum.check(tiny_run.job, ["synthetic={}", *changes], workspace=tiny_run.workspace)


def test_a_target_is_dropped_from_the_default_covariates(tiny_run):
    changes = ["synthetic={}", "tasks.years={kind: regression, column: AGE}"]
    assert cingulum.check(tiny_run.job, changes, workspace=tiny_run.workspace).covariates == ["sex"]


@pytest.mark.parametrize("arguments", [["--help"], ["check", "demo"]])
def test_light_commands_load_neither_torch_nor_ray(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "cingulum", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray"}


def test_a_study_row_that_drops_a_misspelt_task_is_refused(tmp_path):
    row = "study.ablations.Mine={tasks: {amylod: off}}"
    with pytest.raises(InputError, match=r"Mine.*amylod.*amyloid"):
        check("demo-study", [row], workspace=tmp_path)


@pytest.mark.parametrize("change", ["tasks: {amylod: off}", "finetune: {weights: {amylod: 3}}"])
def test_a_misspelt_task_is_refused_in_a_file_and_in_an_override(change, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(f"include: [demo-study]\n{change}")
    with pytest.raises(InputError, match=r"amylod.*Did you mean amyloid"):
        load_job(file)
    with pytest.raises(InputError, match=r"amylod.*Did you mean amyloid"):
        load_job("demo-study", [change.replace(": ", "=", 1)])


def test_a_weight_follows_its_task():
    weights = "finetune.weights={Conversion: 3, amyloid: 2}"
    job = load_job("demo-study", [weights, "tasks.amyloid=off"])
    assert job.finetune.weights == {"conversion": 3} and "amyloid" not in job.tasks


def test_a_piece_cannot_drop_a_misspelt_task_of_the_piece_before(tmp_path):
    (tmp_path / "drop.yaml").write_text("tasks: {amylod: off}")
    (file := tmp_path / "mine.yaml").write_text("include: [demo-study, drop.yaml]")
    with pytest.raises(InputError, match=r"drop.yaml drops amylod.*Did you mean amyloid"):
        load_job(file)


def test_a_study_row_drops_a_task_of_the_main_job_whatever_it_includes(tmp_path):
    (piece := tmp_path / "piece.yaml").write_text("tasks: {diagnosis: {weight: 2}}")
    row = f"study.ablations.Mine={{include: {piece}, tasks: {{tau: off}}}}"
    mine = load_job("demo-study", [row]).study.ablations["Mine"]
    assert list(mine["tasks"]) == ["diagnosis", "tau"]


def test_tasks_that_differ_only_in_case_are_refused():
    with pytest.raises(InputError, match="tau and TAU differ only in case"):
        load_job("demo-study", ["tasks.TAU.weight=2"])
