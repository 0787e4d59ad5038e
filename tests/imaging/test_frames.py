import json

import numpy as np
import pytest
from pydicom.dataset import Dataset

from cingulum.imaging.frames import WINDOWS, choose_frames
from cingulum.records.errors import InputError
from cingulum.records.tracers import _TRACERS
from support.dicom import write_series
from support.heads import PET_POSE, prepare, synthetic_pet
from support.pet import noisy, rigid, save

TIMING = {
    "FrameTimesStart": [0, 3000, 3300],
    "FrameDuration": [3000, 300, 900],
    "InjectionStart": 0,
}


def dynamic(folder, frames, affine, sidecar):
    (folder / "pet.json").write_text(json.dumps(sidecar), encoding="utf-8-sig")
    return save(folder / "pet.nii.gz", np.stack(frames, -1), affine)


def test_every_tracer_has_a_window():
    assert set(WINDOWS) == set(_TRACERS)


def test_frames_are_timed_from_the_injection_in_the_sidecars_unit():
    assert choose_frames(TIMING, 3, (50, 70)) == {1: 5, 2: 15}
    late = {"FrameTimesStart": [0, 3e5], "FrameDuration": [3e5, 3e5], "InjectionStart": -3e6}
    assert choose_frames(late | {"FrameDurationUnits": "ms"}, 2, (50, 70)) == {0: 5, 1: 5}
    with pytest.raises(InputError, match="not in seconds"):
        choose_frames(late, 2, (50, 70))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"InjectionStart": None}, "InjectionStart must hold"),
        ({"FrameDuration": "n/a"}, "FrameDuration must hold"),
        ({"FrameTimesStart": [0, 3000]}, "must hold 3"),
        ({"FrameTimesStart": [3300, 3000, 0]}, "out of order"),
        ({"FrameDuration": [3000, 0, 900]}, "no duration"),
        ({"InjectionStart": 1200}, "misses the tracer's window"),
    ],
)
def test_doubtful_timing_is_refused(change, reason):
    with pytest.raises(InputError, match=reason):
        choose_frames(TIMING | change, 3, (50, 70))


def test_4d_without_timing_is_set_aside(visit, tmp_path):
    file = save(tmp_path / "pet.nii", np.stack([visit.pet] * 2, -1), visit.affine)
    scan = prepare(pet=file, tracer="av45")["pet"]
    assert scan.volume is None
    assert "frame timing is missing" in scan.problems[0]


def test_a_static_scan_from_another_time_is_set_aside(visit, tmp_path):
    early = {"FrameTimesStart": [0], "FrameDuration": [600], "InjectionStart": 0}
    file = dynamic(tmp_path, [visit.pet], visit.affine, early)
    assert "from 0 to 10 minutes" in prepare(pet=file, tracer="av45")["pet"].problems[0]
    assert not prepare(pet=file, tracer="av45", pet_window_minutes=(0, 10))["pet"].problems


def test_the_mean_is_weighted_by_duration_and_undoes_motion(tmp_path):
    def frame(cortex, pose=PET_POSE):
        return synthetic_pet(pose, cortex, voxel_mm=4)[0]

    affine = synthetic_pet(voxel_mm=4)[1]
    moved = rigid((4, 0, 0), (0, 6, 0)) @ PET_POSE
    frames = [frame(4), noisy(frame(1.4, moved), 0.03), frame(1.8)]
    scan = prepare(pet=dynamic(tmp_path, frames, affine, TIMING), tracer="av45")["pet"]
    still = prepare(pet=save(tmp_path / "still.nii", frame(1.7), affine), tracer="av45")["pet"]
    assert scan.problems == []
    assert scan.measures["frames"] == 2
    assert scan.measures["motion_mm"] == pytest.approx(7, abs=1)
    assert scan.measures["cortical_suvr"] == pytest.approx(still.measures["cortical_suvr"], 0.01)
    assert np.std((scan.volume - still.volume)[still.volume != 0]) < 0.015


def test_dynamic_dicom_is_timed_from_its_injection(visit, tmp_path):
    drug = Dataset()
    drug.RadiopharmaceuticalStartTime = "120000"
    slices = visit.pet.shape[2]
    for number, data in enumerate([synthetic_pet(cortex=4)[0], visit.pet, visit.pet]):
        write_series(
            tmp_path,
            data,
            visit.affine,
            first_instance=1 + number * slices,
            Modality="PT",
            SeriesTime="123800",
            AcquisitionDate="20200101",
            AcquisitionTime=("124000", "125000", "130000")[number],
            ActualFrameDuration=600_000,
            NumberOfSlices=slices,
            RadiopharmaceuticalInformationSequence=[drug],
        )
    scan = prepare(**visit.files | {"pet": tmp_path}, tracer="av45")["pet"]
    assert (scan.problems, scan.measures["frames"]) == ([], 2)
    assert scan.volume == pytest.approx(visit.scans["pet"].volume, abs=0.02)
