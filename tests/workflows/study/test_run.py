"""A tiny study from its job file to its report and its ensemble."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import cingulum
from cingulum.inference.ensemble import Ensemble
from cingulum.records.errors import Refusal, TrainingError
from cingulum.registry.leakage import fitted_people
from cingulum.workflows.people import People
from cingulum.workflows.preprocess import Preprocessed
from cingulum.workflows.reporting import Written
from cingulum.workflows.study import run as study_run
from cingulum.workflows.study.people import with_volumes
from support.local import run_here

FOLDS_ALONE = ["study.transfer=[]", "study.plain={}"]


@pytest.fixture
def handed(monkeypatch):
    """What each study hands to its report. Only a report of failures is written, to save time."""
    calls, write = [], study_run.write_study_report

    def spy(job, tested, searches, failed):
        calls.append(({run.title: run.experiment for run in tested}, searches, failed))
        return write(job, tested, searches, failed) if failed else Written("", None, True, {})

    monkeypatch.setattr(study_run, "write_study_report", spy)
    return calls


def never(stage, state):
    raise AssertionError("Nothing was left to train.")


def people(scans, split):
    return set(scans.visits["person"][scans.visits["split"] == split])


def test_rows_share_their_people_folds_test_everyone_once_and_nothing_trains_twice(
    tiny_study, handed
):
    again = run_here(tiny_study.job, workspace=tiny_study.workspace, observe=never)
    assert again.model == tiny_study.run.model
    [(runs, _, failed)] = handed
    assert (len(runs), failed) == (12, [])

    folds = [runs[f"Cingulum, fold {fold}"] for fold in range(3)]
    tested = [person for fold in folds for person in people(fold.testing, "test")]
    assert (len(tested), len(set(tested))) == (24, 24)
    for title, run in runs.items():
        main = runs[f"Cingulum, {title.split(', ')[1]}"]
        assert run.testing.visits["visit"].equals(main.testing.visits["visit"])
        for split in ("train", "validation"):
            assert people(run.development, split) == people(main.development, split)
        fitted = set().union(*fitted_people(run.results["evaluate"].lineage()).values())
        assert fitted
        assert not fitted & set(run.testing.visits["person"])
    assert people(runs["Cingulum, trained on other"].testing, "external") == set(tested)
    other = people(runs["Cingulum, trained on synthetic"].testing, "external")
    assert (len(other), people(folds[2].testing, "external")) == (14, other)

    frozen, mri = runs["Frozen, fold 0"].results, runs["MRI only, fold 0"]
    assert frozen["pretrain"] == folds[0].results["pretrain"]
    assert frozen["finetune"] != folds[0].results["finetune"]
    assert mri.architecture.modalities == ("mri",)


def test_a_fold_is_the_job_that_names_that_fold(tiny_study):
    alone = ["study=null", "split.fold=1"]
    run = run_here(tiny_study.job, alone, workspace=tiny_study.workspace, observe=never)
    assert Ensemble.open(run.model).keys[0] == Ensemble.open(tiny_study.run.model).keys[1]
    assert len(Ensemble.open(tiny_study.run.model).keys) == 3


def test_a_test_visit_with_pet_alone_is_left_out_and_a_training_one_is_kept():
    visits = pd.DataFrame(
        [
            ("a", "train", "mri", None),
            ("b", "train", None, "pet"),
            ("c", "test", None, "pet"),
            ("c", "test", "mri", "pet"),
            ("d", "external", None, "pet"),
        ],
        columns=["person", "split", "mri_volume", "pet_volume"],
    ).assign(cohort="x", visit=list("12345"), mri_digest=None, pet_digest=None)
    own = People(visits[["person", "cohort", "visit", "split"]], (), None, {}, [])
    other_fold = Preprocessed(visits[::-1].assign(split="train"), None, {}, None)
    people, prepared = with_volumes(own, other_fold)
    assert prepared.visits["visit"].tolist() == ["1", "2", "4"]
    assert prepared.visits["split"].tolist() == ["train", "train", "test"]
    assert "PET alone" in people.notes[0]


def test_the_ensemble_stays_behind_the_gate(tiny_study, tmp_path):
    workspace = shutil.copytree(tiny_study.workspace, tmp_path / "workspace")
    model = workspace / Path(tiny_study.run.model).relative_to(tiny_study.workspace)
    cingulum.export_model(model, tmp_path / "before")
    subject = pd.read_parquet(tiny_study.run.predictions).query("cohort == 'synthetic'")
    cingulum.withdraw_participant("synthetic", subject["subject"].iloc[0], workspace=workspace)
    with pytest.raises(Refusal, match="withdrew"):
        cingulum.export_model(model, tmp_path / "after")


def test_a_failed_run_is_reported_and_is_all_that_the_next_try_trains(tiny_study, handed):
    rows = "study.ablations={Longer: {finetune: {steps: 9}}, Shorter: {finetune: {steps: 3}}}"
    changes, trained = [*FOLDS_ALONE, "study.ablations={}", rows], set()

    def fail(stage, state):
        if state.objective.schedule.steps == 9:
            raise MemoryError("no room")

    with pytest.raises(TrainingError, match="1 of 5 runs failed") as raised:
        run_here(tiny_study.job, changes, workspace=tiny_study.workspace, observe=fail)
    runs, _, [failed] = handed[0]
    assert (failed.title, failed.reason) == ("Longer, fold 0", "MemoryError: no room")
    assert runs["Shorter, fold 0"].complete
    page = Path(str(raised.value).splitlines()[0].rpartition(": ")[2]).read_text()
    assert "Longer, fold 0" in page

    def note(stage, state):
        trained.add((stage, state.objective.schedule.steps))

    run_here(tiny_study.job, changes, workspace=tiny_study.workspace, observe=note)
    assert trained == {("finetune", 9)}


def test_each_fold_has_a_search_that_never_met_its_test_people(tiny_study, handed):
    search = "search={trials: 2, space: {finetune.pet_dropout: [0.1, 0.5]}}"
    changes = [*FOLDS_ALONE, "study.ablations.MRI only=off", "split.validation=0.3", search]
    run_here(tiny_study.job, changes, workspace=tiny_study.workspace)
    [(runs, searches, _)] = handed
    assert list(searches) == ["fold 0", "fold 1", "fold 2"]
    for title, run in runs.items():
        assert run.job.searched == searches[title.split(", ")[1]].job.searched
        searched = set(run.results["evaluate"].lineage().people["search"])
        assert searched == set(run.development.visits["person"])
        assert not searched & set(run.testing.visits["person"])


@pytest.mark.ray
def test_runs_of_one_and_of_two_workers_go_side_by_side_on_ray(tiny_study):
    rows = {
        "Two": {"finetune": {"steps": 4}, "resources": {"workers": 2}},
        "One": {"finetune": {"steps": 4, "pet_dropout": 0}},
        "Other": {"finetune": {"steps": 5}},
        "Diverges": {"finetune": {"learning_rate": 1e30, "clip": None}},
    }
    changes = [*FOLDS_ALONE, "study.ablations={}", f"study.ablations={json.dumps(rows)}"]
    command = [sys.executable, "-m", "cingulum", "run", tiny_study.job, *changes]
    command += ["--workspace", tiny_study.workspace, "--json"]
    first = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (first.returncode, first.stdout) == (1, ""), first.stderr
    assert "Traceback" not in first.stderr
    assert "Two, fold 0: Starting 2 training worker(s)" in first.stderr
    assert "Diverges, fold 0: FAILED" in first.stderr
    assert all(f"{row}, fold 0: done" in first.stderr for row in ("Two", "One", "Other"))

    rest = [*command, "study.ablations.Diverges=off"]
    second = subprocess.run(rest, capture_output=True, text=True, timeout=600, check=True)
    assert "Starting Ray" not in second.stderr
    result = json.loads(second.stdout)
    assert (Path(result["report"]).is_file(), result["model"]) == (True, tiny_study.run.model)
