from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.imaging.reading import companions, open_scan, read_mask
from cingulum.records.errors import InputError
from support.dicom import write_series
from support.pet import rigid, save

DATA = np.random.default_rng(0).integers(1, 200, (10, 12, 14)).astype(np.float32)
AFFINE = rigid((10, -8, 5), (-9, 4, 20)) @ np.diag([1.0, 2, 3, 1])


def read(path, assume_axes=None):
    with open_scan(str(path), assume_axes) as scan:
        return scan.only_frame()


def assert_is_the_original(volume):
    assert volume.data == pytest.approx(DATA, abs=0.01)
    assert volume.affine == pytest.approx(AFFINE, abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nib.Nifti1Image, "scan.nii"),
        (nib.Nifti1Image, "SCAN 1.NII.GZ"),
        (nib.Nifti2Image, "scan.nii.gz"),
        (nib.Nifti1Pair, "scan.hdr"),
        (nib.Nifti1Pair, "scan.img.gz"),
        (nib.MGHImage, "scan.mgz"),
        (nib.Spm2AnalyzeImage, "scan.img"),
    ],
)
def test_every_format_gives_the_same_volume(tmp_path, kind, name):
    turned = nib.Nifti1Image(DATA, AFFINE).as_reoriented([[1, -1], [2, 1], [0, -1]])
    kind(np.asarray(turned.dataobj), turned.affine).to_filename(tmp_path / name)
    assert_is_the_original(read(tmp_path / name))
    others = {str(path) for path in tmp_path.iterdir() if path.name != name}
    assert others <= set(companions(str(tmp_path / name)))


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "<u2", "<f8"])
def test_types_scaling_and_trailing_axes(tmp_path, dtype):
    header = nib.Nifti1Header(endianness=dtype[0])
    image = nib.Nifti1Image(DATA[..., None, None] + 0.001, AFFINE, header)
    image.set_data_dtype(dtype)
    nib.save(image, tmp_path / "scan.nii")
    assert_is_the_original(read(tmp_path / "scan.nii"))


def test_metres_become_millimetres(tmp_path):
    image = nib.Nifti1Image(DATA, np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE)
    image.header.set_xyzt_units("meter", "sec")
    nib.save(image, tmp_path / "scan.nii")
    assert_is_the_original(read(tmp_path / "scan.nii"))


@pytest.mark.parametrize(
    ("kind", "name"), [(nib.AnalyzeImage, "scan.img"), (nib.Nifti1Image, "scan.nii")]
)
def test_a_file_without_orientation_needs_the_users_word(tmp_path, kind, name):
    kind(DATA[::-1], None).to_filename(tmp_path / name)
    with pytest.raises(InputError, match=r"which side is left.*assume_axes"):
        read(tmp_path / name)
    assert np.array_equal(read(tmp_path / name, "LAS").data, DATA)


def test_stated_orientation_beats_the_assumed_one(tmp_path):
    assert_is_the_original(read(save(tmp_path / "scan.nii", DATA, AFFINE), "LPI"))


def test_mgh_without_its_ras_flag_is_refused(tmp_path):
    stored = bytearray(nib.MGHImage(DATA, AFFINE).to_bytes())
    stored[28:30] = b"\0\0"
    (tmp_path / "scan.mgh").write_bytes(stored)
    with pytest.raises(InputError, match="which side is left"):
        read(tmp_path / "scan.mgh")


def test_mirrored_qform_and_sform_are_refused(tmp_path):
    image = nib.Nifti1Image(DATA, AFFINE)
    image.set_qform(np.diag([-1, 1, 1, 1]) @ AFFINE, 1)
    nib.save(image, tmp_path / "scan.nii")
    with pytest.raises(InputError, match="disagree on which side"):
        read(tmp_path / "scan.nii")


@pytest.mark.parametrize(
    ("data", "affine", "reason"),
    [
        (DATA[:, :, 0], AFFINE, "flat"),
        (np.stack([DATA, DATA], -1), AFFINE, "holds 2 volumes"),
        (DATA.astype(np.complex64), AFFINE, "complex"),
        (DATA, np.diag([1000, 1000, 1000, 1]), "sizes and units"),
    ],
)
def test_what_is_no_single_head_is_refused(tmp_path, data, affine, reason):
    nib.save(nib.Nifti1Image(data, affine), tmp_path / "scan.nii")
    with pytest.raises(InputError, match=reason):
        read(tmp_path / "scan.nii")


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    header = nib.Nifti1Image(DATA, AFFINE).header
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "scan.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="too large"):
        read(tmp_path / "scan.nii")


@given(st.sampled_from(["scan.nii", "scan.nii.gz", "scan.mgz"]), st.floats(0, 0.97))
def test_a_file_that_is_cut_short_is_refused(tmp_path_factory, name, share):
    path = tmp_path_factory.mktemp("cut") / name
    nib.save(nib.Nifti1Image(DATA, AFFINE), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="unreadable"):
        read(path)


@given(st.floats(0.02, 0.98))
def test_a_flipped_bit_in_a_compressed_file_is_noticed(tmp_path_factory, place):
    path = Path(save(tmp_path_factory.mktemp("bit") / "scan.nii.gz", DATA, AFFINE))
    stored = bytearray(path.read_bytes())
    stored[int(place * len(stored))] ^= 4
    path.write_bytes(stored)
    with pytest.raises(InputError):
        read(path)


@pytest.mark.parametrize(("inside", "outside"), [(1, 0), (255, 0), (0.9, 0.2), (17, np.nan)])
def test_masks_of_every_kind(tmp_path, inside, outside):
    path = save(tmp_path / "mask.nii", np.where(DATA > 100, inside, outside), AFFINE)
    assert np.array_equal(read_mask(path).data, DATA > 100)


def test_dicom_gives_the_same_volume(tmp_path):
    assert_is_the_original(read(write_series(tmp_path / "series 1", DATA, AFFINE)))


def test_dicom_with_a_gap_two_series_or_no_image_is_refused(tmp_path):
    with pytest.raises(InputError, match="no DICOM image"):
        read(tmp_path)
    folder = write_series(tmp_path / "two", DATA, AFFINE)
    with pytest.raises(InputError, match="holds 2 series"):
        read(write_series(folder, DATA, AFFINE, series=2))
    folder = write_series(tmp_path / "gap", DATA, AFFINE)
    (folder / "1-0005.dcm").unlink()
    with pytest.raises(InputError, match="missing or unevenly"):
        read(folder)
