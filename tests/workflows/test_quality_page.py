import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cingulum.workflows import quality_page
from cingulum.workflows.exclusions import FEWEST_PEOPLE, summarise
from support.study import Study

MARKUP = "<script>$\\x$</script>"
THEIRS = [1.0, 1.2, 1.1, 1.5, 1.4, 1.9]


@pytest.fixture
def study(tmp_path, monkeypatch):
    study = Study(tmp_path, monkeypatch, name=MARKUP)
    for n, suvr in enumerate(THEIRS):
        study.write(f"pet{n}", "x" * 10 * (n + 1))
        study.add(f"secret{n}", mri=f"mri{n}", pet=f"pet{n}", site=MARKUP, suvr=suvr)
    study.add("=secret", mri="poor", site="lonely", diagnosis="AD")
    study.add("secret7", mri="unreadable_secret", site=MARKUP)
    study.add("secret8", mri="fine", site="lonely")
    return study


def profiles(*sites):
    rows = [("mri", s, when, q, q) for s in sites for when in ("before", "after") for q in (0, 1)]
    return pd.DataFrame(rows, columns=["modality", "site", "stage", "quantile", "value"])


def test_users_text_stays_text_and_the_worst_come_first(study):
    done = study.run()
    done.show_harmonisation(profiles(MARKUP, "lonely"))
    page = Path(done.page).read_text()
    assert "<script" not in page
    assert "<b>&lt;script&gt;" in page
    assert "synthetic data" in page
    assert re.findall(r"<b>(=?secret\d?)</b>", page)[:2] == ["secret7", "=secret"]
    assert ",=secret" not in done.result.folder.read("restricted/scans.csv").decode()


def test_suvr_agreement_matches_scipy(study):
    fit = stats.linregress(THEIRS, 1 + np.arange(1, 7) / 10)
    page = Path(study.run().page).read_text()
    cells = re.findall(r'class="number">([-+.\d]+)</td>', page.split("<td>pib</td>")[1])
    expected = [6, fit.rvalue, fit.slope, fit.intercept, 1.35 - np.mean(THEIRS)]
    assert [float(cell) for cell in cells[:5]] == pytest.approx(expected, abs=6e-4)


def test_the_shareable_page_holds_nothing_about_one_person(study):
    study.run()  # under a laxer licence first
    done = study.run(participant_level=False)
    done.show_harmonisation(profiles("lonely"))
    shared = Path(done.page).read_text() + str(done.summary)
    for text in ("secret", "lonely", "<img", "mri-", study.raw.uri, ">AD<"):
        assert text not in shared
    assert "The scan is misregistered" in shared
    restricted = Path(done.quality_page.scans_path)
    assert restricted.parent.name == "restricted"
    assert "Restricted: participant-level data" in restricted.read_text()
    assert all(text in restricted.read_text() for text in ("secret7", "<td>lonely</td>"))


def test_a_page_keeps_its_profiles_and_is_rewritten_only_when_needed(study):
    done = study.run()
    page = Path(done.page)
    assert "before and after" not in page.read_text()
    done.show_harmonisation(profiles("north"))
    inode = page.stat().st_ino
    study.run().show_harmonisation(profiles("north"))
    assert page.stat().st_ino == inode
    assert "before and after" in page.read_text()
    page.unlink()
    study.run()
    assert page.is_file()


def test_the_page_shows_a_bounded_number_of_scans_and_the_table_all(study, monkeypatch):
    monkeypatch.setattr(quality_page, "_MOST_IN_USE", 2)
    monkeypatch.setattr(quality_page, "_MOST_SET_ASIDE", 1)
    done = study.run()
    assert Path(done.page).read_text().count('class="card"') == 6
    assert len(pd.read_csv(done.result.folder.path("restricted/scans.csv"))) == 15


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.booleans()), min_size=5, max_size=40))
def test_pooling_keeps_the_totals_and_leaves_no_small_group(people):
    scans = pd.DataFrame(people, columns=["site", "good"])
    scans = scans.assign(
        **dict.fromkeys(("person", "scan", "source"), scans.index.astype(str)),
        **dict.fromkeys(("cohort", "modality", "diagnosis"), "x"),
        status=np.where(scans["good"], "passed", "rejected"),
        problems="[]",
        badness=0.0,
        alone=False,
    )
    groups = pd.DataFrame(summarise(scans, participant_level=False)["by_site"]).T
    assert list(groups.sum()) == [len(people), (~scans["good"]).sum()]
    assert groups["scans"].min() >= FEWEST_PEOPLE
