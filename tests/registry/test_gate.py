"""Each refusal names the cohort, the term and the remedy, and is logged."""

import hashlib
from datetime import datetime

import pytest

from cingulum.records.errors import InputError, Refusal
from cingulum.records.lineage import CohortRef, Lineage
from cingulum.registry.gate import require
from cingulum.registry.settings import Use
from cingulum.workflows.audit import audit_log
from support.registry import ADNI_IDS, AGREEMENT, PLAIN_IDS, Desk

EXPORT = ("cohort", "export", "trial", "--project", "memory")
MEMORY = Use(project="memory")


def refused(desk, *words):
    message = desk.fails(*words)
    assert message.startswith("Cohort trial is refused") and "`cingulum licence" in message
    last = audit_log()[-1]
    assert (last.event, last.details["reasons"]) == ("refused", [message])
    return message


def test_a_cohort_without_a_licence_is_denied_until_it_gets_one(desk):
    assert "every use will be refused" in desk.add("trial").stderr
    assert "--licence ID" in refused(desk, *EXPORT)
    desk.add("trial", "open")
    assert len(desk.run(*EXPORT).stdout.splitlines()) == 11


def test_only_the_licence_s_own_grant_opens_the_gate(desk):
    desk.add("trial", "adni")
    desk.grant("aibl")
    assert "licence adni needs a grant" in refused(desk, *EXPORT)
    desk.grant("adni")
    assert "do not allow sharing" in desk.run(*EXPORT).stderr


@pytest.mark.parametrize(
    ("granted", "asked", "term"),
    [
        (("--project", "sleep"), (), "for the project sleep, not memory"),
        ((), ("--project", ""), "no project was named"),
        (("--user", "ben", "--user", "anabel"), (), "does not list the user ana"),
        ((), ("--purpose", "Teaching"), "purpose research, not teaching"),
        ((), ("--purpose", "commercial"), "forbids commercial use"),
        (("--storage", "s3://vault"), (), "storage at /"),
        (("--compute", "hpc"), (), "compute on local (allowed: hpc)"),
    ],
)
def test_each_term_of_a_grant_is_enforced(desk, granted, asked, term):
    desk.add("trial", "oasis3")
    desk.grant("oasis3", *granted)
    assert term in refused(desk, *EXPORT, *asked)


def test_grants_are_not_pieced_together(desk):
    desk.add("trial", "adni")
    desk.grant("adni", "--user", "ben")
    desk.grant("adni", "--project", "sleep")
    assert "grant adni-" in refused(desk, *EXPORT)


def test_a_grant_holds_on_its_last_day_and_not_after(desk, monkeypatch):
    def travel(*day):
        class Clock:
            now = staticmethod(lambda zone: datetime(*day, tzinfo=zone))

        monkeypatch.setattr("cingulum.registry.licences.datetime", Clock)

    desk.add("trial", "adni")
    desk.grant("adni")
    travel(2999, 12, 31, 23, 59)
    desk.run(*EXPORT)
    travel(3000, 1, 1)
    assert "expired on 2999-12-31" in refused(desk, *EXPORT)


def test_a_storage_place_is_a_whole_folder_name(desk):
    desk.add("trial", "adni")
    desk.grant("adni", "--storage", desk.folder / "work")
    assert "storage at" in refused(desk, *EXPORT)
    desk.grant("adni", "--storage", desk.folder)
    desk.run(*EXPORT)


def test_tables_do_not_reach_a_bucket_before_a_grant_names_it(tmp_path, monkeypatch, s3_uri):
    desk = Desk(tmp_path, monkeypatch, s3_uri)
    assert "storage at s3://" in refused(desk, "cohort", "add", "trial", desk.table("t", ADNI_IDS))
    assert desk.workspace.files("cohorts") == []
    desk.grant("adni", "--storage", "s3://test")
    desk.add("trial", None, ADNI_IDS)
    assert ADNI_IDS[0] in desk.run(*EXPORT).stdout


def test_revoking_blocks_data_and_results_and_lists_the_results(desk):
    desk.add("trial", "tadpole")
    desk.add("other", "open")
    grant = desk.grant("adni")
    result, lineage = desk.result("trial", "other")
    desk.result("other")
    assert [r["key"] for r in desk.json("licence", "revoke", grant)] == [result.key]
    assert f"{grant} of licence adni was revoked" in refused(desk, *EXPORT)
    with pytest.raises(Refusal, match="was revoked"):
        require(desk.workspace, lineage, MEMORY, action="resume")
    renewed = desk.grant("adni")
    assert list(require(desk.workspace, lineage, MEMORY, action="resume").grants) == [renewed]


def test_an_optional_cohort_is_left_out_with_its_reason(desk):
    desk.add("trial", "adni")
    desk.add("other", "open")
    optional = [{"name": name, "optional": True} for name in ("trial", "absent")]
    admission = desk.admit(*optional, "other")
    assert [cohort.ref.name for cohort in admission.cohorts] == ["other"]
    assert "needs a grant" in admission.left_out["trial"]
    assert "no cohort 'absent'" in admission.left_out["absent"]
    assert admission.terms.licences == ["open"]
    with pytest.raises(Refusal, match="needs a grant"):
        desk.admit(*optional)
    with pytest.raises(InputError, match="each of them once"):
        desk.admit("other", {"name": "Other", "role": "external"})


def test_a_model_inherits_the_strictest_terms(desk):
    for licence in ("open", "adni", "oasis3"):
        desk.add(f"c-{licence}", licence)
    grants = [desk.grant("adni", "--share-models", "--commercial"), desk.grant("oasis3")]
    assert desk.admit("c-open").terms.share_participant_level
    _, lineage = desk.result("c-open", "c-adni")
    terms = require(desk.workspace, lineage, MEMORY, action="export")
    assert (terms.share_models, terms.commercial, terms.share_participant_level) == (1, 1, 0)

    _, lineage = desk.result("c-open", "c-adni", "c-oasis3")
    terms = require(desk.workspace, lineage, MEMORY, action="run")
    assert not (terms.share_models or terms.commercial or terms.share_participant_level)
    assert terms.grants == dict.fromkeys(grants, hashlib.sha256(AGREEMENT).hexdigest())
    assert ["ADNI" in text for text in terms.acknowledgements] == [False, True]
    with pytest.raises(Refusal, match=r"c-oasis3 .* not known to allow sharing models"):
        require(desk.workspace, lineage, MEMORY, action="export")


@pytest.mark.parametrize("licence", ["adni", "private"])
def test_another_workspace_s_checkpoint_keeps_its_licence(desk, licence):
    lineage = Lineage(cohorts=(CohortRef(name="far", version="1", licence=licence),))
    with pytest.raises(Refusal, match=f"Cohort far is refused.*{licence}"):
        require(desk.workspace, lineage, MEMORY, action="run")


@pytest.mark.parametrize("licence", [None, "open"])
def test_miriad_is_for_testing_only_under_any_licence(desk, licence):
    desk.add("retest", licence, [f"miriad_{900 + i}" for i in range(4)])
    desk.grant("miriad")
    with pytest.raises(Refusal, match=r"retest .* testing only.*role: external"):
        desk.admit("retest")
    [cohort] = desk.admit({"name": "retest", "role": "external"}).cohorts
    scored = Lineage.of("scoring", cohort.visits["person"], [cohort.ref])
    require(desk.workspace, scored, MEMORY, action="run")
    with pytest.raises(Refusal, match="miriad people in pretraining"):
        require(desk.workspace, Lineage.of("pretraining", ["miriad:1"], []), MEMORY, action="run")


@pytest.mark.parametrize(
    ("licence", "subjects"),
    [
        (None, ADNI_IDS),
        (None, ["sub-ADNI999S9001"]),
        ("open", [*PLAIN_IDS, ADNI_IDS[0]]),
        ("aibl", ADNI_IDS),
    ],
)
def test_a_known_study_s_people_bring_their_licence(desk, licence, subjects):
    desk.grant("aibl")
    desk.add("trial", licence, subjects)
    assert "licence adni needs a grant" in refused(desk, *EXPORT)


def test_overruling_a_study_s_licence_ends_once_the_workspace_holds_the_study(desk):
    assert "you overruled" in desk.add("trial", "open", ADNI_IDS).stderr
    assert "licence open, 10 adni ids" in desk.run("audit").stdout
    desk.run(*EXPORT)
    desk.add("real", None, ADNI_IDS)
    assert "licence adni needs a grant" in refused(desk, *EXPORT)
