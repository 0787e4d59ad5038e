import pandas as pd
import pytest

from cingulum.records.errors import Refusal
from cingulum.registry.gate import require
from cingulum.registry.settings import Use
from cingulum.store.cache import cache_folder
from cingulum.store.volumes import person_folder
from cingulum.store.workspace import Workspace
from support.registry import PLAIN_IDS, Desk

IDS = [*PLAIN_IDS, "Q-417"]


def test_withdrawal_blocks_old_results_while_a_fresh_run_goes_on(desk):
    desk.add("trial", "open", IDS)
    result, lineage = desk.result("trial")
    _, unaffected = desk.result("trial", people=["trial:001"])
    done = desk.json("cohort", "withdraw", "trial", "Q-417")
    assert [r["key"] for r in done["affected"]] == [result.key]
    with pytest.raises(Refusal, match="1 of the people behind it withdrew"):
        require(desk.workspace, lineage, Use(), action="resume")
    require(desk.workspace, unaffected, Use(), action="resume")
    _, fresh = desk.result("trial")
    require(desk.workspace, fresh, Use(), action="run")
    assert len(fresh.people["fine-tuning"]) == 10
    assert "Q-417" not in desk.run("cohort", "export", "trial").stdout
    assert "Q-417" not in desk.run("audit", "export").stdout
    assert desk.json("audit", "model", result.key)["withdrawn"] == 1


def test_a_withdrawn_person_does_not_return_under_any_cohort_name(desk):
    def add(name):
        return desk.run("cohort", "add", name, table, "--licence", "open")

    table = desk.table("trial", IDS)
    add("trial")
    add("before")
    done = desk.json("cohort", "withdraw", "trial", "Q-417")
    assert done["ids"] == ["before:Q-417", "trial:Q-417"]
    assert "1 people who withdrew" in add("trial").stderr
    add("after")
    for name in ("trial", "before", "after"):
        assert list(desk.admit(name).cohorts[0].visits["subject"]) == PLAIN_IDS


def test_a_mistyped_subject_withdraws_nobody(desk):
    desk.add("trial", "open")
    assert "leading zeros" in desk.fails("cohort", "withdraw", "trial", "7", "--purge")
    assert len(desk.admit("trial").cohorts[0].visits) == 10


@pytest.mark.parametrize("remote", [False, True])
def test_a_purge_removes_one_person_and_nobody_else(tmp_path, monkeypatch, request, remote):
    desk = Desk(tmp_path, monkeypatch, request.getfixturevalue("s3_uri") if remote else None)
    desk.add("trial", "open", IDS)
    desk.add("trial", "open", IDS[1:])
    model, _ = desk.result("trial")
    model.folder.write("model/weights.safetensors", b"weights")
    model.folder.write("curves.html", b"no person")
    scores = desk.result("trial", stage="evaluate", role="scoring")[0].folder
    scores.write("predictions.csv", b'id,person,p\n"0,07",trial:007,0.10\nQ-417,trial:Q-417,0.2\n')
    embeddings = pd.DataFrame({"person": ["trial:Q-417", "trial:007", None], "z": [1.0, 2.0, 3.0]})
    scores.write_table("embeddings.parquet", embeddings)
    scores.write("report.html", b"Q-417")
    scores.write("restricted/1.jpg", b"Q-417")
    places = (desk.workspace, Workspace.open(cache_folder(desk.workspace)))
    for place in places:
        for person in ("trial:Q-417", "trial:007"):
            place.write(f"{person_folder(person)}/a.cgv", person.encode())

    purge = desk.json("cohort", "withdraw", "trial", "Q-417", "--purge")["purge"]

    for place in places:
        assert [place.read(f"volumes/{name}") for name in place.files("volumes")] == [b"trial:007"]
    assert scores.read("predictions.csv") == b'id,person,p\n"0,07",trial:007,0.10\n'
    assert list(scores.read_table("embeddings.parquet")["z"]) == [2, 3]
    assert model.folder.exists("curves.html")
    for name in desk.workspace.files():
        parquet = name.endswith(".parquet")
        text = (
            desk.workspace.read_table(name).to_csv() if parquet else str(desk.workspace.read(name))
        )
        assert "Q-417" not in text or name.endswith("lineage.json") or "withdrawals/" in name
    unreachable = "\n".join(purge["unreachable"])
    assert model.folder.uri in unreachable and "trial-Q-417.nii" in unreachable
    assert (tmp_path / "trial-Q-417.nii").exists()

    places[1].write(f"{person_folder('trial:Q-417')}/a.cgv", b"as on another machine")
    again = desk.json("cohort", "withdraw", "trial", "Q-417", "--purge")["purge"]
    assert (len(again["deleted"]), again["rewritten"]) == (1, [])


def test_a_withdrawal_reaches_the_id_that_an_earlier_version_had_for_the_same_scan(desk):
    table = desk.table("trial", IDS)
    desk.run("cohort", "add", "trial", table, "--licence", "open")
    result, _ = desk.result("trial")
    desk.workspace.write(f"{person_folder('trial:Q-417')}/a.cgv", b"a volume")
    table.write_text(table.read_text().replace("\nQ-417,", "\n417,"))
    desk.run("cohort", "add", "trial", table, "--licence", "open")

    done = desk.json("cohort", "withdraw", "trial", "417", "--purge")
    assert done["ids"] == ["trial:417", "trial:Q-417"]
    assert [r["key"] for r in done["affected"]] == [result.key]
    assert desk.workspace.files("volumes") == []
