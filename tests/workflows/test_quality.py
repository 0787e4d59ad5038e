"""Overruling verdicts, through the commands."""

import io
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from cingulum.cli.main import app
from cingulum.records.errors import InputError, Refusal
from cingulum.workflows.cohorts import add_cohort
from cingulum.workflows.verdicts import reason
from cingulum.workflows.withdrawal import withdraw_participant
from support.study import Study


@pytest.fixture
def study(tmp_path, monkeypatch):
    study = Study(tmp_path, monkeypatch)
    for stem in ("a", "a_pib", "poor", "b_mask", "unreadable"):
        study.write(stem, stem)
    study.raw.write(
        "visits.csv",
        b"subject,mri,mask,pet,tracer\n"
        b"ann,a.nii,,a_pib.nii,pib\nbob,poor.nii,b_mask.nii,,\ncyd,unreadable.nii,,,\n",
    )
    cohort = register(study, "open")
    study.cohort, study.rows = cohort.ref, cohort.visits.to_dict("records")
    monkeypatch.setenv("CINGULUM_WORKSPACE", study.workspace.uri)
    monkeypatch.setenv("CINGULUM_USER", "dana")
    study.run()
    return study


def register(study, licence):
    table = study.raw.path("visits.csv")
    return add_cohort("trial", table, licence=licence, workspace=study.workspace)


def qc(*words):
    return CliRunner().invoke(app, ["qc", *words], catch_exceptions=False).stdout


def listed(*options):
    table = pd.read_csv(io.StringIO(qc("list", "TRIAL", *options)))
    return table.set_index(table["subject"] + " " + table["modality"])


def test_the_list_is_worst_first(study):
    scans = listed()
    assert list(scans.index[:2]) == list(listed("--set-aside").index) == ["cyd mri", "bob mri"]
    assert list(scans["status"]) == ["failed", "failed", "passed", "passed"]
    assert scans.at["bob mri", "template_fit"] == 0.2
    assert Path(scans.at["bob mri", "picture"]).is_file()


def test_an_accepted_scan_is_used_without_being_redone(study):
    before = study.run()
    qc("accept", listed().at["bob mri", "scan"].upper(), "--why", "<b>large</b> ventricles")
    assert listed().at["bob mri", "ruling"].startswith("Accepted by dana on 20")
    after = study.run()
    assert list(after.visits["mri_volume"].notna()) == [True, True, False]
    assert study.mapped == 0
    assert after.result != before.result
    assert "&lt;b&gt;large&lt;/b&gt; ventricles" in Path(after.page).read_text()
    assert study.run(voxel_mm=2).summary["accepted_by_users"] == 1


@pytest.mark.parametrize(("stem", "text"), [("poor", "poor too"), ("b_mask", "another")])
def test_an_acceptance_lapses_with_the_content(study, stem, text):
    qc("accept", listed().at["bob mri", "scan"], "--why", "fine")
    study.write(stem, text)
    assert pd.isna(study.run().visits["mri_volume"][1])


def test_an_acceptance_does_not_cover_a_new_kind_of_problem(study, monkeypatch):
    qc("accept", listed().at["bob mri", "scan"], "--why", "fine")

    def stricter(**arguments):
        prepared = study.prepare_visit(**arguments)
        for scan in prepared.scans.values():
            scan.problems.append("The scan is truncated: coverage is 0.5.")
        return prepared

    monkeypatch.setattr("cingulum.imaging.visit.prepare_visit", stricter)
    assert pd.isna(study.run(voxel_mm=2).visits["mri_volume"][1])
    assert "changed since it was accepted by dana" in listed().at["bob mri", "ruling"]


def test_a_pet_stops_resting_on_a_rejected_mri(study):
    before, scan = study.run(), listed().at["ann mri", "scan"]
    qc("reject", scan, "--why", "=wrong person")
    after = study.run()
    assert pd.isna(after.visits["mri_volume"][0])
    assert study.prepared == ["a_pib"]
    assert after.visits["pet_digest"][0] != before.visits["pet_digest"][0]
    assert listed().at["ann pet", "through_mri"] == 0
    qc("accept", scan, "--why", "right person after all")
    pd.testing.assert_frame_equal(study.run().visits, before.visits)
    assert study.mapped == 0


def test_a_rejection_follows_the_image_alone(study):
    qc("reject", listed().at["ann pet", "scan"], "--why", "motion")
    study.write("a", "another MRI")
    study.raw.write("a_pib.json", b"{}")
    assert study.run(voxel_mm=2).summary["by_reason"]["Rejected by a user"] == 1
    study.write("a_pib", "reconstructed again")
    assert pd.notna(study.run().visits["pet_volume"][0])


def test_reviewed_failures_do_not_stop_the_job(study):
    with pytest.raises(InputError, match="2 of 3 MRI"):
        study.run(share=0)
    qc("reject", *listed("--set-aside")["scan"], "--why", "confirmed")
    assert study.run(share=0).summary["set_aside"] == 2


def test_a_command_with_a_mistake_decides_nothing(study):
    bob, cyd = listed().loc[["bob mri", "cyd mri"], "scan"]
    for words, message in [
        ((bob, "mri-0", "--why", "x"), "No current scan has the id mri-0"),
        ((bob, cyd, "--why", "x"), f"nothing to accept in {cyd}"),
        ((bob, "--why", " "), "Say why"),
        (("", "--why", "x"), "by its id"),
    ]:
        with pytest.raises(InputError, match=message):
            qc("accept", *words)
    assert listed().at["bob mri", "status"] == "failed"


def test_the_commands_pass_the_licence_gate(study):
    scan = listed().at["bob mri", "scan"]
    register(study, "adni")
    for words in (("list", "trial"), ("accept", scan, "--why", "x")):
        with pytest.raises(Refusal):
            qc(*words)


@pytest.mark.parametrize(
    ("problem", "kind"),
    [
        ("The scan is not T1-weighted: contrast is 0.01.", "The scan is not T1-weighted"),
        ("The file is unreadable (sub-7.nii: bad). Copy it.", "The file is unreadable"),
        ("The file holds 12 volumes. Give a single 3D image.", "The file holds N volumes"),
        ("The head moved 2.5 mm.", "The head moved N mm"),
    ],
)
def test_a_reason_holds_no_detail_of_one_scan(problem, kind):
    assert reason(problem) == kind


def test_a_list_of_nothing_is_a_header(study):
    study.write("poor", "mended")
    study.write("unreadable", "mended too")
    study.run()
    assert listed("--set-aside").empty


def test_a_purge_leaves_no_trace_of_a_person(study):
    qc("accept", listed().at["bob mri", "scan"], "--why", "bob looks fine")
    study.run(participant_level=False)
    withdraw_participant("trial", "bob", workspace=study.workspace)
    assert "bob mri" not in listed().index
    withdraw_participant("trial", "bob", purge=True, workspace=study.workspace)
    results = study.workspace / "results"
    for name in results.files():
        parquet = name.endswith(".parquet")
        text = results.read_table(name).to_csv() if parquet else results.read(name).decode()
        assert "bob" not in text, name
    done = study.run(study.visits.query("subject != 'bob'"))
    assert (study.mapped, done.summary["scans"]) == (0, 3)
