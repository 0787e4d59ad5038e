import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.metrics import mutual_info_score

from cingulum.imaging.correlation import correlation
from cingulum.imaging.information import mutual_information
from cingulum.imaging.motion import rotation
from cingulum.imaging.registration import register_t1
from cingulum.imaging.volume import Volume
from support.heads import T1_POSE
from support.pet import error_mm, rigid

vectors = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array)


@given(vectors)
def test_rotation_matches_scipy(vector):
    assert rotation(vector) == pytest.approx(Rotation.from_rotvec(vector).as_matrix())


def test_correlation_is_pearsons_or_the_multiple_one():
    random = np.random.default_rng(0)
    patterns = random.normal(size=(2, 500))
    values = 3 - patterns[0] + patterns[1] + random.normal(size=500)
    assert correlation(values, patterns[:1]) == pytest.approx(
        np.corrcoef(values, patterns[0])[0, 1]
    )
    design = np.column_stack([np.ones(500), *patterns])
    fitted = design @ np.linalg.lstsq(design, values)[0]
    assert correlation(values, patterns) == pytest.approx(np.corrcoef(values, fitted)[0, 1])


def test_mutual_information_and_its_slope():
    random = np.random.default_rng(0)
    rows = random.integers(0, 4, 400)
    groups = (rows + (random.random(400) < 0.3)) % 4
    # Groups four bins apart share no bin, so the spline window loses nothing.
    assert mutual_information(rows, 4.0 * groups, 16)[0] == pytest.approx(
        mutual_info_score(rows, groups)
    )
    columns, way = rows + random.uniform(1, 5, 400), 1e-5 * random.normal(size=400)
    more, less = (mutual_information(rows, columns + step, 16)[0] for step in (way, -way))
    assert mutual_information(rows, columns, 16)[1] @ way == pytest.approx((more - less) / 2, 1e-3)


@settings(max_examples=15)
@given(vectors, vectors)
def test_a_head_is_found_wherever_it_lies(visit, turn, shift):
    motion = rigid(30 * turn, 150 * shift)
    brain = Volume(visit.mri * visit.mask, motion @ visit.affine)
    found = register_t1(brain, brain.holding(visit.mask), brain)
    assert error_mm(found, motion @ T1_POSE) < 1
