import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cingulum.inference.domain import Domain, Spread, _range


@given(st.integers(0, 1000), st.sampled_from([20, 128]))
def test_a_spread_passes_new_people_and_flags_strangers(seed, people):
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(40, 200))
    training, new = (random.normal(size=(n, 40)) @ mixing for n in (people, 100))
    spread = Spread.of(training)
    assert sum(map(spread.is_far, new)) <= 3
    assert all(map(spread.is_far, new + 3 * new.std(axis=0)))


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1), st.sampled_from([1e-3, 1, 50]))
def test_a_range_holds_the_central_values(values, unit):
    values = pd.Series(values) * unit
    low, high = _range(values)
    assert low <= values.quantile(0.01) + 1e-6
    assert high >= values.quantile(0.99) - 1e-6


def test_a_range_is_no_ones_exact_age():
    assert _range(pd.Series([61.37, 61.37, 75.0, 88.62, 88.62])) == (61, 89)


def test_only_values_well_outside_a_range_are_flagged():
    domain = Domain(ranges={"age": (60, 90)})
    flagged = [bool(domain.visit_flags(pd.Series({"age": a}), ["mri"])) for a in (56, 58, None, 94)]
    assert flagged == [True, False, False, True]


def test_a_model_of_other_preprocessing_is_flagged():
    (flag,) = Domain(preprocessing=0).visit_flags(pd.Series(), ["mri"])
    assert "preprocessing" in flag
