import gzip
import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from cingulum.cohorts.synthetic.atlas import atlas, region_weights
from cingulum.cohorts.synthetic.course import draw_course, draw_visits
from cingulum.cohorts.synthetic.fields import Field, coordinates
from cingulum.cohorts.synthetic.settings import SyntheticSettings
from cingulum.cohorts.synthetic.sites import site
from cingulum.cohorts.synthetic.subject import make_subject

SETTINGS = SyntheticSettings()


def image(subject, kind):
    return nib.Nifti1Image.from_bytes(gzip.decompress(subject.files[subject.visits[0][kind]]))


def test_a_subject_depends_on_seed_and_index_alone():
    subject = make_subject(SETTINGS, 3)
    assert subject == make_subject(SyntheticSettings(subjects=500), 3)
    assert subject.visits == make_subject(SyntheticSettings(voxel_mm=7), 3).visits
    for other in (SyntheticSettings(seed=1), SyntheticSettings(first_site=5)):
        stranger = make_subject(other, 3).visits[0]
        assert all(stranger[key] != subject.visits[0][key] for key in ("subject", "age"))


def test_files_are_whole_heads_in_varied_axes_where_the_truth_says():
    head, axes = atlas(3), set()
    centre = nib.affines.apply_affine(head.affine, ndimage.center_of_mass(head.intracranial))
    for index in range(4):
        subject = make_subject(SETTINGS, index)
        mri, mask = image(subject, "mri"), image(subject, "mask")
        t1, inside = mri.get_fdata(), mask.get_fdata() > 0
        axes.add(nib.aff2axcodes(mri.affine))
        np.testing.assert_array_equal(mri.affine, mask.affine)
        assert 1100 < inside.sum() * 0.6**3 < 1900
        assert inside.sum() == inside[1:-1, 1:-1, 1:-1].sum()
        assert (t1[~inside] > 0.5 * np.median(t1[inside])).sum() > 0.3 * inside.sum()
        to_template = np.array(json.loads(subject.truth[0]["mri_to_template"])) @ mri.affine
        found = nib.affines.apply_affine(to_template, ndimage.center_of_mass(inside))
        assert np.linalg.norm(found - centre) < 2.5
    assert len(axes) == 4


@given(st.integers(0, 999))
def test_a_field_is_its_sum_of_waves_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    field, affine = Field.draw(rng, 2.0, 10), rng.normal(0, 3, (4, 4))
    points = np.moveaxis(coordinates((3, 4, 5), affine), 0, -1)
    waves = np.cos(points @ field.frequencies.T + field.phases)
    expected = 2.0 * np.sqrt(2 / waves.shape[-1]) * waves.sum(-1)
    np.testing.assert_allclose(field.on((3, 4, 5), affine), expected, atol=1e-4)


@given(st.integers(0, 9999), st.integers(1, 60))
def test_disease_only_advances(seed, number):
    course = draw_course(np.random.default_rng(seed), site(number))
    years = np.arange(0, 8.0)
    states = pd.DataFrame([course.state(year) for year in years])
    assert np.isfinite(states).all(axis=None) and (states.diff()[1:] >= 0).all(axis=None)
    stages = [["CN", "MCI", "AD"].index(course.diagnosis(year)) for year in years]
    assert stages == sorted(stages)


@pytest.fixture(scope="module")
def population():
    rng, rows = np.random.default_rng(0), []
    for index in range(2000):
        course = draw_course(rng, site(1 + index % 4))
        visits = draw_visits(rng, course)
        row = vars(course.state(0)) | {"site": index % 4, "age": course.age}
        row |= {"first": course.diagnosis(0), "last": course.diagnosis(visits[-1].days / 365.25)}
        row |= {"days": visits[-1].days, "onset": course.dementia_onset}
        row |= {"rescan": sum(v.days == 0 for v in visits) > 1, "pet": visits[0].pet}
        rows.append(row | {"clinical": sum(not v.mri for v in visits)})
    return pd.DataFrame(rows)


def test_amyloid_comes_before_atrophy(population):
    early = population[population["onset"].between(9, 13)]
    assert (early["centiloid"] > 24).mean() > 0.7
    assert early["disease_years"].median() < 0.1
    assert population["disease_years"][population["first"] == "AD"].median() > 6


def test_has_the_gaps_of_a_real_study(population):
    assert 0.15 < population["rescan"].mean() < 0.35
    assert 0.65 < population["pet"].mean() < 0.85
    assert 0.05 < (population["days"] == 0).mean() < 0.2
    assert population["clinical"].mean() > 1
    mci = population[population["first"] == "MCI"]
    converted = mci["last"] == "AD"
    assert 0.25 < converted.mean() < 0.5
    assert np.isfinite(mci["onset"][~converted]).mean() > 0.2  # censored before converting
    shares = (population["first"] == "AD").groupby(population["site"]).mean()
    assert shares.max() > 2 * shares.min()


def test_even_the_truth_does_not_give_the_diagnosis(population):
    labelled = population[population["first"] != "MCI"]
    auc = {
        c: roc_auc_score(labelled["first"] == "AD", labelled[c]) for c in ("age", "disease_years")
    }
    assert auc["age"] < 0.68 and 0.88 < auc["disease_years"] < 0.96


@pytest.mark.parametrize(
    ("region", "labels", "share"),
    [
        ("hippocampus", [17, 53, 18, 54, 1016, 2016], 0.7),  # with amygdala and parahippocampus
        ("cortex", range(1000, 2036), 0.9),
        ("amyloid", range(1000, 2036), 0.85),
    ],
)
def test_regions_lie_where_a_public_atlas_has_them(real_data, region, labels, share):
    aseg = nib.load(real_data / "mni/MNI152_aparc_aseg.nii.gz").slicer[::2, ::2, ::2]
    weights, parts = region_weights(region, aseg.shape, aseg.affine), aseg.get_fdata()
    # The atlas's cortex is a thin ribbon, so only what it calls grey matter is compared.
    grey = ~np.isin(parts, [0, 2, 41])
    assert weights[np.isin(parts, labels)].sum() > share * weights[grey].sum()
    assert weights[np.isin(parts, [7, 8, 46, 47])].sum() < 0.01  # cerebellum
