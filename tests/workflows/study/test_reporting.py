import base64
import shutil
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pandas as pd
import pytest

from cingulum.distributed.settings import Resources
from cingulum.records.errors import Refusal
from cingulum.registry.purge import purge_person
from cingulum.registry.state import State
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.licences import add_licence
from cingulum.workflows.score import score_file
from cingulum.workflows.study import reporting
from cingulum.workflows.study.reporting import write_study_report
from cingulum.workflows.study.tested import Failed
from support.browser import MARKUP, Page, in_chromium
from support.invented_study import AGE, CONVERSION, DIAGNOSIS, STAGE, Row, invented_study
from support.latex import typeset

ROW = f"={MARKUP}"
HELD_OUT = "north, cross-validation"
CLOSED = """\
id: closed
title: An invented licence
needs_grant: no
permissions: {redistribution: no, storage: [any], compute: [any]}
acknowledgement: We thank the invented people.
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    rows = {"DiaMond": Row("comparisons", 0.6, "diamond"), ROW: Row(folds=(0,)), "Lost": Row()}
    job, runs = invented_study(
        folder, external=(MARKUP, 60), rows=rows, heads=(DIAGNOSIS, CONVERSION)
    )
    failed = [Failed("Lost", "ablation", runs[0].protocol, fold, "s00007") for fold in range(3)]
    runs = [run for run in runs if run.variant != "Lost"]
    search = SimpleNamespace(key="k", trials=7, score=0.8, first_score=None, objective="Probe")
    vars(search).update(values={"pretrain.temperature": 0.1234}, worker_seconds=7200)
    search.report = f"{folder}/results/search/k/report.html"
    given = job, runs, {"fold 0": search}, failed
    written = write_study_report(*given)
    return SimpleNamespace(
        given=given, written=written, workspace=folder, folder=Path(written.report).parent
    )


def table(folder, words):
    return pd.read_csv(min(folder.glob(f"tables/*{words}*.csv")))


def test_chromium_shows_markup_as_text_and_needs_no_other_file(study, tmp_path):
    page = in_chromium(Path(shutil.copy(study.written.report, tmp_path)), tmp_path)
    auc = study.written.metrics["diagnosis"][HELD_OUT]["metrics"]["auc"]
    for text in (
        f"Diagnosis: north → {MARKUP}, ensemble",
        f"{auc['value']:.3f}{auc['low']:.3f} to {auc['high']:.3f}",
        ROW,
        "DiaMond (reimplementation)",
        "3 of 10 runs failed",
        "pretrain.temperature",
    ):
        assert text in page.text
    assert "s00007" not in page.text
    links = {given.get("download"): given["href"] for tag, given in page.tags if tag == "a"}
    assert "../../search/k/report.html" in [g["href"] for tag, g in page.tags if tag == "a"]
    for file in (study.folder / "tables").iterdir():
        assert base64.b64decode(links[file.name].partition(",")[2]) == file.read_bytes()

    images = [base64.b64decode(g["src"].partition(",")[2]) for tag, g in page.tags if tag == "img"]
    drawings = [ElementTree.fromstring(image) for image in images]
    assert not [part for d in drawings for part in d.iter() if part.tag.endswith("script")]
    texts = [" ".join("".join(drawing.itertext()).split()) for drawing in drawings]
    assert all("synthetic data" in text for text in texts)
    for words in ("Atrophy", "Calibration", "Kaplan-Meier", "Δ AUC", "$\\x^$"):
        assert any(words in text for text in texts)


def test_every_file_says_synthetic_and_no_cell_is_a_formula(study):
    files = sorted((study.folder / "tables").iterdir())
    assert len(files) > 30
    for file in files:
        if file.suffix == ".csv":
            cells = pd.read_csv(file, dtype=str)
            assert set(cells["data"]) == {"synthetic"}
            assert not cells.stack().str.startswith("=").any()
        else:
            assert "Synthetic data." in file.read_text()
    assert pd.read_parquet(study.written.predictions)["synthetic"].all()
    rows = table(study.folder, "diagnosis-ablations").set_index("method")
    assert rows.loc[f"'{ROW}", "auc"] > 0.5
    assert rows.loc["Lost", "notes"] == "failed" and pd.isna(rows.loc["Lost", "auc"])


def test_latex_takes_every_table(study, tmp_path):
    tables = [file.read_text() for file in sorted((study.folder / "tables").glob("*.tex"))]
    typeset("\\clearpage\n".join(tables), tmp_path)


@pytest.mark.parametrize("task", ["diagnosis", "conversion"])
def test_the_score_command_gives_the_same_from_the_stored_predictions(study, tmp_path, task):
    rows = pd.read_parquet(study.written.predictions)
    rows = rows[(rows.variant == "Cingulum") & (rows.test_set == HELD_OUT) & (rows.task == task)]
    rows.dropna(axis=1, how="all").to_csv(tmp_path / "own.csv", index=False)
    (theirs,) = score_file(str(tmp_path / "own.csv")).models.values()
    ours = study.written.metrics[task][HELD_OUT]["metrics"]
    same = ours if task == "diagnosis" else ["c_index", "auc_at_36", "integrated_brier_at_36"]
    shown = table(study.folder, f"{task}-north-cross").iloc[0]
    for name in same:
        expected = [getattr(theirs[name], end) for end in ("value", "low", "high")]
        assert [ours[name][end] for end in ("value", "low", "high")] == pytest.approx(expected)
        assert list(shown[[name, f"{name}_low", f"{name}_high"]]) == pytest.approx(expected)


def test_a_shared_stage_is_counted_once(study):
    rows = table(study.folder, "compute").set_index("method")
    assert rows.loc[f"'{ROW}", ["stages", "shared_stages", "worker_hours"]].tolist() == [1, 1, 1]
    assert rows.loc["All", "worker_hours"] == 6 + 6 + 1
    steps = table(study.folder, "subjects-at").set_index("step").filter(like="fold")
    assert steps.loc["Test"].sum() == 150 and set(steps.loc["External"]) == {60}


def test_the_result_is_keyed_by_its_runs_and_has_their_lineage(study, monkeypatch):
    result = Result(Workspace.open(study.workspace), "study", study.folder.name)
    assert len(result.lineage().people["scoring"]) == 210
    job, runs, searches, failed = study.given
    monkeypatch.setattr(reporting, "score_study", lambda *_: 1 / 0)
    elsewhere = job.model_copy(update={"resources": Resources(workers=2)})
    assert write_study_report(elsewhere, runs[::-1], searches, failed) == study.written
    with pytest.raises(ZeroDivisionError):
        write_study_report(job, runs[:-1], searches, failed)


def test_the_row_that_stands_in_for_a_failed_main_job_is_not_called_searched(study, tmp_path):
    rows = {"First": Row("comparisons", 1.0, "anatcl"), "Second": Row("plain", 2, "covariates")}
    job, runs = invented_study(tmp_path, folds=2, rows=rows, heads=(AGE,))
    failed = [Failed("Cingulum", "main", runs[0].protocol, fold, "") for fold in range(2)]
    others = [run for run in runs if run.kind != "main"]
    written = write_study_report(job, others, study.given[2], failed)
    text = Page(Path(written.report).read_text()).text
    assert "with that of First" in text and "searched for Cingulum alone" in text


def test_a_purge_finds_a_persons_predictions_and_the_page(study, tmp_path):
    workspace = Workspace.open(shutil.copytree(study.workspace, tmp_path / "copy"))
    folder = tmp_path / "copy" / study.folder.relative_to(study.workspace)
    before = set(pd.read_parquet(folder / "predictions.parquet")["person"])
    purge_person(workspace, Workspace.open(tmp_path / "cache"), State(), [min(before)])
    assert before - set(pd.read_parquet(folder / "predictions.parquet")["person"]) == {min(before)}
    assert not (folder / "report.html").exists()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("licence", ["open", "closed"])
def test_a_tiny_study_is_undefined_or_withheld_but_never_a_crash(tmp_path, licence):
    job, runs = invented_study(
        tmp_path,
        [("north", 12)],
        ("south", 1),
        2,
        {"Other": Row(folds=(1,))},
        (STAGE, CONVERSION, AGE),
        licence,
    )
    if licence == "closed":
        with pytest.raises(Refusal):
            write_study_report(job, runs, {})
        (tmp_path / "closed.yaml").write_text(CLOSED)
        add_licence(tmp_path / "closed.yaml", workspace=tmp_path)
    written = write_study_report(job, runs, {})
    text = Page(Path(written.report).read_text()).text
    assert "conversion is undefined on north → south, ensemble: no subject there has a" in text
    assert "10 bins need at least 20 subjects" in text
    closed = licence == "closed"
    assert ("We thank the invented people." in text) == closed
    assert ("Diagnosis (stage): north → south" in text) != closed
    assert ("Each point is one subject" in text) != closed
    files = "".join(file.read_text() for file in Path(written.report).parent.glob("tables/*"))
    assert ("site 0" in text + files) != closed
    assert "s0000" not in text + files
