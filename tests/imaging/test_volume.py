import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from cingulum.imaging.volume import Volume, transform
from support.pet import rigid


@given(st.integers(0, 1000))
def test_gradient_sampling_matches_scipy_and_finite_differences(seed):
    random = np.random.default_rng(seed)
    affine = rigid(30 * random.normal(size=3), random.normal(size=3)) @ np.diag([1, 2, 3, 1])
    affine[0, 1] += 0.3
    volume = Volume(random.random((5, 6, 7), np.float32), affine)
    index = random.integers(-1, 7, (3, 50)) + random.uniform(0.1, 0.9, (3, 50))
    points = transform(affine, index)
    values, gradient = volume.sample_with_gradient(points)
    expected = ndimage.map_coordinates(volume.data, index, order=1, mode="nearest")
    assert values == pytest.approx(expected, abs=1e-5)
    for axis, step in enumerate(0.01 * np.eye(3)[..., None]):
        slope = (volume.sample(points + step) - volume.sample(points - step)) / 0.02
        assert gradient[axis] == pytest.approx(slope, abs=1e-3)


def test_blur_matches_scipy_and_thinning_keeps_positions():
    data = np.pad(np.random.default_rng(0).random((9, 8, 7), np.float32), 14)
    volume = Volume(data, np.diag([1.0, 2, 4, 1]))
    expected = ndimage.gaussian_filter(data, (3, 1.5, 0.75))
    thinned = volume.blurred(3, voxel_mm=4)
    assert thinned.data == pytest.approx(expected[::4, ::2], abs=1e-3)
    assert thinned.centre() == pytest.approx(volume.centre(), abs=0.01)
