import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pingouin import multicomp

from cingulum.metrics.bootstrap import Bootstrap
from cingulum.metrics.classification import auc
from cingulum.metrics.comparison import bootstrap_p, delong, delong_covariance, difference, holm
from cingulum.metrics.weights import Measure, Undefined


def test_delong_equals_proc(real_data):
    data = pd.read_csv(real_data / "tables/aSAH.csv")
    expected = pd.read_csv(real_data / "tables/aSAH_delong_expected.csv")
    label = (data.outcome == "Poor").to_numpy()
    assert len(expected) == 15
    for quantity, first, second, value in expected.itertuples(index=False):
        scores = data[[first, first if pd.isna(second) else second]].to_numpy().T
        aucs, covariance = delong_covariance(label, scores)
        z, p = delong(label, *scores, np.zeros(len(label)))
        margin = 1.959963984540054 * covariance[0, 0] ** 0.5
        ours = {
            "auc": aucs[0],
            "auc_ci95_low": aucs[0] - margin,
            "auc_ci95_high": aucs[0] + margin,
            "variance": covariance[0, 0],
            "covariance": covariance[0, 1],
            "paired_z": z,
            "paired_p": p,
        }
        assert ours[quantity] == pytest.approx(value, rel=1e-10)


@pytest.mark.parametrize("folds", [1, 4])
def test_the_two_tests_agree(folds):
    rng = np.random.default_rng(1)
    label, fold = rng.random(400) < 0.4, np.arange(400) % folds
    a = label + rng.normal(size=400)
    b = a + 0.5 * rng.normal(size=400)
    bootstrap = Bootstrap(fold)
    gap = difference(*(bootstrap.draws(Measure(auc, label, score)) for score in (a, b)))
    z, p = delong(label, a, b, fold)
    assert gap.value / gap.samples.std() == pytest.approx(z, rel=0.08)
    assert bootstrap_p(gap) == pytest.approx(p, abs=0.04)
    assert delong(label, b, a, fold) == pytest.approx((-z, p))


def test_equal_rankings_do_not_differ_and_no_variance_is_undefined():
    score, fold = np.arange(20.0), np.zeros(20)
    label = score > 9
    draws = [Bootstrap(fold).draws(Measure(auc, label, s)) for s in (score, 2 * score, -score)]
    assert delong(label, score, 2 * score, fold) == (0, 1)
    assert bootstrap_p(difference(draws[0], draws[1])) == 1
    with pytest.raises(Undefined, match="no variance"):
        delong(label, score, -score, fold)
    with pytest.raises(Undefined, match="no variance"):
        bootstrap_p(difference(draws[0], draws[2]))


@given(st.lists(st.floats(0, 1).map(lambda p: round(p, 2)), min_size=1, max_size=8))
def test_holm_equals_pingouin(p_values):
    undefined, *adjusted = holm([None, *p_values])
    assert undefined is None
    assert adjusted == pytest.approx(multicomp(p_values, method="holm")[1])
