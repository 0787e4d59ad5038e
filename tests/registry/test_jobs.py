"""The gate and the leakage rules, as `cingulum check` and `cingulum run` meet them."""

from typing import get_args

import pytest

from cingulum.records.errors import Refusal
from cingulum.records.lineage import Role
from cingulum.workflows.audit import audit_log
from cingulum.workflows.job_file import load_job
from cingulum.workflows.people import add_synthetic_cohorts, gather_people
from support.registry import ADNI_IDS

MANY = [f"{i:03d}" for i in range(30)]


def job(desk, cohorts, *lines):
    usual = [f"cohorts: [{cohorts}]", "use: {project: memory}", "until: preprocess"]
    return desk.write("job.yaml", "\n".join([*usual, *lines]))


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_job_without_a_grant_is_refused_before_any_work(desk, command):
    desk.add("trial", None, ADNI_IDS)
    assert "licence adni needs a grant" in desk.fails(command, job(desk, "trial"))
    assert (audit_log()[-1].event, audit_log()[-1].details["action"]) == ("refused", command)
    assert desk.workspace.files("volumes") == desk.workspace.files("results") == []


def test_a_job_passes_only_within_its_grant(desk):
    desk.add("trial", "adni")
    grant, file = desk.grant("adni"), job(desk, "trial")
    assert desk.json("check", file)["people"] == {"train": 6, "validation": 2, "test": 2}
    assert "not sleep" in desk.fails("check", file, "use.project=sleep")
    assert "not teaching" in desk.fails("check", file, "use.purpose=teaching")
    assert "compute on cloud" in desk.fails("check", file, "use.compute=cloud")
    for here in ("local", "Local"):
        elsewhere = (f"use.compute={here}", "resources.address=auto")
        assert "compute on cluster" in desk.fails("check", file, *elsewhere)
    desk.run("licence", "revoke", grant)
    assert "was revoked" in desk.fails("check", file)


def test_a_job_goes_on_without_an_optional_cohort_or_a_withdrawn_person(desk):
    desk.add("trial", "adni")
    desk.add("other", "open")
    desk.run("cohort", "withdraw", "other", "007")
    checked = desk.json("check", job(desk, "other, {name: trial, optional: yes}"))
    assert sum(checked["people"].values()) == 9
    assert any("trial was left out" in n and "needs a grant" in n for n in checked["notes"])


def test_miriad_may_be_scored_but_not_trained_on(desk):
    desk.add("other", "open")
    desk.add("retest", None, ["miriad_901", "miriad_902"])
    desk.grant("miriad")
    assert "for testing only" in desk.fails("check", job(desk, "other, retest"))
    checked = desk.json("check", job(desk, "other, {name: retest, role: external}"))
    assert checked["people"]["external"] == 2


@pytest.mark.parametrize("name", ["tadpole", "extract"])
def test_an_external_cohort_that_shares_people_is_refused(desk, name):
    desk.add("adni", "open", ADNI_IDS)
    desk.add(name, "open", ADNI_IDS)
    message = desk.fails("check", job(desk, f"adni, {{name: {name}, role: external}}"))
    assert f"Leakage: people of the external cohort {name}" in message and "3 more" in message


def test_a_checkpoint_brings_its_people_and_licences(desk):
    desk.add("trial", "adni", MANY)
    desk.add("other", "open")
    grant = desk.grant("adni")
    start = f"start_from: {desk.result('trial', stage='pretrain', role='pretraining')[0].key}"
    assert "6 in pretraining" in desk.fails("check", job(desk, "trial", start))
    desk.run("cohort", "withdraw", "trial", "007")
    assert "withdrew" in desk.fails("check", job(desk, "other", start))
    desk.run("licence", "revoke", grant)
    assert "was revoked" in desk.fails("check", job(desk, "other", start))


def test_a_synthetic_cohort_does_not_put_off_the_gate(desk):
    desk.add("trial", "adni")
    file = job(desk, "made, trial", "synthetic: {made: {subjects: 24}}")
    assert "needs a grant" in desk.fails("check", file)
    with pytest.raises(Refusal, match="needs a grant"):
        add_synthetic_cohorts(load_job(file), desk.workspace, mapper=None)


@pytest.mark.parametrize("role", [role for role in get_args(Role) if role != "scoring"])
def test_a_checkpoint_that_met_test_people_in_any_role_is_refused(desk, role):
    desk.add("trial", "open")
    start = f"start_from: {desk.result('trial', role=role)[0].key}"
    assert f"2 in {role}" in desk.fails("check", job(desk, "trial", start))


def test_a_checkpoint_of_unknown_people_is_refused(desk):
    desk.add("trial", "open")
    assert "whom it was trained on" in desk.fails("check", job(desk, "trial", "start_from: x.pt"))


def test_one_image_under_two_ids_is_refused_also_behind_a_checkpoint(desk):
    desk.add("first", "open")
    desk.run("cohort", "add", "again", desk.folder / "first.csv", "--licence", "open")
    assert "000 of again = 000 of first" in desk.fails("check", job(desk, "first, again"))
    start = f"start_from: {desk.result('first')[0].key}"
    assert "under other ids" in desk.fails("check", job(desk, "again", start))


@pytest.mark.parametrize("modalities", ["mri", "mri, pet"])
def test_a_job_sees_the_suvr_of_its_tracer_family_alone(desk, modalities):
    rows = ["subject,days,mri,pet,tracer,suvr", "both,0,m,a,flortaucipir,2.5", "both,0,m,b,pib,1.5"]
    rows += [f"tau{i},0,m{i},p{i},flortaucipir,2.5" for i in range(5)]
    desk.run("cohort", "add", "trial", desk.write("t.csv", "\n".join(rows)), "--licence", "open")
    file = job(desk, "trial", f"modalities: [{modalities}]")
    visits = gather_people(load_job(file), desk.workspace, "check").visits
    assert len(visits) == 6
    assert visits.set_index("subject")["suvr"].dropna().to_dict() == {"both": 1.5}
