import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cingulum.learning.augment import DRAWS, augment, blur, resample
from cingulum.learning.settings import Augmentation, FinetuneSettings, PretrainSettings

VOLUME = np.random.default_rng(0).normal(size=(9, 12, 10)).astype(np.float32)
STILL = {"flip": False, "rotation_degrees": 0, "crop_mm": None, "shift_mm": 0}
STILL |= {"blur_voxels": 0, "intensity": 0}


def views_of(volume, count=60, **changes):
    draws = np.random.default_rng(1).random((count, DRAWS))
    volumes = torch.tensor(volume).float().expand(count, *volume.shape)
    return augment(volumes, draws, Augmentation(**STILL | changes), 2.0).numpy()


@given(st.integers(0, 999), st.tuples(*[st.integers(1, 11)] * 3))
def test_resampling_matches_scipy(seed, size):
    generator = np.random.default_rng(seed)
    turn, centre = (
        Rotation.from_rotvec(generator.normal(size=3)).as_matrix(),
        9 * generator.random(3),
    )
    offset = centre - turn @ (np.array(size) - 1) / 2
    expected = ndimage.affine_transform(VOLUME, turn, offset, size, order=1, mode="grid-constant")
    found = resample(torch.tensor(VOLUME)[None], turn[None], centre[None], size)
    np.testing.assert_allclose(found[0], expected, atol=2e-5)


def test_blur_matches_scipy_with_a_sigma_for_each_volume():
    sigmas = np.array([0.05, 0.6, 1.5])
    found = blur(torch.tensor(VOLUME).expand(3, *VOLUME.shape), sigmas, 3)
    expected = [ndimage.gaussian_filter(VOLUME, s, mode="constant", radius=3) for s in sigmas]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_only_left_and_right_are_flipped_and_only_if_asked():
    assert np.allclose(views_of(VOLUME), VOLUME, atol=1e-4)
    views = views_of(VOLUME, flip=True)
    same, mirrored = (np.abs(views - v).max(axis=(1, 2, 3)) < 1e-4 for v in (VOLUME, VOLUME[::-1]))
    assert (same ^ mirrored).all() and 0.3 < mirrored.mean() < 0.7


def test_crops_are_sharp_cubes_from_anywhere_inside():
    positions = np.arange(VOLUME.size).reshape(VOLUME.shape)
    views = views_of(positions, crop_mm=16)
    corners = np.array(np.unravel_index(views[:, 0, 0, 0].round().astype(int), VOLUME.shape))
    for view, (x, y, z) in zip(views, corners.T, strict=True):
        np.testing.assert_allclose(view, positions[x : x + 8, y : y + 8, z : z + 8], atol=1e-2)
    assert [set(axis) for axis in corners] == [set(range(n - 7)) for n in VOLUME.shape]


def test_shifts_reach_equally_far_both_ways():
    dot = np.zeros((9, 9, 9))
    dot[4, 4, 4] = 1
    moved = np.argwhere(views_of(dot, shift_mm=4) > 0.99)[:, 1:] - 4
    assert len(moved) == 60 and [set(axis) for axis in moved.T] == [{-2, -1, 0, 1, 2}] * 3


def test_rotations_are_rigid_and_stay_within_their_limit():
    # The slopes of a turned ramp are a row of the rotation.
    ramps = [views_of(ramp, rotation_degrees=10) for ramp in np.indices((7, 7, 7))]
    turns = np.stack([r[:, [4, 3, 3], [3, 4, 3], [3, 3, 4]] - r[:, [3], 3, 3] for r in ramps], 1)
    assert np.linalg.det(turns) == pytest.approx(1, abs=1e-4)
    assert 8 < np.degrees(Rotation.from_matrix(turns).magnitude()).max() <= 10


def test_gain_and_offset_stay_within_their_limit():
    views = views_of(VOLUME, intensity=0.1).reshape(60, -1)
    gain, offset = np.polyfit(VOLUME.ravel(), views.T, 1)
    for change in (gain - 1, offset):
        assert -0.1 <= change.min() < -0.08 and 0.08 < change.max() <= 0.1


@pytest.mark.parametrize("stage", [PretrainSettings, FinetuneSettings])
def test_pet_gets_no_gain_or_offset_unless_asked(stage):
    assert stage().pet.intensity == stage(pet={"flip": False}).pet.intensity == 0
