"""The gate and the leakage rules, as `cingulum check` and `cingulum run` meet them."""

import pytest

from cingulum.workflows.audit import audit_log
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
    assert "Leakage" in desk.fails("check", job(desk, f"adni, {{name: {name}, role: external}}"))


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
