"""Licences and leakage on the results of real jobs, through the command line."""

import shutil
from pathlib import Path

import nibabel
import pandas as pd
import pytest

from cingulum.records.errors import Refusal
from cingulum.store.volumes import person_folder
from support.local import run_here
from support.registry import Desk


@pytest.fixture
def desk(tiny_run, tmp_path, monkeypatch):
    shutil.copytree(tiny_run.workspace, tmp_path / "workspace")
    return Desk(tmp_path, monkeypatch)


def test_a_purge_leaves_nothing_of_a_test_person_and_the_job_goes_on(tiny_run, desk):
    gone = pd.read_csv(tiny_run.run.predictions).iloc[0]
    root = Path(desk.workspace.uri)
    assert (root / person_folder(gone["person"])).is_dir()
    listed = desk.run("cohort", "withdraw", "synthetic", gone["subject"], "--purge").stdout
    assert Path(tiny_run.run.report).parent.name in listed
    assert not (root / person_folder(gone["person"])).exists()
    tables = [*map(pd.read_parquet, root.glob("results/**/*.parquet"))]
    tables += map(pd.read_csv, root.glob("results/**/*.csv"))
    assert len(tables) > 3
    assert not any(gone["person"] in set(table.get("person", ())) for table in tables)

    again = run_here(tiny_run.job, workspace=root)
    assert gone["subject"] not in set(pd.read_csv(again.predictions)["subject"])
    assert not (root / person_folder(gone["person"])).exists()


def test_the_audit_leads_from_a_model_to_its_cohort_and_back(tiny_run, desk):
    key = Path(tiny_run.run.model).parent.name
    assert "synthetic" in desk.run("audit", "model", tiny_run.run.model).stdout
    assert key in desk.run("audit", "cohort", "synthetic").stdout


def test_one_image_saved_again_under_another_id_is_refused(tiny_run, desk):
    table = pd.read_csv(tiny_run.table).dropna(subset="mri").drop_duplicates("subject")[:8]
    table = table[["subject", "age", "mri", "mask"]]
    for column in ("mri", "mask"):
        table[column] = [str(tiny_run.table.parent / name) for name in table[column]]
        nibabel.save(nibabel.load(table[column].iloc[0]), desk.folder / f"{column}.nii")
        table.loc[table.index[-1], column] = str(desk.folder / f"{column}.nii")
    desk.run(
        "cohort",
        "add",
        "own",
        desk.write("own.csv", table.to_csv(index=False)),
        "--licence",
        "open",
    )
    job = desk.write(
        "job.yaml", "cohorts: [own]\npreprocess: {voxel_mm: 8}\ntasks: {age: {kind: regression}}"
    )
    with pytest.raises(Refusal):  # which preprocesses, so that the command needs no Ray
        run_here(job, workspace=desk.workspace)
    assert "the same image appears under different ids" in desk.fails("run", job)
