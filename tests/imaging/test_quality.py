import io
import json
import math

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cingulum.imaging.quality import MEASURES, badness, may_show_face
from support.heads import prepare, synthetic_pet, synthetic_t1
from support.pet import rigid, save


def as_mri(folder, head, mask, affine):
    files = {"mri": head, "mask": mask}
    return prepare(**{k: save(folder / f"{k}.nii", v, affine) for k, v in files.items()})["mri"]


def as_pet(folder, pet, affine, tracer="av45"):
    return prepare(pet=save(folder / "pet.nii", pet, affine), tracer=tracer)["pet"]


def reasons(scan):
    return " ".join(scan.problems)


def test_a_mask_is_no_scan(visit, tmp_path):
    mask = visit.mask.astype(np.float32)
    assert "it is a mask" in reasons(as_pet(tmp_path, mask, visit.affine))
    assert "it is a mask" in reasons(as_mri(tmp_path, mask, visit.mask, visit.affine))


def test_good_scans_have_described_measures_and_sort_last(visit, tmp_path):
    cut = as_mri(tmp_path, visit.mri[..., :24], visit.mask[..., :24], visit.affine)
    for scan in visit.scans.values():
        assert set(scan.measures) <= set(MEASURES)
        assert badness(scan.measures) < 1 < badness(cut.measures) < badness({})
    assert cut.volume is not None


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("kept", [np.s_[:, :, :24], np.s_[:, :, 15:], np.s_[:24], np.s_[:, :27]])
def test_truncated_scans_are_set_aside(visit, tmp_path, kept, padded):
    def cut(data):
        if not padded:
            return data[kept]
        zeros = np.zeros_like(data)
        zeros[kept] = data[kept]
        return zeros

    affine = (
        visit.affine if padded else nib.Nifti1Image(visit.mri, visit.affine).slicer[kept].affine
    )
    assert "truncated" in reasons(as_mri(tmp_path, cut(visit.mri), cut(visit.mask), affine))
    assert "truncated" in reasons(as_pet(tmp_path, cut(visit.pet), affine))


@pytest.mark.parametrize("lost", [np.s_[:, :, 25:], np.s_[:, :, :14], np.s_[25:], np.s_[:, 29:]])
def test_a_stripped_brain_with_a_blank_slab_is_set_aside(visit, tmp_path, lost):
    brain = visit.mri * visit.mask
    brain[lost] = 0
    assert "truncated" in reasons(
        prepare(mri=save(tmp_path / "t1.nii", brain, visit.affine))["mri"]
    )


def test_scans_given_as_registered_are_checked(tmp_path):
    def scans(pose):
        head, mask, affine = synthetic_t1(pose)
        arrays = {"mri": head, "mask": mask, "pet": synthetic_pet(pose)[0]}
        files = {
            name: save(tmp_path / f"{name}.nii", data, affine) for name, data in arrays.items()
        }
        return prepare(**files, tracer="pib", space="mni").values()

    for scan in scans(np.eye(4)):
        assert scan.problems == []
        assert np.array_equal(scan.to_template, np.eye(4))
    for scan in scans(np.diag([0.88, 0.88, 0.88, 1])):
        assert "not in MNI space" in reasons(scan)


@pytest.mark.parametrize("value", [0, 7, -1, np.nan])
def test_empty_scans_are_set_aside(visit, tmp_path, value):
    blank = np.full(visit.mri.shape, value)
    assert "empty" in reasons(as_mri(tmp_path, blank, visit.mask, visit.affine))
    assert "empty" in reasons(as_pet(tmp_path, blank, visit.affine))


@settings(max_examples=20)
@given(st.integers(0, 999), st.sampled_from([0.0005, 0.02, 1]), st.sampled_from([0, 0.5]))
def test_noise_is_set_aside_and_never_raises(tmp_path_factory, seed, filled, offset):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("noise")
    shape, affine = random.integers(8, 36, 3), np.diag([*random.uniform(1, 8, 3), 1])
    noise = (random.random(shape) - offset) * (random.random(shape) < filled)
    for scan in (as_mri(folder, noise, noise != 0, affine), as_pet(folder, noise, affine)):
        assert scan.problems
        assert all(map(math.isfinite, scan.measures.values()))
        assert scan.volume is None or np.isfinite(scan.volume.astype(np.float16)).all()


def test_wrong_modalities_are_set_aside(tmp_path):
    assert "not T1-weighted" in reasons(as_mri(tmp_path, *synthetic_t1(t2=True)))
    head, mask, affine = synthetic_t1(voxel_mm=3)
    assert "not a PET" in reasons(as_pet(tmp_path, head, affine))
    amyloid = synthetic_pet(np.diag([0.9, 0.9, 0.9, 1]), voxel_mm=3)[0]
    assert "may be a PET" in reasons(as_mri(tmp_path, amyloid, mask, affine))


def test_a_sidecar_that_disagrees_is_heard(visit, tmp_path):
    (tmp_path / "pet.json").write_text(json.dumps({"TracerName": "AV-1451 flortaucipir"}))
    assert "says flortaucipir, not florbetapir" in reasons(
        as_pet(tmp_path, visit.pet, visit.affine)
    )
    assert as_pet(tmp_path, visit.pet, visit.affine, "18FAV1451").problems == []
    (tmp_path / "mri.json").write_text(json.dumps({"Modality": "PT"}))
    assert "wrong modality" in reasons(as_mri(tmp_path, visit.mri, visit.mask, visit.affine))


@pytest.mark.parametrize("degrees", [(180, 0, 0), (0, 0, 180), (0, 90, 0), (0, 0, 90)])
def test_a_header_with_wrong_directions_never_gives_a_wrong_volume(visit, tmp_path, degrees):
    affine = rigid(degrees) @ visit.affine
    scans = {
        "mri": as_mri(tmp_path, visit.mri, visit.mask, affine),
        "pet": as_pet(tmp_path, visit.pet, affine),
    }
    for modality, scan in scans.items():
        right = np.corrcoef(scan.volume.ravel(), visit.scans[modality].volume.ravel())[0, 1] > 0.995
        assert right or scan.problems, (modality, scan.measures)


def test_a_mask_of_another_scan_is_set_aside(visit, tmp_path):
    other = save(tmp_path / "other.nii", visit.mask, rigid(shift=(3, 0, 0)) @ visit.affine)
    assert "does not belong" in reasons(prepare(mri=visit.files["mri"], mask=other)["mri"])
    assert "mask" in reasons(as_mri(tmp_path, visit.mri, np.roll(visit.mask, 2, 1), visit.affine))
    assert "mask" in reasons(as_mri(tmp_path, visit.mri, visit.mri, visit.affine))


def test_the_picture_shows_nothing_from_outside_the_mask(visit, tmp_path):
    scan = visit.scans["mri"]
    assert np.asarray(Image.open(io.BytesIO(scan.picture)).convert("L")).std() > 30
    faceless = as_mri(tmp_path, np.where(visit.mask, visit.mri, 1), visit.mask, visit.affine)
    assert faceless.picture == scan.picture


def test_there_is_no_picture_where_the_mask_may_keep_the_face(real_data):
    head = real_data / "ixi_2mm/IXI013-HH-1212_T1.nii.gz"
    masked_by_itself = prepare(mri=head, mask=head)["mri"]
    out_of_place = prepare(pet=head, tracer="av45", space="mni")["pet"]
    for scan in (masked_by_itself, out_of_place):
        assert scan.volume is not None
        assert scan.picture is None


def test_a_failed_scan_keeps_a_picture_that_can_show_no_face():
    assert not may_show_face("mri", {"coverage": 0.9, "mask_overlap": 0.9, "brain_ml": 1300})
    assert may_show_face("mri", {"mask_overlap": 0.9, "brain_ml": 4000})
    assert not may_show_face("pet", {"template_fit": 0.1, "edge_mm": 7})
    assert not may_show_face("pet", {"motion_mm": 20, "edge_mm": 4})
    assert may_show_face("pet", {"template_fit": 0.1, "edge_mm": 4})


def test_real_scans_that_are_cut_or_swapped_are_set_aside(real_data, tmp_path):
    path = real_data / "ixi_2mm/IXI013-HH-1212_T1.nii.gz"
    assert "not a PET" in reasons(prepare(pet=path, tracer="av45")["pet"])
    assert prepare(mri=real_data / "pet/fdg_mean116_pet.nii.gz")["mri"].problems
    head = nib.as_closest_canonical(nib.load(path))
    nib.save(head.slicer[:, :, :85], tmp_path / "cut.nii")
    assert "truncated" in reasons(prepare(mri=tmp_path / "cut.nii")["mri"])
