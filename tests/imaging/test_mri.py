import itertools

import nibabel as nib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from cingulum.imaging.template import grid, template_mask
from cingulum.imaging.volume import Volume
from support.heads import T1_POSE, dice, moved_head, prepare, synthetic_t1
from support.pet import error_mm, save


def prepared(folder, head, mask, affine, **options):
    mask = None if mask is None else save(folder / "mask.nii", mask, affine)
    return prepare(mri=save(folder / "t1.nii", head, affine), mask=mask, **options)["mri"]


def test_a_head_comes_to_the_template_as_z_scores(visit):
    scan = visit.scans["mri"]
    inside = scan.volume != 0
    assert scan.problems == []
    assert (scan.volume.shape, scan.volume.dtype) == (grid(6)[0], np.float32)
    assert (scan.volume[inside].mean(), scan.volume[inside].std()) == pytest.approx(
        (0, 1), abs=1e-4
    )
    assert (inside != template_mask(6)).sum() < 0.1 * inside.sum()
    assert error_mm(np.linalg.inv(scan.to_template), T1_POSE) < 1
    assert scan.measures["brain_ml"] == pytest.approx(1887 * np.linalg.det(T1_POSE), rel=0.03)


def test_a_left_marker_stays_left_in_all_48_axis_orders(visit, tmp_path):
    left = np.linalg.inv(visit.affine) @ T1_POSE @ [-30, -10, 30, 1]
    marked = visit.mri.copy()
    marked[tuple(slice(int(i), int(i) + 2) for i in left[:3])] *= 3
    for order in itertools.permutations(range(3)):
        for flips in itertools.product((1, -1), repeat=3):
            head, mask = (
                nib.Nifti1Image(data.astype(np.float32), visit.affine).as_reoriented(
                    np.column_stack([order, flips])
                )
                for data in (marked, visit.mask)
            )
            scan = prepared(tmp_path, head.dataobj, mask.dataobj, head.affine)
            brightest = Volume(scan.volume == scan.volume.max(), grid(6)[1]).points()
            assert brightest[:, 0] == pytest.approx([-30, -10, 30], abs=8)
            assert np.array_equal(scan.mask.data, mask.dataobj)
            assert scan.mask.affine == pytest.approx(head.affine)


def test_the_result_does_not_depend_on_threads_or_earlier_work(visit):
    with threadpool_limits(4):
        again = prepare(**visit.files, tracer="AV45")
    for modality, scan in visit.scans.items():
        assert np.array_equal(again[modality].volume, scan.volume)
        assert again[modality].measures == scan.measures


@pytest.mark.parametrize("change", ["tiny units", "huge units", "nan", "long neck"])
def test_what_should_not_matter_does_not(visit, tmp_path, change):
    head, mask, affine = visit.mri, visit.mask, visit.affine
    if change.endswith("units"):
        head = head * (1e-9 if change == "tiny units" else 1e9)
    elif change == "nan":
        head = np.where(head < 3, np.nan, head)
    else:
        head = np.pad(head, [(0, 0), (0, 0), (30, 0)], constant_values=80)
        mask = np.pad(mask, [(0, 0), (0, 0), (30, 0)])
        affine = affine @ nib.affines.from_matvec(np.eye(3), [0, 0, -30])
    scan = prepared(tmp_path, head, mask, affine)
    assert scan.problems == []
    assert scan.volume == pytest.approx(visit.scans["mri"].volume, abs=0.02)


def test_a_stripped_brain_keeps_its_outline(visit, tmp_path):
    scan = prepared(tmp_path, visit.mri * visit.mask, None, visit.affine)
    assert scan.problems == []
    assert np.array_equal(scan.mask.data, visit.mask)
    assert error_mm(scan.to_template, visit.scans["mri"].to_template) < 0.3


def test_a_sheared_header_is_followed(visit, tmp_path):
    shear = np.eye(4) + np.diag([0, 0.2, 0], 1)
    scan = prepared(tmp_path, visit.mri, visit.mask, shear @ visit.affine)
    assert error_mm(scan.to_template @ shear @ T1_POSE, np.eye(4)) < 1


def test_detail_finer_than_the_grid_does_not_alias(tmp_path):
    head, mask, affine = synthetic_t1(np.eye(4), voxel_mm=2)
    stripes = 1 + 0.2 * np.cos(2 * np.pi * 2 * np.arange(len(head)) / 7)[:, None, None]
    plain, striped = (
        prepared(tmp_path, (data - 60) / 30, mask, affine, space="mni", voxel_mm=8).volume
        for data in (head, head * stripes)
    )
    assert np.std((striped - plain)[plain != 0]) < 0.05  # sampling alone leaves about 0.6


def test_a_real_head_is_masked_and_comes_back_from_30_degrees_and_40_mm(real_data, tmp_path):
    path = real_data / "ixi_2mm/IXI175-HH-1570_T1.nii.gz"  # with the largest ventricles
    scan = prepare(mri=path)["mri"]
    file, motion = moved_head(path, tmp_path, seed=3)
    moved = prepare(mri=file)["mri"]
    assert scan.problems == moved.problems == []
    assert dice(scan, path) >= 0.97
    assert error_mm(moved.to_template @ motion @ np.linalg.inv(scan.to_template), np.eye(4)) < 0.6


@pytest.mark.parametrize(
    "name", ["t1/studyforrest_T1w_half.nii.gz", "ixi_4mm/IXI015-HH-1258_T1.nii.gz"]
)
def test_defaced_long_necked_and_coarse_heads_pass(real_data, name):
    assert prepare(mri=real_data / name)["mri"].problems == []
