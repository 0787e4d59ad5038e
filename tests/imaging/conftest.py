from types import SimpleNamespace

import pytest

from support.heads import prepare, synthetic_pet, synthetic_t1
from support.pet import save


@pytest.fixture(scope="package")
def visit(tmp_path_factory):
    """A synthetic 6 mm visit: its arrays, its files, and what they are prepared to."""
    folder = tmp_path_factory.mktemp("visit")
    head, mask, affine = synthetic_t1()
    pet, _ = synthetic_pet(cortex=1.8)
    arrays = {"mri": head, "mask": mask, "pet": pet}
    files = {name: save(folder / f"{name}.nii.gz", data, affine) for name, data in arrays.items()}
    scans = prepare(**files, tracer="AV45")
    return SimpleNamespace(**arrays, affine=affine, files=files, scans=scans)
