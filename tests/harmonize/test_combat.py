import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.harmonize.combat import Batch, fit_combat
from cingulum.records.errors import InputError
from support.combat import by_neurocombat


def adjust(data, labels, covariates, **options):
    """Fit on `data` [scans, features] and return it adjusted, by the formula in `Combat`."""
    x = covariates - covariates.mean(0)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    batches = [Batch(rows.tolist(), x[rows], **options) for rows in members]
    combat = fit_combat(data.__getitem__, batches, map, dtype=np.float64)
    adjusted = data.copy()
    for slot, rows in enumerate(members):
        residuals = data[rows][:, combat.voxels] - combat.mean - x[rows] @ combat.slopes
        adjusted[np.ix_(rows, combat.voxels)] += (
            residuals * combat.stretch[slot] - combat.offset[slot]
        )
    return adjusted


def simulate(seed, sizes, features=50, covariates=2):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(labels[:, None] / 2, 1, (len(labels), covariates))
    shift = rng.normal(0, 1, (len(sizes), features))[labels]
    scale = rng.uniform(0.5, 2, (len(sizes), features))[labels]
    noise = rng.normal(size=shift.shape)
    return 10 + x @ rng.normal(size=(covariates, features)) + shift + scale * noise, labels, x


@pytest.mark.parametrize("form", ["adjusted", "unadjusted"])
def test_equals_r(real_data, form):
    folder = real_data / "tables/combat"
    data = pd.read_csv(folder / "testdata.csv").to_numpy(float).T
    expected = pd.read_csv(folder / f"testdata_combat_parametric_{form}_r.csv").to_numpy(float).T
    covariates = np.tile([1.0, 0.0], 5)[:, None][:, : int(form == "adjusted")]
    assert data.shape == (10, 200)
    assert np.abs(adjust(data, np.repeat([1, 2], 5), covariates) - expected).max() < 1e-4


def test_equals_neurocombat_on_real_volumes_from_three_sites(real_data):
    table = pd.read_csv(real_data / "tables/ixi_roi_volumes_3sites.csv").rename(columns=str.lower)
    covariates = np.column_stack([table["age"], table["sex"] == "M"]).astype(float)
    data = table.select_dtypes("number").drop(columns="age").to_numpy(float)
    data = data[:, data.std(0) > 0]
    labels = table["site"].to_numpy()
    assert len(set(labels)) == 3 and data.shape[1] > 100 and covariates.std(0).all()
    difference = adjust(data, labels, covariates) - by_neurocombat(data, labels, covariates)
    assert np.abs(difference / data.std(0)).max() < 1e-4


@given(st.integers(0, 999), st.lists(st.integers(6, 70), min_size=2, max_size=4), st.integers(0, 3))
def test_equals_neurocombat_for_any_batches(seed, sizes, covariates):
    problem = simulate(seed, sizes, covariates=covariates)
    np.testing.assert_allclose(adjust(*problem), by_neurocombat(*problem), atol=2e-4)


def test_constant_and_mostly_absent_voxels_pass_through_and_change_no_other():
    data, labels, x = simulate(0, [12, 15])
    rare = np.where(np.arange(27) % 3 == 0, data[:, 0], np.nan)
    extra = np.column_stack([np.full(27, 0.1), np.zeros(27), np.full(27, np.nan), rare])
    adjusted = adjust(np.hstack([extra, data]), labels, x)
    np.testing.assert_array_equal(adjusted[:, :4], extra)
    np.testing.assert_allclose(adjusted[:, 4:], adjust(data, labels, x), atol=1e-6)


def test_missing_voxels_do_not_weaken_a_protected_effect():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 300)
    disease = (rng.random(600) < np.where(labels, 0.8, 0.2)).astype(float)[:, None]
    data = 2 * disease + 3 * labels[:, None] + rng.normal(size=(600, 100))
    data[rng.random(data.shape) < 0.35] = np.nan
    adjusted = np.nanmean(adjust(data, labels, disease), axis=1)
    effect, site, _ = np.linalg.lstsq(np.column_stack([disease, labels, np.ones(600)]), adjusted)[0]
    assert effect == pytest.approx(2, abs=0.08)
    assert site == pytest.approx(0, abs=0.08)


@given(st.integers(0, 999))
def test_constant_and_redundant_covariates_change_nothing(seed):
    data, labels, x = simulate(seed, [11, 13])
    padded = np.column_stack([x, 70.1 - x[:, 0] / 3, np.full(24, 70.1)])
    np.testing.assert_allclose(adjust(data, labels, padded), adjust(data, labels, x), atol=1e-4)


def test_mean_only_moves_every_scan_of_a_batch_alike():
    data, labels, x = simulate(1, [40, 40])
    change = adjust(data, labels, x, mean_only=True) - data
    assert np.ptp(change[:40], axis=0).max() < 1e-9
    design = np.column_stack([labels, x, np.ones(80)])
    before, after = (np.abs(np.linalg.lstsq(design, y)[0][0]).mean() for y in (data, data + change))
    assert after < 0.15 * before


def test_nothing_varying_is_refused():
    with pytest.raises(InputError, match="no voxels that vary"):
        adjust(np.ones((20, 5)), np.repeat([0, 1], 10), np.zeros((20, 0)))


def test_memory_does_not_grow_with_the_number_of_scans():
    def peak(per_batch):
        x = np.random.default_rng(0).normal(size=(per_batch, 2))
        batches = [Batch(range(b * per_batch, (b + 1) * per_batch), x - x.mean(0)) for b in (0, 1)]
        tracemalloc.start()
        fit_combat(lambda seed: np.random.default_rng(seed).random(40_000), batches, map)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    small, large = peak(70), peak(350)
    assert large < 1.1 * small
    assert large < 0.1 * 700 * 40_000 * 8
