import shutil

import pytest

from cingulum.cohorts.export import export_table
from cingulum.cohorts.read import read_cohort
from cingulum.records.errors import InputError
from support import downloads
from support.downloads import write


def read(root, format="bids", mapping=None):
    mapping = mapping and str(write(root, "mapping.yaml", mapping))
    return read_cohort("c", str(root), format, mapping)


def t1(root, subject, session, extra=""):
    return write(root, f"{subject}/ses-{session}/anat/{subject}_ses-{session}{extra}_T1w.nii.gz")


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    return read(downloads.bids(tmp_path_factory.mktemp("bids"))).visits


def test_shifted_dates_order_the_sessions_and_labels_do_not(visits):
    assert visits[["subject", "days", "age", "sex", "diagnosis"]].to_numpy().tolist() == [
        ["sub-01", 0, 70, "F", "MCI"],
        ["sub-01", 0, 70, "F", "MCI"],
        ["sub-01", 731, 72, "F", "AD"],
        ["sub-02", 0, 89, "M", "CN"],
    ]


def test_sidecars_are_inherited_and_the_name_overrules_them(visits):
    assert visits["scanner"].tolist() == ["GE MR750 3T", "GE MR750 3T", "GE 3T", "GE 3T"]
    assert visits["tracer"].dropna().tolist() == ["florbetaben", "flortaucipir"]


def test_further_columns_are_kept(visits):
    assert visits.loc[0, ["mmse", "years_of_education"]].tolist() == [27, 12]


def test_undated_sessions_get_no_time_unless_a_mapping_gives_it(tmp_path):
    t1(tmp_path, "sub-1", "early")
    t1(tmp_path, "sub-1", "before")
    assert read(tmp_path).visits["days"].isna().tolist() == [True, True]
    timed = read(tmp_path, mapping="sessions: {before: 0, early: 400}").visits
    assert timed["days"].tolist() == [0, 400]


def test_scans_tables_give_dates_and_a_participants_diagnosis_is_the_first_sessions(tmp_path):
    write(tmp_path, "participants.tsv", "participant_id,diagnosis\nsub-1,MCI\n")
    for session, date in (("x", "2021-01-01"), ("y", "2020-01-01")):
        row = f"anat/{t1(tmp_path, 'sub-1', session).name},{date}T10:00:00"
        write(
            tmp_path,
            f"sub-1/ses-{session}/sub-1_ses-{session}_scans.tsv",
            f"filename,acq_time\n{row}",
        )
    visits = read(tmp_path).visits
    assert visits["days"].tolist() == [0, 366]
    assert visits["diagnosis"].fillna("").tolist() == ["MCI", ""]


def test_runs_are_rescans_and_other_reconstructions_are_not(tmp_path):
    for extra in ("_run-1", "_run-2", "_acq-ND_run-1", "_ce-gad"):
        t1(tmp_path, "sub-1", "a", extra)
    reading = read(tmp_path)
    assert reading.visits["days"].tolist() == [0, 0]
    assert reading.left_out["item"].str.contains("acq-ND|ce-gad").tolist() == [True, True]


def test_a_link_without_its_content_is_reported(tmp_path):
    link = t1(tmp_path, "sub-1", "a")
    link.unlink()
    link.symlink_to(tmp_path / ".git/annex/absent")
    assert read(tmp_path).left_out["item"].tolist() == [str(link)]


def test_an_error_names_the_sessions_file(tmp_path):
    t1(tmp_path, "sub-1", "a")
    write(tmp_path, "sub-1/sub-1_sessions.tsv", "session_id,diagnosis\nses-a,ill\n")
    with pytest.raises(InputError, match=r"line 2 of sub-1/sub-1_sessions\.tsv.*'ill'"):
        read(tmp_path)


def test_clinicas_oasis_scores_are_not_trusted(tmp_path):
    header = "session_id,source_session_id,cdr,diagnosis\n"
    rows = "ses-M000,d0010,1,AD\nses-M012,d0400,1,AD\n"
    write(tmp_path, "sub-OAS39001/sub-OAS39001_sessions.tsv", header + rows)
    for session in ("M000", "M012"):
        t1(tmp_path, "sub-OAS39001", session)
    reading = read(tmp_path)
    assert reading.visits["days"].tolist() == [0, 390]
    assert reading.visits["diagnosis"].isna().all()
    assert "cdr" not in reading.visits
    assert reading.left_out["subject"].tolist() == ["sub-OAS39001"]


@pytest.mark.parametrize("folder", ["CAPS", "."])
def test_caps_takes_labels_from_bids_and_one_suvr_region(tmp_path, folder):
    scans = export_table(read(downloads.clinica(tmp_path) / folder, "caps").visits)
    assert scans[["days", "diagnosis", "space", "scanner"]].to_numpy().tolist() == [
        [0, "MCI", "mni", "PHILIPS"],
        [3287, "AD", "mni", "PHILIPS"],
    ]
    assert not scans["mri"].str.contains("Crop").any()
    assert scans["pet"].str.contains("suvr-cerebellumPons2").all()


def test_the_dallas_lifespan_study(real_data, tmp_path):
    root = tmp_path / "dlbs"
    shutil.copytree(real_data / "bids/dlbs", root, copy_function=shutil.copyfile)
    for folder in (root, *root.rglob("*/")):
        folder.chmod(0o755)
    for name in (real_data / "bids/dlbs_image_paths.txt").read_text().split():
        write(root, name)
    reading = read(root, mapping="columns:\n  age: AgeMRI_W{n}\n  mmse: MMSE_W{n}\n")
    visits = reading.visits
    assert (visits["subject"].nunique(), visits["mri"].nunique()) == (464, 967)
    assert visits["tracer"].value_counts().to_dict() == {"florbetapir": 551, "flortaucipir": 184}
    pairs = visits[["mri", "pet"]].dropna()
    assert (pairs["mri"].str.split("/anat/").str[0] == pairs["pet"].str.split("/pet/").str[0]).all()
    person = visits[visits["subject"] == "sub-1003"].drop_duplicates("mri")
    assert person[["age", "mmse"]].to_numpy().tolist() == [[54, 28], [58, 30], [63, 28]]
    assert reading.left_out.empty


def test_pet_of_another_target_is_left_out(real_data, tmp_path):
    source = real_data / "bids/pet002"
    write(tmp_path, "participants.tsv", (source / "participants.tsv").read_text())
    for sidecar in source.glob("sub-*/*/*/*.json"):
        write(tmp_path, str(sidecar.relative_to(source)), sidecar.read_text())
        write(tmp_path, str(sidecar.relative_to(source).with_suffix(".nii.gz")))
    reading = read(tmp_path)
    assert reading.visits["sex"].tolist() == ["F"] * 4
    assert reading.left_out["reason"].str.contains("tracer").tolist() == [True] * 4
