import json
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.template import grid
from cingulum.records.errors import InputError
from cingulum.store.workspace import Workspace
from cingulum.workflows.prepare import prepare_files
from support.heads import T1_POSE, prepare, synthetic_pet, synthetic_t1
from support.pet import error_mm, save

COARSE = PreprocessSettings(voxel_mm=6)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    head, mask, affine = synthetic_t1()
    arrays = {"mri": head, "mask": mask, "pet": synthetic_pet()[0]}
    flipped = affine @ nib.affines.from_matvec(np.diag([-1, 1, 1]), [len(head) - 1, 0, 0])
    return {k: save(folder / f"{k}.nii.gz", data[::-1], flipped) for k, data in arrays.items()}


def test_the_command_writes_what_training_would_see(files, tmp_path):
    options = [f"--{name}={path}" for name, path in files.items()]
    command = ["prepare", *options, "--tracer=AV-45", "--voxel-mm=6", f"--out={tmp_path}"]
    printed = subprocess.check_output([sys.executable, "-m", "cingulum", *command], text=True)
    assert sorted(printed.splitlines()) == sorted(map(str, tmp_path.iterdir()))
    record = json.loads((tmp_path / "qc.json").read_text())
    assert record["passed"]
    for modality, scan in prepare(**files, tracer="av45").items():
        image = nib.load(tmp_path / f"{modality}.nii.gz")
        assert np.array_equal(image.get_fdata(), scan.volume)
        assert np.array_equal(image.affine, grid(6)[1])
        assert record["scans"][modality]["measures"] == scan.measures
    mask, given = nib.load(tmp_path / "mask.nii.gz"), nib.load(files["mask"])
    assert np.array_equal(mask.dataobj, given.dataobj)
    assert np.array_equal(mask.affine, given.affine)
    assert error_mm(np.loadtxt(tmp_path / "to_template.txt") @ T1_POSE, np.eye(4)) < 1
    assert Image.open(tmp_path / "qc.png").format == "PNG"


def test_a_failed_scan_leaves_no_volume_that_looks_good(files, tmp_path):
    out = str(tmp_path)
    prepare_files(out, **files, tracer="av45", settings=COARSE)
    with pytest.raises(InputError, match=r"mri\.nii\.gz: The"):
        prepare_files(out, mri=files["mri"], mask=files["mask"], space="mni", settings=COARSE)
    assert {path.name for path in tmp_path.glob("*.gz")} == {"mri.failed.nii.gz", "mask.nii.gz"}
    assert not json.loads((tmp_path / "qc.json").read_text())["passed"]


def test_inputs_and_strangers_files_are_never_overwritten(files, tmp_path):
    with pytest.raises(InputError, match="would be overwritten"):
        prepare_files(str(Path(files["mri"]).parent), pet=files["pet"], tracer="av45")
    prepare_files(str(tmp_path), **files, tracer="av45", settings=COARSE)
    with pytest.raises(InputError, match=r"mask\.nii\.gz would be overwritten"):
        prepare_files(str(tmp_path), mri=files["mri"], mask=str(tmp_path / "mask.nii.gz"))


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({}, "no scan"),
        ({"pet": "p.nii"}, "together"),
        ({"pet": "p.nii", "tracer": "water"}, "Unknown tracer"),
        ({"pet": "p.nii", "tracer": "fdg", "mask": "m.nii"}, "Give --mri"),
        ({"mri": "t.nii", "space": "talairach"}, "native or mni"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(tmp_path, given, reason):
    with pytest.raises(InputError, match=reason):
        prepare_files(str(tmp_path / "out"), **given)
    assert not (tmp_path / "out").exists()


def test_scans_and_results_on_s3(files, s3_uri):
    bucket = Workspace.open(s3_uri)
    bucket.write("pet.nii.gz", Path(files["pet"]).read_bytes())
    options = {"tracer": "av45", "settings": COARSE}
    prepare_files(bucket.path("out"), pet=bucket.path("pet.nii.gz"), **options)
    expected = prepare(pet=files["pet"], tracer="av45")["pet"].measures
    assert bucket.read_json("out/qc.json")["scans"]["pet"]["measures"] == expected
    bucket.write_json("pet.json", {"TracerName": "FDG"})
    with pytest.raises(InputError, match="sidecar says fdg"):
        prepare_files(bucket.path("out"), pet=bucket.path("pet.nii.gz"), **options)
    with pytest.raises(InputError, match="does not exist"):
        prepare_files(bucket.path("out"), pet=bucket.path("absent.nii"), **options)
