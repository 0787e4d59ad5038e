import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cingulum.harmonize.histogram import QUANTILES, landmarks, match_histogram
from cingulum.records.errors import InputError

REFERENCE = np.linspace(-1, 1, len(QUANTILES)) ** 3 + np.linspace(0, 1, len(QUANTILES))


def match(values, own):
    values, own, to = (torch.tensor(a, dtype=torch.float32) for a in (values, own, REFERENCE))
    return match_histogram(values[None], own[None], to)[0].numpy()


def test_landmarks_are_quantiles_of_the_brain_at_the_stored_precision():
    brain = np.random.default_rng(0).normal(size=20_000).astype(np.float32)
    volume = np.concatenate([brain, np.zeros(50_000, np.float32)])
    np.testing.assert_allclose(landmarks(volume), np.quantile(brain, QUANTILES), atol=3e-3)
    np.testing.assert_array_equal(landmarks(volume), landmarks(volume.astype(np.float16)))


@pytest.mark.parametrize("volume", [np.zeros(9), np.ones(9), np.r_[np.arange(999.0), np.nan]])
def test_a_scan_without_a_histogram_is_refused(volume):
    with pytest.raises(InputError, match="Set it aside"):
        landmarks(volume)


@given(st.integers(0, 999), st.floats(0.3, 5))
def test_equals_interpolation_between_the_landmarks(seed, skew):
    values = np.random.default_rng(seed).gamma(1 + skew, size=2000)
    own = landmarks(values)
    inner = values[(values >= own[0]) & (values <= own[-1])]
    np.testing.assert_allclose(match(inner, own), np.interp(inner, own, REFERENCE), atol=1e-5)


@given(st.lists(st.integers(-3, 3), min_size=11, max_size=11).filter(lambda v: min(v) < max(v)))
def test_equal_landmarks_keep_the_order_and_the_tails_stay_moderate(marks):
    own = np.sort(marks).astype(float)
    span = own[-1] - own[0]
    matched = match(np.linspace(own[0] - span, own[-1] + span, 301), own)
    assert (np.diff(matched) > 0).all()
    height = np.ptp(REFERENCE)
    np.testing.assert_allclose(matched[[0, -1]], REFERENCE[[0, -1]] + [-height, height], atol=0.01)


def test_large_scans_in_a_batch_each_get_their_own_map():
    values = np.random.default_rng(0).gamma([[2], [9]], size=(2, 200_001))
    own = np.quantile(values, np.linspace(0, 1, len(QUANTILES)), axis=1).T
    matched = match_histogram(*(torch.tensor(a).float() for a in (values, own, REFERENCE)))
    for ours, scan, marks in zip(matched, values, own, strict=True):
        np.testing.assert_allclose(ours, np.interp(scan, marks, REFERENCE), atol=1e-5)
