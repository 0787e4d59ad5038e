import numpy as np
import pytest
import SimpleITK as sitk

from cingulum.imaging.bias import bias_field
from cingulum.imaging.reading import open_scan, read_mask
from cingulum.imaging.volume import Volume
from support.heads import synthetic_t1


def planted(shape):
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    return np.exp(0.25 * x + 0.2 * y * z - 0.2 * z**2).astype(np.float32)


def test_the_field_matches_simpleitk():
    head, mask, affine = synthetic_t1(voxel_mm=8)
    head = head * planted(head.shape)
    image = sitk.GetImageFromArray(head)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.Execute(image, sitk.GetImageFromArray(mask.astype(np.uint8)))
    theirs = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image))[mask]
    ours = np.log(bias_field(Volume(head, affine), mask))[mask]
    assert theirs.std() > 0.08
    assert (ours - theirs).std() < 0.01


def test_a_known_field_is_removed_from_a_real_head(real_data):
    with open_scan(str(real_data / "ixi_2mm/IXI013-HH-1212_T1.nii.gz")) as scan:
        head = scan.frame()
    mask = read_mask(str(real_data / "ixi_2mm/IXI013-HH-1212_T1_DLMUSE.nii.gz")).data
    field = planted(mask.shape)
    found = bias_field(head.holding(head.data * field), mask) / bias_field(head, mask)
    assert np.log(field[mask]).std() > 0.08
    assert np.log(found / field)[mask].std() < 0.015


def test_a_flat_image_has_no_field():
    flat = Volume(np.ones((9, 9, 9), np.float32), np.eye(4))
    assert bias_field(flat, flat.data > 0) == pytest.approx(1)
