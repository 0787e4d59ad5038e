"""Runs the tutorial's own commands, on a few synthetic people and with a shorter job."""

import re
import shlex
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from cingulum.distributed.embedded import embedded_ray
from support.predicting import command, predicted, scanned

TUTORIAL = (Path(__file__).parents[1] / "docs/tutorial.md").read_text()
SHORTER = {r"voxel_mm: \d+": "voxel_mm: 8", r"steps: \d+": "batch: 4, steps: 2"}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def write_own_scans(tiny_run):
    """Lay out stripped first scans as the tutorial's reader has theirs."""
    first = scanned(tiny_run).drop_duplicates("subject").query("diagnosis != 'MCI'")
    first = first.groupby("diagnosis").head(5).assign(site="north", date="2019-03-04", pet=None)
    names = [*(f"scans/{n}.nii.gz" for n in range(len(first) - 1)), "new/T1w.nii.gz"]
    for name, mri, mask in zip(names, first["mri"], first["mask"], strict=True):
        head = nib.load(mri)
        Path(name).parent.mkdir(exist_ok=True)
        nib.save(nib.Nifti1Image(head.get_fdata() * nib.load(mask).get_fdata(), head.affine), name)
    columns = blocks("csv")[0].splitlines()[0].split(",")
    first.assign(mri=names)[columns][:-1].to_csv("visits.csv", index=False)
    rows = ["subject,site,age,sex,mri", "b,north,74,F,T1w.nii.gz", "a,north,74,F,absent.nii"]
    Path("new/visits.csv").write_text("\n".join(rows))


@pytest.mark.ray
def test_the_tutorial_leads_to_a_prediction(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CINGULUM_WORKSPACE", raising=False)
    write_own_scans(tiny_run)
    (job,) = blocks("yaml")
    for pattern, shorter in SHORTER.items():
        job = re.sub(pattern, shorter, job)
    Path("clinic.yaml").write_text(job)

    model = None
    with embedded_ray(1):  # one Ray for all the commands
        for line in "".join(blocks("sh")).splitlines():
            line, _, redirected = line.partition(" > ")
            program, *words = shlex.split(line)
            assert program == "cingulum"
            printed = command(*(model if word == "MODEL" else word for word in words))
            model = model or next(iter(re.findall(r"^Model: (.*)", printed, re.MULTILINE)), None)
            if redirected:
                Path(redirected).write_text(printed)
    names = {}
    exec(blocks("python")[0], names)

    on_ray, here = (
        pd.read_csv("answers.csv"),
        predicted("clinic-model", "--table", "new/visits.csv"),
    )
    pd.testing.assert_frame_equal(on_ray, here, atol=1e-6)
    assert 0 < on_ray["diagnosis"][0] < 1
    assert "does not exist" in on_ray["problem"][1]
    assert "For research use only" in Path("new/page/page.html").read_text()
    stored = pd.read_parquet("features.parquet")["mri_features"][0]
    np.testing.assert_allclose(names["features"][0].detach(), stored, atol=1e-5)
