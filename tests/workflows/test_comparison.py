"""Comparison methods as whole jobs, and what they may be told."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cingulum.inference.ensemble import Ensemble
from cingulum.learning.baselines.inputs import measure_columns
from cingulum.learning.baselines.settings import ORIGINALS
from cingulum.records.errors import InputError
from cingulum.store.workspace import Workspace
from cingulum.workflows.check import check
from cingulum.workflows.comparison import comparator, pretraining
from cingulum.workflows.evaluation import described, read_answers
from cingulum.workflows.experiment import plan_experiment
from cingulum.workflows.job import Job
from cingulum.workflows.job_file import load_job, overridden
from cingulum.workflows.launch import train_here
from cingulum.workflows.outputs import read_outputs
from cingulum.workflows.run import prepare_job
from cingulum.workflows.supervision import supervise
from support import baselines as planted
from support.local import run_here

METHODS = [name for name in ORIGINALS if name != "cingulum"]
REGIONAL = {f"{m}_{r}": np.arange(64.0) for m in ("Thick", "area") for r in ("b", "a")}
VISITS = planted.planted_visits().assign(MMSE=np.arange(64.0), suvr=1.0, apoe4=1.0, **REGIONAL)


@pytest.fixture(scope="module")
def plan(tiny_run, tmp_path_factory):
    """Plans the tiny job with some changes. One test person has PET at later visits only."""
    folder = shutil.copytree(tiny_run.workspace, tmp_path_factory.mktemp("methods") / "workspace")
    job = load_job(tiny_run.job, ["method.narrow=true"])
    people, prepared, _ = prepare_job(job, Workspace.open(folder), map)
    visits = prepared.visits.copy()
    with_pet = visits[(visits["split"] == "test") & visits["pet_volume"].notna()]
    with_pet = with_pet[with_pet["diagnosis"].isin(("CN", "AD"))]
    visits.loc[with_pet.index[with_pet.duplicated("person", keep=False)][0], "pet_volume"] = None
    prepared = replace(prepared, visits=visits)
    return lambda **change: plan_experiment(
        overridden(job, change, "test"), people, prepared, None, map
    )


@pytest.mark.parametrize("name", METHODS)
def test_a_method_answers_at_our_visits_exactly_where_it_has_its_scans(plan, name):
    ours = plan()
    theirs = plan(method={"name": name} | ({"columns": ["site"]} if name == "clinical" else {}))
    assert train_here(theirs, theirs.harmonised.workspace)
    assert (theirs.testing.key, theirs.harmonised) == (ours.testing.key, ours.harmonised)
    needs_pet, heads = name in ("isbi23", "diamond", "smoco"), described(theirs).heads
    assert [h.target.name for h in heads] == [
        "diagnosis",
        "conversion",
        *["amyloid"] * (not needs_pet),
    ]
    assert ("pretrain" in theirs.results) == (name in ("anatcl", "smoco"))

    visits, diagnosis = ours.testing.visits, read_answers(theirs, heads)[0]
    able = visits["pet_volume"].notna() | (not needs_pet)
    assert diagnosis.answered.tolist() == able.tolist()
    index = ours.supervision.targets[0].index_rows(visits)
    scored = diagnosis.at_index().visits
    assert scored.index.tolist() == [row for row in index if able[row]]
    assert (len(scored) < len(diagnosis.take(np.flatnonzero(able)).at_index().visits)) == needs_pet

    targets = [head.target for head in heads]
    given, alone = (
        read_outputs(theirs.results["evaluate"], visits, targets, a) for a in (False, True)
    )
    if name in ("anatcl", "radiology23", "voxels"):
        unmoved = [np.allclose(a, b, atol=1e-5) for a, b in zip(given, alone, strict=True)]
        assert unmoved == [name != "voxels", name != "voxels", True]
    else:
        assert np.isnan(alone[0]).all()


@pytest.mark.parametrize("name", ["diamond", "voxels"])
def test_a_method_copes_without_validation_people_and_without_pet_to_test_on(plan, name):
    experiment = plan(method={"name": name}, seed=2)
    development, testing = experiment.development, experiment.testing
    experiment = replace(
        experiment,
        development=development.where(development.visits["split"] == "train"),
        testing=testing.where(testing.visits["pet_volume"].isna()),
    )
    assert train_here(experiment, experiment.harmonised.workspace)
    heads = described(experiment).heads
    assert set(read_answers(experiment, heads[:1])[0].answered) == {name == "voxels"}


def test_anatcl_is_guided_by_a_table_of_measures_where_there_is_one(plan, monkeypatch):
    monkeypatch.delattr("cingulum.workflows.comparison.measure_scans")
    experiment = plan(method={"name": "anatcl"})
    visits = experiment.development.visits.assign(v_a=2.0, v_b=lambda visits: visits["age"])
    job = overridden(experiment.job, {"method": {"measures": "v_*", "anatomy": "global"}}, "test")
    encoders = comparator(experiment, with_heads=False).encoders
    objective = pretraining(replace(experiment, job=job), encoders, None, visits, ())
    ages = visits["age"][visits["split"] == "train"]
    expected = (visits["age"] - ages.min()) / (ages.max() - ages.min())
    np.testing.assert_allclose(objective.measures[:, 0], np.column_stack([0 * expected, expected]))
    assert not objective.local


def test_one_temperature_serves_a_method_that_cannot_tell_who_has_pet(plan, monkeypatch):
    monkeypatch.setattr("cingulum.inference.heads.fit_temperature", lambda *_: 3.0)
    experiment = plan(method={"name": "covariates"}, seed=1)
    train_here(experiment, experiment.harmonised.workspace)
    head = described(experiment).heads[0]
    assert head.temperature_mri == head.temperature_pet == 3


def test_a_comparison_follows_the_budget_and_nothing_else_of_ours(plan):
    def key(**change):
        return plan(method={"name": "smoco"}, **change).results["finetune"].key

    ours = {
        "network": {"width": 16},
        "pretrain": {"temperature": 0.5},
        "finetune": {"learning_rate": 1},
    }
    assert key() == key(**ours) != key(finetune={"steps": 7})
    assert plan().results == plan(method={"narrow": False}).results


def test_a_comparison_is_reported_but_neither_deployed_nor_continued(plan, tiny_run):
    workspace = plan().harmonised.workspace
    run = run_here(tiny_run.job, ["method={name: isbi23, narrow: true}"], workspace=workspace)
    assert set(pd.read_csv(run.predictions)) >= {"diagnosis", "conversion_36m"}
    with open(run.report) as report:  # noqa: PTH123
        assert "(narrow reimplementation) does not predict amyloid" in report.read()
    with pytest.raises(InputError, match="only serves for comparison"):
        Ensemble.open(run.model)
    with pytest.raises(InputError, match="is a network of ISBI"):
        check(
            load_job(tiny_run.job, ["synthetic={}", f"start_from={run.model}"]), workspace=workspace
        )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("method=isbi23 resources.workers=2", "trains on one device"),
        ("method=diamond modalities=[mri]", "needs PET"),
        ("method=anatcl pretrain.steps=0", "Raise `pretrain.steps`"),
        ("method=smoco until=pretrain", "always tested"),
        ("method=voxels start_from=x", "from scratch"),
        ("method=diamnod", "Did you mean diamond"),
        ("method.columns=[mmse]", "does nothing for cingulum"),
        ("method.name=voxels method.learning_rate=1", "does nothing for voxels"),
        ("method.name=clinical method.columns=[]", "is empty"),
        ("method.name=anatcl method.measures=[thickness]", r"with one \*"),
    ],
)
def test_settings_that_a_method_cannot_follow_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        load_job("demo", ["resources.workers=1", *overrides.split()])


def test_every_shipped_method_fits_a_job_on_many_workers(tmp_path):
    for name in METHODS:
        (tmp_path / "job.yaml").write_text(f"include: [demo, methods/{name}]")
        job = load_job(tmp_path / "job.yaml")
        assert (job.method.name, job.most_workers) == (name, 1)


def supervision_of(method, visits=VISITS, **tasks):
    tasks = tasks or {
        "diagnosis": {},
        "amyloid": {},
        "conversion": {"kind": "survival", "head": "discrete"},
    }
    return supervise(Job(cohorts=["a"], method=method, tasks=tasks), visits)


def test_no_head_reads_a_column_that_defines_its_label():
    found = supervision_of({"name": "radiology23"})
    assert [c.column for c in found.covariates] == ["age", "sex", "apoe4", "MMSE", "diagnosis"]
    assert found.withheld == {"diagnosis": ["MMSE", "diagnosis"]}
    assert "does without hippocampus, adas13" in " ".join(found.notes)
    assert found.targets[2].kind == "cox"
    renamed = VISITS.assign(group=VISITS["diagnosis"], APOE=VISITS["sex"])
    assert supervision_of({"name": "radiology23"}, renamed, group={}, APOE={}).withheld == {
        "group": ["MMSE", "diagnosis"],
        "APOE": ["apoe4", "MMSE", "diagnosis"],
    }
    named = supervision_of({"name": "clinical", "columns": ["SUVR", "amyloid", "age"]})
    assert named.withheld == {"amyloid": ["suvr", "amyloid"]}
    with pytest.raises(InputError, match="an outcome"):
        supervision_of({"name": "clinical", "columns": ["months_to_event"]})
    with pytest.raises(InputError, match=r"Name the cohorts' own"):
        supervision_of({"name": "clinical"}, VISITS.drop(columns="apoe4"))


def test_missing_columns_are_filled_from_training_people_alone():
    training = VISITS["split"] == "train"
    visits = VISITS.assign(apoe4=np.where(training, np.arange(64) % 2, np.nan))
    visits.loc[~training, "cohort"] = "other"
    visits.loc[63, ["cohort", "apoe4"]] = "a", 100
    found = supervision_of({"name": "clinical"}, visits)
    assert found.covariates[-1].mean == 0.5 and "No one in other has it" in found.notes[-1]


def test_a_task_that_a_method_cannot_learn_is_left_out_with_the_reason():
    no_ill_pet = VISITS.assign(pet_volume=VISITS["pet_volume"].mask(VISITS["diagnosis"] == "AD"))
    found = supervision_of({"name": "diamond"}, no_ill_pet)
    assert [target.name for target in found.targets] == ["conversion"]
    assert "lack one of its classes" in found.left_out["diagnosis"]
    assert "may not see" in found.left_out["amyloid"] and "amyloid" in found.predicted
    with pytest.raises(InputError, match="Choose another method"):
        supervision_of({"name": "smoco"}, amyloid={})


def test_regional_measures_are_paired_by_region_and_hold_no_label():
    found = measure_columns(["thick_*", "area_*"], VISITS, ())
    assert found == [["Thick_a", "Thick_b"], ["area_a", "area_b"]]
    for visits, pattern, message in (
        (VISITS, "volume_*", "Fewer than two columns"),
        (VISITS.assign(area_c=1.0), "area_*", "only one has the region 'c'"),
        (VISITS.assign(area_b="x"), "area_*", "holds text"),
        (VISITS.assign(area_b=np.nan), "area_*", "Fewer than two training people"),
    ):
        with pytest.raises(InputError, match=message):
            supervision_of({"name": "anatcl", "measures": ["thick_*", pattern]}, visits)
    with pytest.raises(InputError, match="gives a label away"):
        supervision_of({"name": "anatcl", "measures": ["area_*"]}, area_a={"kind": "regression"})
