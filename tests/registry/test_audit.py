import hashlib
import json

import pytest

from cingulum.registry import log
from cingulum.registry.gate import require
from cingulum.registry.settings import Use
from support.registry import AGREEMENT


def test_the_audit_answers_both_ways(desk):
    desk.add("trial", "adni")
    desk.add("other", "open")
    desk.fails("cohort", "export", "trial")
    desk.admit({"name": "trial", "optional": True}, "other")
    ours, theirs = desk.grant("adni"), desk.grant("adni", "--project", "sleep")
    desk.admit("trial", project="sleep")
    model, lineage = desk.result("trial", "other")
    desk.result("other")

    audit = desk.json("audit", "cohort", "trial")
    assert [result["key"] for result in audit["results"]] == [model.key]
    assert [(use["project"], use["answer"]) for use in audit["usage"]] == [
        (None, "refused"),
        ("memory", "left out"),
        ("sleep", "permitted"),
        ("memory", "permitted"),
    ]

    def grants(name):
        audit = desk.json("audit", "model", name)
        found = {s["cohort"]["name"]: {g["id"] for g in s["grants"]} for s in audit["sources"]}
        return found, audit["exact"]

    assert grants(model.key) == ({"other": set(), "trial": {ours, theirs}}, False)
    require(desk.workspace, lineage, Use(project="memory"), action="run")
    desk.run("licence", "revoke", ours)
    model.folder.write("model/model.json", desk.write("model.json", "{}").read_bytes())
    for name in (model.key, model.folder.path("report.html"), desk.folder, lineage.key):
        assert grants(name) == ({"other": set(), "trial": {ours}}, True)
    text = desk.run("audit", "model", model.key).stdout
    assert hashlib.sha256(AGREEMENT).hexdigest() in text and "revoked" in text
    assert "has no result" in desk.fails("audit", "model", "elsewhere")


@pytest.fixture
def history(desk):
    """A log of four entries that ends in a revocation, and its export."""
    desk.add("trial", "adni")
    grant = desk.grant("adni")
    desk.admit("trial")
    desk.run("licence", "revoke", grant, "--reason", "Zoë's\nrequest")
    return desk.write("export.jsonl", desk.run("audit", "export").stdout)


def test_an_export_can_be_checked_without_cingulum(desk, history):
    previous = ""
    for line in history.read_text().splitlines():
        entry = json.loads(line)
        stated = entry.pop("hash")
        text = json.dumps(entry, sort_keys=True, separators=(",", ":"))
        assert (hashlib.sha256(text.encode()).hexdigest(), entry["previous"]) == (stated, previous)
        previous = stated
    assert f"4 entries is intact, and ends in {previous}" in desk.run("audit", "verify").stdout
    assert len(desk.run("audit").stdout.splitlines()) == 5


@pytest.mark.parametrize("number", [1, 2, 3, 4])
@pytest.mark.parametrize("change", ["edit", "rehash", "delete", "swap"])
def test_any_change_to_an_entry_shows(desk, history, number, change):
    name, entry = log.entry_name(number), log.read_entry(desk.workspace, number)
    entry = entry.model_copy(update={"user": "ben"})
    if change == "rehash":
        entry = entry.model_copy(update={"hash": entry.digest()})
    elif change == "swap":
        entry = log.read_entry(desk.workspace, number % 4 + 1)
    desk.workspace.write(name, entry.model_dump_json().encode())
    if change == "delete":
        desk.workspace.delete(name)
    assert "audit log" in desk.fails("audit", "verify")
    assert "audit log" in desk.fails("audit", "export")


def test_deleting_a_revocation_closes_the_gate(desk, history):
    desk.workspace.delete(log.entry_name(4))
    assert "Entry 4 of the audit log is gone" in desk.fails("cohort", "export", "trial")


def test_a_cut_that_takes_the_head_too_shows_only_against_an_export(desk, history):
    desk.workspace.delete(log.entry_name(4))
    desk.workspace.delete(log.HEAD)
    assert "could have cut or rewritten it unseen" in desk.run("audit", "verify").stdout
    assert "ends at entry 3" in desk.fails("audit", "verify", "--against", history)
    desk.admit("trial")
    assert "entry 4 differs" in desk.fails("audit", "verify", "--against", history)


def test_an_edited_head_shows_and_is_rebuilt_once_deleted(desk, history):
    head = desk.workspace.read_json(log.HEAD)
    head["state"]["revoked"] = []
    desk.workspace.write_json(log.HEAD, head)
    assert "head.json" in desk.fails("audit", "verify")
    desk.workspace.delete(log.HEAD)
    assert "was revoked" in desk.fails("cohort", "export", "trial", "--project", "memory")
    assert "continues the export" in desk.run("audit", "verify", "--against", history).stdout


def test_a_gap_is_never_filled(desk, history):
    desk.workspace.delete(log.entry_name(2))
    desk.workspace.delete(log.HEAD)
    assert "Entry 2 of the audit log is gone" in desk.fails("cohort", "export", "trial")


def test_an_absent_log_or_export_does_not_pass_for_intact(desk):
    assert "has no audit log" in desk.fails("audit", "verify")
    assert "Cannot read" in desk.fails("audit", "verify", "--against", desk.write("empty", ""))
