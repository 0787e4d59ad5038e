import subprocess
import sys

import pytest
from pydantic import ValidationError

from cingulum.imaging.settings import PreprocessSettings


@pytest.mark.parametrize(
    "wrong",
    [
        {"voxel_mm": 0},
        {"assume_axes": "RLS"},
        {"pet_window_minutes": (3000, 4200)},
        {"pet_window_minutes": (70, 50)},
        {"reference_region": "pons", "reference_mask": "pons.nii"},
    ],
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(ValidationError):
        PreprocessSettings(**wrong)


@pytest.mark.parametrize(
    ("module", "heavy"), [("settings", "numpy"), ("quality", "numpy"), ("visit", "torch nilearn")]
)
def test_imports_stay_light(module, heavy):
    code = f"import sys, cingulum.imaging.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(heavy.split()) & set(loaded)
