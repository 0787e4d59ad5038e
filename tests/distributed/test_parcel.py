import io
import shutil
import subprocess
import sys
import zipfile

from packaging.requirements import Requirement

from cingulum.distributed import parcel
from cingulum.records.shipped import shipped


def test_the_parcel_is_a_whole_installation(tmp_path):
    zipfile.ZipFile(io.BytesIO(parcel.parcel())).extractall(tmp_path)
    script = """
import importlib.metadata
from cingulum.distributed.parcel import requirements
from cingulum.records.shipped import shipped
print(shipped("configs/models/cpu.yaml").resolve(strict=True))
print(importlib.metadata.distribution("cingulum").locate_file("").resolve())
print(*requirements())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, stdout=-1, text=True)
    config, installed, needed = done.stdout.splitlines()
    assert config == str(tmp_path / "cingulum/shipped/configs/models/cpu.yaml")
    assert installed == str(tmp_path)
    assert needed == " ".join(map(str, parcel.requirements()))
    assert "torch" in needed and "pytest" not in needed
    assert (tmp_path / "cingulum/report/templates/base.html").is_file()


def test_no_data_or_key_in_a_checkout_travels(tmp_path, monkeypatch):
    for shelf in ("jobs", "configs"):
        shutil.copytree(shipped(shelf), tmp_path / shelf)
    monkeypatch.setattr(parcel, "shipped", tmp_path.joinpath)
    monkeypatch.chdir(tmp_path)
    before = parcel.parcel()
    for name in ("visits.csv", "jobs/visits.csv", "jobs/.env", "configs/.keys.yaml", "jobs/a.nii"):
        (tmp_path / name).write_text("private")
    assert parcel.parcel() == before
    assert not [name for name in zipfile.ZipFile(io.BytesIO(before)).namelist() if ".pyc" in name]


def test_unmet_requirements_are_named():
    needed = map(Requirement, ["pytest", "no-such-package", "numpy<1"])
    missing, old = parcel.unmet(list(needed))
    assert missing == "no-such-package is missing"
    assert old.startswith("numpy is 2.") and old.endswith("not <1")
