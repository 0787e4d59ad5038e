import nibabel as nib
import numpy as np
import pytest
from nibabel.processing import resample_from_to

from cingulum.imaging.mri import prepare_mri
from cingulum.imaging.pet import prepare_pet
from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.template import grid, region, region_mask, template_mask
from cingulum.records.errors import InputError
from support.heads import PET_POSE, T1_POSE, prepare, synthetic_pet
from support.pet import error_mm, labelled_uptake, noisy, rigid, save, scanned

CENTILOID = {"whole_cerebellum": "WhlCbl", "cerebellar_grey": "CerebGry", "pons": "Pons"}


def assert_references_match_centiloid(real_data, volume):
    """A change of reference rescales every SUVR by the ratio of the two regions' means."""
    for name, file in CENTILOID.items():
        theirs = nib.load(real_data / f"mni/centiloid/voi_{file}_2mm.nii.gz")
        weights = resample_from_to(nib.Nifti1Image(theirs.get_fdata(), theirs.affine), grid(2), 1)
        expected = np.average(volume, weights=weights.get_fdata() * template_mask(2))
        assert volume[region_mask(name, 2)].mean() == pytest.approx(expected, rel=0.03), name


def test_pet_follows_its_mri_and_is_cut_by_the_templates_mask(visit):
    mri, pet = visit.scans["mri"], visit.scans["pet"]
    found = np.linalg.inv(pet.to_template) @ mri.to_template
    assert (pet.problems, pet.measures["through_mri"]) == ([], 1)
    assert found[:3, :3] @ found[:3, :3].T == pytest.approx(np.eye(3))
    assert error_mm(found, PET_POSE @ np.linalg.inv(T1_POSE)) < 1
    assert np.array_equal(pet.volume != 0, template_mask(6))


def test_pet_without_a_usable_mri_is_registered_on_its_own(visit, tmp_path):
    alone = prepare(pet=visit.files["pet"], tracer="av45")["pet"]
    assert (alone.problems, alone.measures["through_mri"]) == ([], 0)
    assert error_mm(np.linalg.inv(alone.to_template), PET_POSE) < 2
    expected = visit.scans["pet"].measures["cortical_suvr"]
    assert alone.measures["cortical_suvr"] == pytest.approx(expected, rel=0.02)
    scans = prepare(mri=tmp_path / "absent.nii", pet=visit.files["pet"], tracer="av45")
    assert "does not exist" in scans["mri"].problems[0]
    assert np.array_equal(scans["pet"].volume, alone.volume)


def test_a_bright_chest_does_not_mislead(visit, tmp_path):
    body = np.pad(visit.pet, [(0, 0), (0, 0), (30, 0)], constant_values=1)
    body[8:28, 10:30, :20] = 2500
    affine = visit.affine @ nib.affines.from_matvec(np.eye(3), [0, 0, -30])
    scan = prepare(**visit.files | {"pet": save(tmp_path / "p.nii", body, affine)}, tracer="av45")
    assert error_mm(scan["pet"].to_template, visit.scans["pet"].to_template) < 0.3


@pytest.mark.parametrize(
    ("tracer", "name"),
    [("PiB", "whole_cerebellum"), ("AV1451", "cerebellar_grey"), ("FDG", "pons")],
)
def test_the_tracer_chooses_the_reference(visit, tracer, name):
    volume = prepare(pet=visit.files["pet"], tracer=tracer, voxel_mm=2)["pet"].volume
    assert volume[region_mask(name, 2)].mean() == pytest.approx(1, abs=0.01)


def test_suvr_is_the_known_ratio_at_any_voxel_size(tmp_path):
    pet, affine = synthetic_pet(np.eye(4), voxel_mm=4)
    z = affine[2, 3] + 4 * np.arange(pet.shape[2])
    y = affine[1, 3] + 4 * np.arange(pet.shape[1])[:, None]
    steps = np.broadcast_to(np.where((z < -12) & (y < -26), 500, 800), pet.shape)
    file = save(tmp_path / "pet.nii", steps, affine)
    for voxel_mm in (4, 8):
        scan = prepare(pet=file, tracer="pib", space="mni", voxel_mm=voxel_mm)["pet"]
        assert scan.measures["reference_uptake"] == pytest.approx(500)
        assert scan.measures["cortical_suvr"] == pytest.approx(1.6, abs=0.01)


def test_the_users_reference_replaces_the_tracers(visit, tmp_path):
    pons, pet = region("pons"), {"pet": visit.files["pet"], "tracer": "av45"}
    own = prepare(**pet, reference_mask=save(tmp_path / "m.nii", pons.data, pons.affine))["pet"]
    assert np.array_equal(own.volume, prepare(**pet, reference_region="pons")["pet"].volume)
    assert own.measures["cortical_suvr"] < 0.95 * visit.scans["pet"].measures["cortical_suvr"]
    elsewhere = save(tmp_path / "n.nii", pons.data, rigid(shift=(90, 90, 90)) @ pons.affine)
    with pytest.raises(InputError, match="MNI space"):
        prepare(**pet, reference_mask=elsewhere)


def test_partial_volume_correction_comes_nearer_to_the_truth(tmp_path):
    def volume(fwhm_mm, **settings):
        file = save(tmp_path / "pet.nii", *synthetic_pet(np.eye(4), 3, 3, fwhm_mm))
        return prepare(pet=file, tracer="pib", space="mni", voxel_mm=3, **settings)["pet"].volume

    truth = volume(2)
    assert np.std(volume(8, partial_volume_fwhm_mm=8) - truth) < 0.8 * np.std(volume(8) - truth)


@pytest.mark.parametrize(
    ("name", "tracer"), [("fdg_mean116", "fdg"), ("florbetapir_mean_suvr", "av45")]
)
def test_real_group_averages_pass_and_match_centiloid(real_data, name, tracer):
    scan = prepare(pet=real_data / f"pet/{name}_pet.nii.gz", tracer=tracer, voxel_mm=2)["pet"]
    assert scan.problems == []
    assert_references_match_centiloid(real_data, scan.volume)


def test_pet_simulated_from_a_real_head_is_within_1_mm_and_matches_centiloid(real_data, tmp_path):
    path, settings = real_data / "t1/omega_sub-0003_T1.mgz", PreprocessSettings(voxel_mm=2)
    mri, anatomy = prepare_mri(str(path), None, False, settings)
    centre, random = anatomy.brain.centre(), np.random.default_rng(1)
    kinds = {"amyloid-negative": "pib", "amyloid-positive": "pib", "fdg": "fdg", "tau": "mk6240"}
    for kind, tracer in kinds.items():
        motion = rigid(10 * random.normal(size=3), 12 * random.normal(size=3), centre)
        data, affine = scanned(*labelled_uptake(path, kind), motion, 2, 6, centre)
        file = save(tmp_path / "pet.nii", noisy(data), affine)
        pet = prepare_pet(file, tracer, anatomy, None, False, settings)
        assert pet.problems == []
        assert error_mm(np.linalg.inv(pet.to_template) @ mri.to_template, motion, centre) < 1
        assert_references_match_centiloid(real_data, pet.volume)
