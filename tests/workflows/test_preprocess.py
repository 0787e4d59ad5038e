import os
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.visit import prepare_visit
from cingulum.records.errors import Crash, InputError, StorageError
from cingulum.store.volumes import decode_volume, person_folder
from cingulum.store.workspace import Workspace
from cingulum.workflows import scan_making
from support.study import Study


@pytest.fixture
def study(tmp_path, monkeypatch):
    study = Study(tmp_path, monkeypatch)
    study.add("ann", mri="a", mask="a_mask", pet="a_pib", diagnosis="CN")
    study.add("ann", mri="a", mask="a_mask", pet="a_fdg", tracer="fdg", diagnosis="CN")
    study.add("bob", diagnosis="AD")
    study.add("bob", mri="b", diagnosis="AD")
    study.add("cyd", pet="c_pib")
    return study


def changed(before, after):
    """List the cells whose volume is another."""
    return [
        f"{modality}{row}"
        for modality in ("mri", "pet")
        for row in np.flatnonzero(
            before.visits[f"{modality}_volume"].fillna("")
            != after.visits[f"{modality}_volume"].fillna("")
        )
    ]


def test_each_row_gets_its_volumes_and_a_shared_mri_is_stored_once(study):
    visits = study.visits.set_axis([9, 9, 4, 2, 7])
    done = study.run(visits)
    pd.testing.assert_frame_equal(done.visits[visits.columns], visits)
    assert list(done.visits["mri_volume"].notna()) == [True, True, False, True, False]
    assert list(done.visits["pet_digest"].notna()) == [True, True, False, False, True]
    assert done.visits["mri_volume"].iloc[3].startswith(person_folder("x:bob"))
    assert sum(name.endswith(".cgv") for name in study.workspace.files("volumes")) == 5
    assert study.prepared == ["a+a_pib", "a+a_fdg", "b", "c_pib"]
    assert done.result.summary()["scans"] == 5
    assert done.result.lineage().cohorts == (study.cohort,)


@pytest.mark.parametrize("storage", ["local", "s3"])
def test_a_second_run_opens_no_source_and_no_record(request, tmp_path, monkeypatch, storage):
    study = Study(request.getfixturevalue("s3_uri") if storage == "s3" else tmp_path, monkeypatch)
    study.add("ann", mri="a", pet="a_pib")
    study.add("bob", mri="unreadable")
    first = study.run()
    read, opened = Workspace.read, []
    monkeypatch.setattr(Workspace, "read", lambda w, n: opened.append(w.path(n)) or read(w, n))
    monkeypatch.setattr("cingulum.store.fingerprints._digest", None)
    second = study.run()
    assert study.mapped == 0
    assert not [name for name in opened if "/volumes/" in name]
    assert (second.result, second.summary) == (first.result, first.summary)
    pd.testing.assert_frame_equal(second.visits, first.visits)


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("b.nii", "B", ["mri3"]),
        ("a_pib.nii", "A_PIB", ["pet0"]),
        ("a_fdg.json", "{}", ["pet1"]),
        ("a_mask.nii", "A_MASK", ["mri0", "mri1", "pet0", "pet1"]),
        ("a.nii", "A", ["mri0", "mri1", "pet0", "pet1"]),
    ],
)
def test_an_edit_redoes_exactly_what_rests_on_it(study, file, text, expected):
    before = study.run()
    study.raw.write(file, text.encode())
    after = study.run()
    assert changed(before, after) == expected
    assert len(study.prepared) == len({cell[3:] for cell in expected})
    assert after.result != before.result


def test_a_touched_or_moved_file_is_not_redone(study):
    before = study.run()
    os.utime(study.rows[0]["mri"])
    study.rows[3]["mri"] = str(Path(study.rows[3]["mri"]).rename(study.raw.path("moved.nii")))
    assert study.run().result == before.result
    assert study.mapped == 0


def test_settings_and_the_reference_mask_redo_what_they_bear_on(study):
    pets = ["pet0", "pet1", "pet4"]
    plain = study.run()
    assert changed(plain, study.run(voxel_mm=2)) == ["mri0", "mri1", "mri3", *pets]
    assert changed(plain, study.run(reference_region="pons")) == pets
    own = study.run(reference_mask=study.write("region", "one"))
    assert changed(plain, own) == pets
    assert changed(own, study.run(reference_mask=study.write("copy", "one"))) == []
    assert changed(own, study.run(reference_mask=study.write("region", "two"))) == pets
    with pytest.raises(InputError, match="reference_mask"):
        study.run(reference_mask=study.raw.path("absent.nii"))


@pytest.mark.parametrize("column", ["tracer", "space"])
def test_a_corrected_table_entry_redoes_the_scan(study, column):
    before = study.run()
    study.rows[4][column] = {"tracer": "fdg", "space": "mni"}[column]
    assert changed(before, study.run()) == ["pet4"]


@pytest.mark.parametrize("writes", range(1, 22, 2))
def test_a_kill_at_any_write_loses_no_finished_scan(study, monkeypatch, writes):
    write, left = Workspace.write, iter(range(writes, -1, -1))

    def dying(workspace, name, data):
        # A lease that is not given back would make the second run wait for it to run out.
        if not name.startswith("lease/") and not next(left, 0):
            raise KeyboardInterrupt
        write(workspace, name, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Workspace, "write", dying)
        study.run()
    records = Path(study.workspace.path("volumes")).rglob("*.json")
    finished = {path: path.stat().st_ino for path in records}
    done = study.run()
    assert {path: path.stat().st_ino for path in finished} == finished
    assert len(study.prepared) == min(4, 5 - len(finished))
    assert done.summary["set_aside"] == 0
    for name in pd.concat([done.visits["mri_volume"], done.visits["pet_volume"]]).dropna():
        assert decode_volume(study.workspace.read(name)).shape == (3, 3, 3)


def test_a_deleted_volume_is_made_again(study):
    name = study.run().visits["mri_volume"][3]
    study.workspace.delete(name)
    study.run()
    assert study.prepared == ["b"]
    assert study.workspace.exists(name)


def test_a_damaged_volume_is_made_again_once_deleted_even_if_its_record_is_damaged(study):
    name = study.run().visits["mri_volume"][3]
    whole = study.workspace.read(name)
    for file in (name, name.replace(".cgv", ".json")):
        study.workspace.write(file, study.workspace.read(file)[:-3])
    with pytest.raises(StorageError, match="Delete that file"):
        decode_volume(study.workspace.read(name))
    study.workspace.delete(name)
    study.workspace.delete("results/scan-index")
    study.run()
    assert study.prepared == ["b"]
    assert study.workspace.read(name) == whole


def test_a_crash_names_the_scan_and_is_no_verdict(study, monkeypatch):
    def crashing(**arguments):
        if arguments["pet"] is None:
            raise MemoryError
        return study.prepare_visit(**arguments)

    with monkeypatch.context() as patch, pytest.raises(MemoryError) as error:
        patch.setattr("cingulum.imaging.visit.prepare_visit", crashing)
        study.run()
    assert study.rows[3]["mri"] in error.value.__notes__[0]
    assert study.run().summary["set_aside"] == 0


def test_a_storage_failure_stops_the_job_but_is_no_verdict(study, monkeypatch):
    write = Workspace.write

    def failing(workspace, name, data):
        if name.startswith(person_folder("x:bob")):
            raise StorageError("Cannot access the bucket.")
        write(workspace, name, data)

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="the bucket"):
        patch.setattr(Workspace, "write", failing)
        study.run()
    assert study.run().summary["set_aside"] == 0
    assert study.prepared == ["b"]


def test_a_missing_file_is_set_aside_for_that_run_only(study):
    study.raw.delete("a_mask.nii")
    done = study.run()
    assert done.summary["by_reason"] == {"Missing file": 1}
    assert done.summary["pet_without_its_mri"] == 2
    study.write("a_mask", "back")
    done = study.run()
    assert (done.summary["set_aside"], done.summary["pet_without_its_mri"]) == (0, 0)


def test_bad_scans_are_counted_and_a_pet_outlives_its_mri(study):
    study.write("a", "poor")
    study.write("b", "unreadable")
    done = study.run()
    assert done.visits[["mri_volume", "mri_digest"]].isna().all(axis=None)
    assert done.visits["pet_volume"].notna().sum() == 3
    assert study.mapped == 1
    assert done.summary["pet_without_its_mri"] == 2
    assert done.summary["by_reason"] == {
        "The file is unreadable": 1,
        "The scan is misregistered": 1,
    }
    assert done.summary["by_diagnosis"] == {
        "AD": {"scans": 1, "set_aside": 1},
        "CN": {"scans": 3, "set_aside": 1},
        "unknown": {"scans": 1, "set_aside": 0},
    }
    assert "no header in b.nii" in Path(done.page).read_text()


def test_too_many_failures_of_one_modality_stop_the_job(study):
    study.write("b", "poor")
    with pytest.raises(InputError, match=r"1 of 2 MRI scans \(50%\) of cohort trial") as error:
        study.run(share=0.49)
    [page] = [word.rstrip(",") for word in str(error.value).split() if ".html" in word]
    assert "The job stopped here" in Path(page).read_text()
    assert not Path(page).with_name("result.json").exists()
    assert study.run(share=0.5).page == page
    assert "The job stopped here" not in Path(page).read_text()
    assert study.mapped == 0


def test_a_cohort_without_images_is_refused(study):
    with pytest.raises(InputError, match="No visit has an MRI or a PET"):
        study.run(study.visits.iloc[[2]])


def test_real_scans_are_stored_as_imaging_gives_them(real_data, tmp_path, monkeypatch):
    study = Study(tmp_path, monkeypatch)
    monkeypatch.undo()
    scan = min((real_data / "ixi_4mm").glob("*_T1.nii.gz"))
    mask = str(scan).replace("_T1", "_mask")
    image = nib.load(scan)
    nib.save(nib.Nifti2Image(image.get_fdata(dtype=np.float32), image.affine), tmp_path / "b.nii")
    (tmp_path / "cut.nii.gz").write_bytes(scan.read_bytes()[:9000])
    for subject, path in enumerate([scan, tmp_path / "b.nii", tmp_path / "cut.nii.gz"]):
        study.add(str(subject))
        study.rows[-1] |= {"mri": str(path), "mask": mask}
    done = study.run(voxel_mm=6)
    settings = PreprocessSettings(voxel_mm=6)
    expected = prepare_visit(mri=str(scan), mask=mask, settings=settings).scans["mri"].volume
    stored = decode_volume(study.workspace.read(done.visits["mri_volume"][0]))
    np.testing.assert_array_equal(stored, expected.astype(np.float16))
    assert done.visits["mri_digest"][0] == done.visits["mri_digest"][1]
    assert done.summary["by_reason"] == {"The file is unreadable": 1}


def test_a_crash_names_the_first_unfinished_scan(study, monkeypatch):
    work = scan_making._work

    def crashing(workspace, settings, scans):
        if scans[0].files.keys() == {"mri"}:
            raise Crash("A worker died.")
        return work(workspace, settings, scans)

    monkeypatch.setattr(scan_making, "_work", crashing)
    with pytest.raises(Crash, match=r"A worker died\. The first unfinished scan is .*/b\.nii\."):
        study.run()
