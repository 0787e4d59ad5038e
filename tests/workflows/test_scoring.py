import json

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sksurv.metrics import concordance_index_censored

from cingulum.records.errors import InputError
from cingulum.workflows.scoring import score_classification, score_regression, score_survival
from support.predictions import classified, followed, regressed


def test_subgroups_divide_everyone_and_equal_scikit_learn():
    table, chances, classes = classified(120)
    table.loc[:2, "age"] = [np.nan, 60, 80]
    scores = score_classification(table, chances, classes)
    groups = {(group.by, group.name): group for group in scores.subgroups}
    for by in ("site", "tracer", "sex", "age"):
        assert sum(group.people for group in scores.subgroups if group.by == by) == 120
    for key, rows in {
        ("site", "west"): table.site == "west",
        ("tracer", "no PET"): table.tracer.isna(),
        ("age", "60 to 69"): (table.age >= 60) & (table.age < 70),
    }.items():
        truth, metrics = table.truth[rows], groups[key].metrics
        assert metrics["auc"].value == pytest.approx(roc_auc_score(truth == "AD", chances[rows, 1]))
        expected = balanced_accuracy_score(truth, table.prediction[rows])
        assert metrics["balanced_accuracy"].value == pytest.approx(expected)


def test_row_order_changes_nothing():
    table, chances, classes = classified(45, ("CN", "MCI", "AD"))
    forwards = score_classification(table, chances, classes).summary()
    assert forwards == score_classification(table[::-1], chances[::-1], classes).summary()
    assert json.loads(json.dumps(forwards, allow_nan=False))["counts"] == dict.fromkeys(classes, 15)


def test_cohorts_do_not_share_a_site_of_the_same_name():
    table, mean = regressed(20)
    scores = score_regression(table.assign(site=list("1122") * 5, cohort=["a", "b"] * 10), mean)
    sites = [(group.by, group.people) for group in scores.subgroups if group.name == "1"]
    assert sites == [("site in a", 5), ("site in b", 5)]


def test_each_fold_guesses_its_own_training_mean():
    table = regressed(4)[0].assign(truth=[60, 62, 70, 80], fold=[0, 0, 1, 1])[::-1]
    scores = score_regression(table, [70, 70, 60, 60])
    assert scores.metrics["mae_guessing_mean"].value == (1 + 5) / 2


def test_survival_counts_the_reasons_for_censoring():
    table, curves, months = followed(80)
    scores = score_survival(table, curves, months)
    expected = concordance_index_censored(table.event == 1, table.months_to_event, table.prediction)
    assert scores.metrics["c_index"].value == pytest.approx(expected[0])
    assert scores.counts["censored (death)"] == (table.censored_by == "death").sum() > 0
    assert sum(scores.counts.values()) == 80


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("person", "invented:00000", "more than one row"), ("truth", "MCI", "00003 has a truth")],
)
def test_bad_rows_are_refused(column, value, message):
    table, chances, classes = classified(10)
    table.loc[3, column] = value
    with pytest.raises(InputError, match=message):
        score_classification(table, chances, classes)


def test_a_missing_prediction_is_refused():
    table, curves, months = followed(10)
    with pytest.raises(InputError, match="00000 has a missing or infinite prediction"):
        score_survival(table.assign(prediction=np.nan), curves, months)
    curves[4, 2] = np.nan
    with pytest.raises(InputError, match="00004 has a probability"):
        score_survival(table, curves, months)


def test_a_small_site_uses_the_folds_that_have_both_classes_and_pools_decisions():
    table, chances, classes = classified(120)
    table["fold"] = np.arange(120) % 3
    site = (table.fold == 0) & (table.truth == "AD") | (table.fold > 0) & (table.index < 50)
    table["site"] = np.where(site, "small", "large")
    (group,) = (
        g for g in score_classification(table, chances, classes).subgroups if g.name == "small"
    )
    own = table.assign(score=chances[:, 1])[site]
    folds = [own[own.fold == fold] for fold in (1, 2)]
    aucs = [roc_auc_score(fold.truth == "AD", fold.score) for fold in folds]
    assert group.metrics["auc"].value == pytest.approx(np.average(aucs, weights=[*map(len, folds)]))
    assert f"of {sum(map(len, folds))} subjects" in group.metrics["auc"].reason
    expected = balanced_accuracy_score(own.truth, own.prediction)
    assert group.metrics["balanced_accuracy"].value == pytest.approx(expected)
