"""DICOM to NIfTI, through dcm2niix."""

import re
import signal
import subprocess
from pathlib import Path

import dcm2niix

from cingulum.records.errors import InputError, StorageError

_TIMEOUT_SECONDS = 600
_CANNOT_WRITE = re.compile(r"(unable|failed) to write|write permission|disk space", re.IGNORECASE)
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
    return images[0]
