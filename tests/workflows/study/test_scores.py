"""A study's figures, worked out again from the stored outputs with other libraries."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pingouin import multicomp
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import CensoringDistributionEstimator
from sksurv.util import Surv

from cingulum.metrics.comparison import delong
from cingulum.records.errors import InputError
from cingulum.workflows.evaluation import read_answers
from cingulum.workflows.outputs import read_outputs
from cingulum.workflows.study.reporting import score_study
from cingulum.workflows.study.settings import MAIN
from cingulum.workflows.study.tested import Failed
from support.invented_study import CONVERSION, DIAGNOSIS, ROWS, changed, invented_study

HELD_OUT, EXTERNAL = "north, cross-validation", "north → south, ensemble"
ORDER = [MAIN, *ROWS]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return invented_study(tmp_path_factory.mktemp("study"), [("north", 270)])[1]


@pytest.fixture(scope="module")
def scored(runs):
    return score_study(ORDER, runs, [], True)


def results(scored, topic="diagnosis", test_set=HELD_OUT):
    (found,) = (r for r in scored.results if (r.topic, r.test_set) == (topic, test_set))
    return found


def block_of(family, variant):
    (block,) = (b for b in family.blocks if variant in [row.variant for row in b.rows[1:]])
    return block.rows[0], next(row for row in block.rows if row.variant == variant)


def first_visits(runs, variant, split, head=DIAGNOSIS):
    """Each run's first visit of each person whom the task scores, with the head's `score`."""
    tables = []
    for run in (run for run in runs if run.variant == variant):
        scans = run.experiment.development if split == "validation" else run.experiment.testing
        visits = scans.visits[scans.visits.split == split].drop_duplicates("person")
        visits = visits[(visits.diagnosis == "MCI") == (head is CONVERSION)]
        (output,) = read_outputs(run.experiment.results["evaluate"], visits, [head.target])
        score = output[:, 0] if head is CONVERSION else softmax(output, axis=1)[:, 1]
        tables.append(visits.assign(fold=run.fold, score=score, ad=visits.diagnosis == "AD"))
    return pd.concat(tables, ignore_index=True).astype({"ad": bool})


def within_folds(table, metric=lambda t: roc_auc_score(t.ad, t.score)):
    return np.mean([metric(own) for _, own in table.groupby("fold")])


def only(runs, *variants):
    return [run for run in runs if run.variant in variants]


def test_held_out_people_are_scored_once_within_their_folds(runs, scored):
    table, scores = first_visits(runs, MAIN, "test"), results(scored).reference.scores
    assert scores.people == table.person.nunique() == len(table) == 180
    assert scores.metrics["auc"].value == pytest.approx(within_folds(table))
    assert scores.metrics["auc"].value != pytest.approx(roc_auc_score(table.ad, table.score))
    balanced = within_folds(table, lambda t: balanced_accuracy_score(t.ad, t.score >= 0.5))
    assert scores.metrics["balanced_accuracy"].value == pytest.approx(balanced)
    assert {group.by for group in scores.subgroups} == {"site", "tracer", "sex", "age"}

    expected = within_folds(
        first_visits(runs, MAIN, "test", CONVERSION),
        lambda t: concordance_index_censored(t.event == 1, t.months_to_event, t.score)[0],
    )
    found = results(scored, "prognosis").reference.scores.metrics["c_index"]
    assert found.low < found.value == pytest.approx(expected)


def test_an_external_person_gets_the_mean_of_the_folds(runs, scored):
    mean = first_visits(runs, MAIN, "external").groupby("person")[["ad", "score"]].mean()
    scores = results(scored, test_set=EXTERNAL).reference.scores
    assert scores.people == 60
    assert scores.predictions.probabilities[:, 1] == pytest.approx(mean.score.to_numpy())
    assert scores.metrics["auc"].value == pytest.approx(roc_auc_score(mean.ad, mean.score))


@pytest.mark.parametrize(("test_set", "split"), [(HELD_OUT, "test"), (EXTERNAL, "external")])
def test_a_row_of_one_fold_meets_the_main_job_of_that_fold(runs, scored, test_set, split):
    main, row = block_of(results(scored, test_set=test_set).ablations, "No site term")
    ours = within_folds(first_visits(runs, MAIN, split).query("fold == 0"))
    theirs = within_folds(first_visits(runs, "No site term", split))
    assert main.scores.metrics["auc"].value == pytest.approx(ours)
    assert row.tests[0].difference.value == pytest.approx(theirs - ours)


def test_a_method_that_needs_pet_meets_the_main_job_on_people_with_pet(runs, scored):
    main, row = block_of(results(scored).methods, "DiaMond")
    ours, theirs = (
        first_visits(runs, v, "test").dropna(subset="tracer") for v in (MAIN, "DiaMond")
    )
    assert main.scores.people == row.scores.people == len(ours) < 180
    assert main.scores.metrics["auc"].value == pytest.approx(within_folds(ours))
    columns = (column.to_numpy() for column in (ours.ad, theirs.score, ours.score, ours.fold))
    assert row.tests[0].delong_p == pytest.approx(delong(*columns)[1])
    assert row.label == "DiaMond (reimplementation)"
    assert results(scored, "biomarkers").methods.absent == {row.label: "PET defines its label."}
    assert row.label in results(scored, "reliability").methods.absent
    assert {own.scores.people for own in results(scored).common.rows} == {len(ours)}


def test_holm_covers_the_methods_of_every_block_and_no_ablation(scored):
    tests = [row.tests[0] for b in results(scored).methods.blocks for row in b.rows[1:]]
    assert len(tests) == 3
    for name in ("delong_p", "bootstrap_p"):
        expected = multicomp([getattr(test, name) for test in tests], method="holm")[1]
        assert [getattr(test, f"{name}_holm") for test in tests] == pytest.approx(expected)


def test_conversions_threshold_is_the_best_on_validation_people(runs):
    run = runs[0]
    table = first_visits([run], MAIN, "validation", CONVERSION)
    y = Surv.from_arrays(table.event == 1, table.months_to_event)
    case = (table.event == 1) & (table.months_to_event <= 36)
    known = (case | (table.months_to_event > 36)).to_numpy()
    weights = np.where(case, CensoringDistributionEstimator().fit(y).predict_ipcw(y), 1)[known]
    chance = 1 - np.exp(-np.exp(table.score[known]) * CONVERSION.baseline_hazard[36])
    false, true, _ = roc_curve(case[known], chance, sample_weight=weights)
    threshold = read_answers(run.experiment, (CONVERSION,))[0].cuts[0, 0]
    reached = balanced_accuracy_score(case[known], chance >= threshold, sample_weight=weights)
    assert reached == pytest.approx((1 + (true - false).max()) / 2)


def test_failed_runs_are_marked_and_never_averaged_as_if_whole(runs):
    lost = [r for r in only(runs, MAIN, "AnatCL", "No site term") if r.fold == 0]
    lost = [r for r in lost if r.variant != "No site term"] + only(runs, "DiaMond")
    failed = [Failed(r.variant, r.kind, r.protocol, r.fold, "out of memory") for r in lost]
    kept = [r for r in only(runs, MAIN, "AnatCL", "No site term") if r.fold or r.kind == "ablation"]
    found = results(score_study(ORDER, kept, failed, True))
    (block,) = found.methods.blocks
    assert [row.label for row in block.rows] == [
        "Cingulum (fold 0 failed)",
        "AnatCL (reimplementation) (fold 0 failed)",
    ]
    assert (block.scope, block.rows[0].scores.people) == ("folds 1, 2", 120)
    assert found.methods.failed == ["DiaMond"]
    assert "No finished fold is shared" in found.ablations.absent["No site term"]


def test_only_the_row_that_saw_a_cohorts_scans_is_adapted(runs):
    person = first_visits(runs, MAIN, "external").person[0]
    adapted = [changed(run, adapted=frozenset([person])) for run in only(runs, "No site term")]
    scored = score_study(ORDER, only(runs, MAIN) + adapted, [], True)
    for test_set, ending in ((EXTERNAL, " (adapted)"), (HELD_OUT, "")):
        labels = [
            r.label for r in block_of(results(scored, test_set=test_set).ablations, "No site term")
        ]
        assert labels == [MAIN, f"No site term{ending}"]


def test_runs_on_other_splits_are_refused(runs):
    with pytest.raises(InputError, match="people of another fold"):
        score_study(ORDER, [*only(runs, MAIN), replace(only(runs, "AnatCL")[0], fold=1)], [], True)


def test_a_restricted_comparison_leaves_out_none_or_at_least_ten(runs):
    def without_two(run):
        visits = run.experiment.testing.visits
        two = visits.person.isin(visits.person[visits.diagnosis == "AD"].unique()[:2])
        return changed(run, testing=replace(run.experiment.testing, visits=visits[~two]))

    fewer = only(runs, MAIN) + [without_two(run) for run in only(runs, "No site term")]
    for allowed, people in ((True, 58), (False, 50)):
        main, row = block_of(
            results(score_study(ORDER, fewer, [], allowed)).ablations, "No site term"
        )
        assert main.scores.people == row.scores.people == people


def test_pooled_cohorts_get_tables_of_their_own_unless_one_is_too_small(tmp_path):
    cohorts = [("north", 90), ("tiny", 9)]
    _, runs = invented_study(tmp_path, cohorts, ("south", 6), rows={}, heads=[DIAGNOSIS])
    shown = score_study([MAIN], runs, [], True)
    share = results(shown, test_set="north + tiny → north, cross-validation").reference.scores
    expected = within_folds(first_visits(runs, MAIN, "test").query("cohort == 'north'"))
    assert share.metrics["auc"].value == pytest.approx(expected)
    hidden = score_study([MAIN], runs, [], False)
    assert {r.test_set for r in hidden.results} == {"north + tiny, cross-validation"}
    assert "withheld" in hidden.unscored["diagnosis"][0]
