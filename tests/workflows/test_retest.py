import numpy as np
import pandas as pd
import pingouin
import pytest
from scipy.special import expit
from scipy.stats import variation

from cingulum.workflows.evaluation import Answers
from cingulum.workflows.retest import score_retest
from support.invented_study import DIAGNOSIS, invented_visits


def visits(people=60):
    table = invented_visits("north", people, 0)
    noise = np.random.default_rng(1).normal(0, 0.2, len(table))
    fold = pd.factorize(table.person)[0] // 3 % 2
    return table.assign(fold=fold, logit=(table.disease + noise) * (1 + 2 * fold))


def metrics(table, fewest=0):
    chances = expit(table.logit.to_numpy()[:, None] * [-1, 1])
    answers = Answers(DIAGNOSIS.target, table, chances, np.full(chances.shape, 0.5))
    return score_retest(answers, fewest).metrics


def expected(table):
    day = table[table.days == 0].assign(scan=lambda t: t.groupby("person").cumcount())
    wide = day.pivot(index="person", columns="scan", values="logit")
    pairs = wide.dropna()
    long = pairs.reset_index().melt("person")
    iccs = pingouin.intraclass_corr(long, "person", "scan", "value")
    change = table[table.days > 0].set_index("person").logit - wide[0]
    patients = change[table.groupby("person").diagnosis.first() == "AD"]
    return {
        "icc": iccs.ICC[iccs.Type.isin(["ICC3", "ICC(C,1)"])].item(),
        "within_subject_cv": np.sqrt(np.mean(variation(expit(pairs), axis=1, ddof=1) ** 2)),
        "srm": change.mean() / change.std(),
        "srm:AD": patients.mean() / patients.std(),
        "atrophy_sensitivity": (patients > 1.96 * np.sqrt(2 * pairs.var(axis=1).mean())).mean(),
    }


def test_reliability_equals_pingouin_within_folds():
    table = visits()
    means = pd.DataFrame(expected(own) for _, own in table.groupby("fold")).mean()
    found = metrics(table)
    assert {name: found[name].value for name in means.index} == pytest.approx(means.to_dict())


def test_a_fold_without_rescans_is_named():
    table = visits()
    found = metrics(table[(table.fold == 0) | ~table.duplicated(["person", "days"])])
    assert found["icc"].value == pytest.approx(expected(table[table.fold == 0])["icc"])
    assert "without fold 1" in found["icc"].reason and not found["srm"].reason


def test_one_mri_on_two_rows_or_in_two_cohorts_is_no_rescan():
    table = visits()
    second_pet = table[table.days == 0].drop_duplicates("person")
    elsewhere = table.assign(cohort="other", mri_volume=table.mri_volume + "x", logit=0.0)
    more = pd.concat([table, second_pet, elsewhere], ignore_index=True)
    for name in ("icc", "srm", "atrophy_sensitivity"):
        assert metrics(more)[name] == metrics(table)[name]


def test_change_is_per_year_and_needs_half_a_year():
    table = visits().assign(fold=0)
    slower = table.copy()
    first, later = table.index[0], table.index[table.days > 0][0]
    slower.loc[later, ["days", "logit"]] = 1460, 2 * table.logit[later] - table.logit[first]
    assert metrics(slower)["srm"].value == pytest.approx(metrics(table)["srm"].value)
    assert "180 days" in metrics(table.assign(days=table.days / 5))["srm"].reason


def test_what_the_scans_cannot_support_is_undefined_or_withheld():
    found = metrics(visits().drop_duplicates(["person", "days"]))
    for name in ("icc", "within_subject_cv", "atrophy_sensitivity"):
        assert (found[name].value, found[name].reason) == (
            None,
            "no subject has two MRIs of one day",
        )
    assert found["srm"].value is not None
    found = metrics(visits(24), fewest=10)
    assert found["srm"].value is not None
    assert all("withheld" in found[name].reason for name in ("srm:AD", "atrophy_sensitivity"))
