"""DICOM to NIfTI, through dcm2niix."""

import json
import re
import signal
import subprocess
from pathlib import Path
from typing import Any

import dcm2niix

from cingulum.records.errors import InputError, StorageError

_TIMEOUT_SECONDS = 600
_CANNOT_WRITE = re.compile(r"unable to write|write permission", re.IGNORECASE)
_GAPS = re.compile(r"interslice distance varies|missing images", re.IGNORECASE)


def convert_dicom(source: Path, folder: Path) -> Path:
    """Convert the one series in a folder or multi-frame file; return its NIfTI file in `folder`."""
    # `-g i` ignores the user's own defaults file, which could crop or rescale.
    options = ["-g", "i", "-b", "y", "-z", "n", "-f", "%s", "-s", "n" if source.is_dir() else "y"]
    command = [dcm2niix.bin, *options, "-o", str(folder), str(source.absolute())]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        raise StorageError(
            f"Converting {source} took over {_TIMEOUT_SECONDS} s. Give the folder of one series."
        ) from error
    said = done.stdout + done.stderr
    if done.returncode == -signal.SIGKILL or _CANNOT_WRITE.search(said):
        raise StorageError(f"Converting {source} was stopped. Check free memory and disk space.")
    images = sorted(folder.glob("*.nii"))
    if _GAPS.search(said):
        raise InputError("The DICOM series has missing or unevenly spaced slices. Copy it again.")
    if not images:
        raise InputError(
            "The scan is unreadable: it is no DICOM image, nor named .nii, .nii.gz, .mgz, .mgh, "
            ".img or .hdr. Give such a file, or the folder of one DICOM series."
        )
    if len(images) > 1:
        raise InputError(f"The DICOM folder holds {len(images)} series. Give the folder of one.")
    if done.returncode:
        raise InputError("The DICOM series is damaged: only a part converts. Copy it again.")
    _add_injection(images[0].with_suffix(".json"), source)
    return images[0]


def _add_injection(sidecar: Path, source: Path) -> None:
    """dcm2niix times a dynamic PET's frames, but leaves out when the tracer was injected."""
    fields = json.loads(sidecar.read_bytes().decode(errors="replace"), strict=False)
    starts = fields.get("FrameTimesStart", [])
    if len(starts) > 1 and (delay := _seconds_since_injection(source, fields)) is not None:
        fields["InjectionStart"] = starts[0] - delay
    sidecar.write_text(json.dumps(fields))


def _seconds_since_injection(source: Path, fields: dict[str, Any]) -> float | None:
    from pydicom import dcmread
    from pydicom.misc import is_dicom
    from pydicom.valuerep import TM

    files = sorted(source.rglob("*")) if source.is_dir() else [source]
    first = next((file for file in files if file.is_file() and is_dicom(file)), None)
    if first is None:
        return None
    try:
        drug = dcmread(first, stop_before_pixels=True).RadiopharmaceuticalInformationSequence[0]
        injected = TM(
            drug.get("RadiopharmaceuticalStartTime") or drug.RadiopharmaceuticalStartDateTime[8:14]
        )
        hours, minutes, seconds = map(float, fields["AcquisitionTime"].split(":"))
        delay = 3600 * (hours - injected.hour) + 60 * (minutes - injected.minute)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        return None  # anonymised away; choosing the frames then says what is missing
    # Times of day may lie on both sides of midnight, and a scan may start before the injection.
    return (delay + seconds - injected.second + 43_200) % 86_400 - 43_200
