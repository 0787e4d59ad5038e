import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import auc

from cingulum.metrics.bootstrap import Estimate
from cingulum.report.contents import Evaluation, RunReport, Subgroup, Training
from cingulum.report.disclosure import shareable
from cingulum.report.estimates import value_text
from cingulum.report.prediction_charts import prediction_charts
from cingulum.report.run import render_report
from cingulum.report.training_charts import training_charts
from cingulum.workflows.scoring import score_classification, score_regression, score_survival
from support.browser import MARKUP, Page, in_chromium
from support.predictions import classified, followed, regressed, report


def series(chart):
    return [line.get_xydata() for line in chart.axes.lines if line.get_linestyle() != "--"]


def test_chromium_shows_markup_as_text(tmp_path):
    contents = report(40, MARKUP)
    (tmp_path / "report.html").write_text(render_report(contents), encoding="utf-8")
    page = in_chromium(tmp_path / "report.html", tmp_path)
    assert f"Data come from {MARKUP}." in page.text
    assert f"{MARKUP} against CN" in page.text
    assert f"{contents.evaluations[0].scores.metrics['auc'].value:.3f}" in page.text
    assert "cause-specific" in page.text
    images = [given["src"] for tag, given in page.tags if tag == "img"]
    assert len(images) == 12 and all(image.startswith("data:image/png") for image in images)


def test_every_section_with_numbers_is_marked_if_synthetic():
    contents = report(12, training=[Training("Pretraining", [])])
    *headings, _record = re.findall(r"<h[12].*?</h[12]>", render_report(contents), re.DOTALL)
    assert len(headings) == 6 and all("synthetic data" in heading for heading in headings)
    assert "synthetic" not in Page(render_report(replace(contents, synthetic=False))).text.lower()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("people", [0, 1, 3])
def test_a_tiny_test_set_is_shown_or_withheld(people):
    contents = report(people, training=[])
    assert "undefined" in Page(render_report(contents)).text
    text = Page(render_report(replace(contents, participant_level=False))).text
    assert text.count("Results are withheld") == 3 and "Mean absolute error" not in text


def test_the_drawn_roc_has_the_reported_area():
    table, chances, classes = classified(120)
    for folds in (1, 3):
        scores = score_classification(table.assign(fold=table.index % folds), chances, classes)
        (curve,) = series(prediction_charts(scores, True)["ROC"])
        assert auc(*curve.T) == pytest.approx(scores.metrics["auc"].value, abs=0.002)


def test_restricted_plots_have_no_point_for_one_person():
    scores = score_classification(*classified(120))
    charts = prediction_charts(scores, False)
    assert np.diff(series(charts["ROC"])[0].sum(axis=1) * 60).min() > 10 - 1e-9
    assert len(series(charts["calibration"])[0]) == 10

    table, mean = regressed(30)
    (chart,) = prediction_charts(score_regression(table, mean), False).values()
    by_truth = table.sort_values("truth")[["truth", "prediction"]].to_numpy()
    assert series(chart)[0] == pytest.approx(by_truth.reshape(3, 10, 2).mean(axis=1))

    (chart,) = prediction_charts(score_survival(*followed(150)), False).values()
    assert len(series(chart)) == 3
    for curve in series(chart):
        assert not (curve[:, 0] % 12).any()
        assert all(drop == 0 or drop > 5 / 50 - 1e-9 for drop in -np.diff(curve[:, 1]))


def test_a_restricted_page_leaves_out_a_tiny_site():
    table, mean = regressed(90)
    table.loc[0, "site"] = "lonely"
    scored = [Evaluation("age", "test", score_regression(table, mean))]
    assert "lonely" in render_report(RunReport("job", True, True, scored))
    restricted = render_report(RunReport("job", True, False, scored))
    assert "lonely" not in restricted and "north" in restricted and "2 by site" in restricted


def test_sites_do_not_give_a_tiny_cohort_away():
    table, mean = regressed(90)
    table["cohort"] = ["tiny"] + ["large"] * 89
    scored = [Evaluation("age", "test", score_regression(table, mean))]
    assert "north" in render_report(RunReport("job", True, True, scored))
    assert "north" not in render_report(RunReport("job", True, False, scored))


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6))
def test_a_hidden_group_cannot_be_had_by_subtraction(sizes):
    groups = [Subgroup("site", str(k), size, size // 3, {}) for k, size in enumerate(sizes)]
    shown = shareable(groups)
    hidden = [group.people for group in groups if group not in shown]
    assert all(group.people >= 10 and group.rarest >= 5 for group in shown)
    assert not shown or not hidden or (len(hidden) > 1 and sum(hidden) >= 10)
    assert bool(hidden) == (min(sizes) < 15)


def test_training_curves_keep_their_steps():
    history = [
        {"step": 1, "loss": 3.0, "validation": None},
        {"step": 2, "loss": 2.0, "validation": 0.7, "rank": 9},
    ]
    loss, validation, rank = training_charts(Training("Stage", history, 2, watched=["rank"]))
    assert [series(chart)[0].tolist() for chart in (loss, validation, rank)] == [
        [[1, 3], [2, 2]],
        [[2, 0.7]],
        [[2, 9]],
    ]
    assert list(validation.axes.lines[-1].get_xdata()) == [2, 2]


def test_small_values_do_not_round_to_zero():
    shown = [value_text(Estimate(value)) for value in (0.00042, 0.85, 14.94, 12345.6, None)]
    assert shown == ["0.00042", "0.850", "14.94", "12346", "undefined"]
