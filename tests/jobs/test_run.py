"""Whole jobs, in this process."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import mean_absolute_error, roc_auc_score

import cingulum
from cingulum.records.errors import InputError
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from support.local import run_here


@pytest.fixture(scope="module")
def workspace(tiny_run, tmp_path_factory):
    return shutil.copytree(tiny_run.workspace, tmp_path_factory.mktemp("jobs") / "workspace")


def rerun(tiny_run, workspace, *changes, **options):
    return run_here(tiny_run.job, changes, workspace=workspace, **options)


def test_the_predictions_table_gives_the_reported_scores(tiny_run):
    table = pd.read_csv(tiny_run.run.predictions)
    assert table["person"].is_unique
    scored = table.dropna(subset="amyloid")
    reported = tiny_run.run.metrics["amyloid"]["held-out subjects"]
    assert reported["people"] == len(scored)
    expected = roc_auc_score(scored["amyloid_true"], scored["amyloid"])
    assert reported["metrics"]["auc"]["value"] == pytest.approx(expected)
    assert tiny_run.run.synthetic


def test_no_test_person_reaches_anything_fitted(tiny_run):
    tested = set(pd.read_csv(tiny_run.run.predictions)["person"])
    key = Path(tiny_run.run.report).parent.name
    people = Result(Workspace.open(tiny_run.workspace), "evaluate", key).lineage().people
    assert tested <= set(people.pop("scoring"))
    assert set(people) >= {"harmonisation", "pretraining", "fine-tuning", "calibration"}
    assert not tested & {person for group in people.values() for person in group}


def test_a_finished_job_trains_no_more_whatever_its_execution(tiny_run):
    def fail(stage, state):
        pytest.fail(f"{stage} ran again")

    changes = ("execution.micro_batch=3", "resources.workers=2")
    assert rerun(tiny_run, tiny_run.workspace, *changes, observe=fail) == tiny_run.run


def test_a_changed_setting_gives_a_new_result_and_shares_earlier_stages(tiny_run):
    changed = rerun(tiny_run, tiny_run.workspace, "finetune.steps=2")
    assert changed.encoders == tiny_run.run.encoders
    assert changed.model != tiny_run.run.model


def test_a_stopped_job_continues_to_the_same_weights(tiny_run, workspace):
    def stop(stage, state):
        if (stage, state.step) == ("finetune", 4):
            raise KeyboardInterrupt

    changes, steps = ("finetune.distillation=0.3", "execution.checkpoint_seconds=0"), []
    with pytest.raises(KeyboardInterrupt):
        rerun(tiny_run, workspace, *changes, observe=stop)
    resumed = rerun(tiny_run, workspace, *changes, observe=lambda _, s: steps.append(s.step))
    assert steps == [5, 6]
    whole = rerun(tiny_run, tiny_run.workspace, *changes)
    assert Path(resumed.predictions).read_bytes() == Path(whole.predictions).read_bytes()


def test_frozen_fine_tuning_from_another_runs_encoders_leaves_them_alone(tiny_run):
    changes = (f"start_from={tiny_run.run.encoders}", "pretrain.steps=0", "finetune.frozen=true")
    frozen = rerun(tiny_run, tiny_run.workspace, *changes, "modalities=[mri]")
    start = load_file(f"{tiny_run.run.encoders}/weights.safetensors")
    weights = load_file(f"{frozen.model}/weights.safetensors")
    encoders = {name: w for name, w in weights.items() if name.startswith("encoders.")}
    assert encoders
    assert not any("pet" in name for name in encoders)
    assert all(np.array_equal(weight, start[name]) for name, weight in encoders.items())
    with pytest.raises(InputError, match="width: 8"):
        rerun(tiny_run, tiny_run.workspace, *changes, "network.width=16")


@pytest.mark.parametrize(
    ("preset", "changes", "column"),
    [
        ("", ["modalities=[pet]", "tasks={}", "tasks.age={kind: regression}"], "age"),
        ("presets/as-published", ["tasks.diagnosis.classes=[CN, MCI, AD]"], "diagnosis_MCI"),
        ("", ["network.norm=dsbn", "tasks.conversion.head=discrete"], "conversion_12m"),
        ("", ["network.backbone=swin", "labels=0.9"], "diagnosis"),
    ],
)
def test_variants_of_the_method_reach_predictions(tiny_run, tmp_path, preset, changes, column):
    job = tmp_path / "job.yaml"
    job.write_text(f"include: [{tiny_run.job}, {preset}]")
    short = ["pretrain.steps=2", "finetune.steps=2"]
    result = run_here(job, [*changes, *short], workspace=tiny_run.workspace)
    predicted = pd.read_csv(result.predictions)[column].dropna()
    assert len(predicted)
    assert np.isfinite(predicted).all()
    assert predicted.is_unique


def test_test_peoples_ages_do_not_reach_their_predictions(real_data, tmp_path):
    """Real heads at two named sites, so that ComBat, which adjusts for age by default, is on."""
    folder = real_data / "ixi_4mm"
    table = pd.read_csv(folder / "participants.csv").dropna()[["subject", "age", "sex"]][:30]
    table["site"] = ["a", "b"] * 15
    table["mri"] = [folder / f"{subject}_T1.nii.gz" for subject in table["subject"]]
    table["mask"] = [folder / f"{subject}_mask.nii.gz" for subject in table["subject"]]

    def predictions():
        table.to_csv(tmp_path / "ixi.csv", index=False)
        cingulum.add_cohort("ixi", tmp_path / "ixi.csv", licence="open", workspace=tmp_path / "w")
        short = ["pretrain.steps=2", "finetune.steps=4", "finetune.validate_every=2"]
        result = run_here("ixi-age", short, workspace=tmp_path / "w")
        return result, pd.read_csv(result.predictions)

    first, before = predictions()
    table.loc[table["subject"].isin(before["subject"]), "age"] += 13
    second, after = predictions()
    assert first.model != second.model
    assert after["age_true"].tolist() == pytest.approx((before["age_true"] + 13).tolist())
    assert after["age"].tolist() == before["age"].tolist()
    error = second.metrics["age"]["held-out subjects"]["metrics"]["mae"]["value"]
    assert error == pytest.approx(mean_absolute_error(after["age_true"], after["age"]))
