"""Reading NIfTI, MGZ, Analyze and DICOM into RAS-ordered volumes, without guessing."""

import errno
import json
import math
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from cingulum.imaging.dicom import convert_dicom
from cingulum.imaging.orientation import stated_affine
from cingulum.imaging.volume import Volume
from cingulum.records.errors import InputError, StorageError
from cingulum.store.sources import local_copy

_MAX_VOXELS = 200_000_000
_MAX_FRAMES = 500
_MIN_SLICES = 8
_SUFFIX = re.compile(r"\.(nii|img|hdr|mgh|mgz)(\.gz)?$", re.IGNORECASE)
_DAMAGE: tuple[Any, ...] = (
    *(OSError, EOFError, ValueError, KeyError, TypeError, OverflowError),
    *(zlib.error, isal_zlib.error, ImageFileError, HeaderDataError),
    nib.freesurfer.mghformat.MGHError,
)


def companions(uri: str) -> list[str]:
    """List the other files that reading `uri` may use. They need not exist."""
    match = _SUFFIX.search(uri)
    if not match:
        return []
    stem, kind, packed = uri[: match.start()], match[1], match[2] or ""
    pair = {"img": "hdr", "hdr": "img", "IMG": "HDR", "HDR": "IMG"}.get(kind)
    return [f"{stem}.json", *([f"{stem}.{pair}{packed}", f"{stem}.mat"] if pair else [])]


@dataclass(frozen=True)
class Scan:
    """An open file of one or more frames. `affine` is that of its own axis order."""

    image: Any
    affine: np.ndarray
    sidecar: dict[str, Any]

    @property
    def frame_count(self) -> int:
        return math.prod(self.image.shape[3:])

    def frame(self, number: int = 0) -> Volume:
        """Read float32 voxels in the axis order nearest to RAS. NaN and infinity become 0."""
        index = np.unravel_index(number, self.image.shape[3:], order="F")
        with _reading(), np.errstate(over="ignore"):
            stored = self.image.dataobj[(..., *map(int, index))]
            turn = nib.io_orientation(self.affine)
            data = np.array(nib.apply_orientation(stored, turn), np.float32, order="C")
        data[~np.isfinite(data)] = 0
        return Volume(data, self.affine @ nib.orientations.inv_ornt_aff(turn, stored.shape))

    def only_frame(self) -> Volume:
        if self.frame_count > 1:
            raise InputError(f"The file holds {self.frame_count} volumes. Give a single 3D image.")
        return self.frame()

    def in_file_order(self, data: np.ndarray) -> Volume:
        """Put voxels that are ordered like a frame's back on the file's own grid."""
        ras = nib.orientations.axcodes2ornt("RAS")
        turn = nib.orientations.ornt_transform(ras, nib.io_orientation(self.affine))
        return Volume(nib.apply_orientation(data, turn), self.affine)


@contextmanager
def open_scan(uri: str, assume_axes: str | None = None) -> Iterator[Scan]:
    """Open a file or DICOM folder, or raise `InputError`. Messages leave the path to the caller."""
    with ExitStack() as stack:
        try:
            path = stack.enter_context(local_copy(uri, companions(uri)))
            path.stat()
        except PermissionError as error:
            raise StorageError(f"Cannot access {uri}. Check its permissions.") from error
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError("The file does not exist. Check its path.") from error
        if path.is_dir() or not _SUFFIX.search(path.name):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="cingulum-"))
            path = convert_dicom(path, Path(folder))
        with _reading():
            path.open("rb").close()  # nibabel would report a lack of permission as damage
            image = nib.load(path, mmap=False)
            _check_layout(image)
            _check_checksums(image)
            affine = stated_affine(image, assume_axes)
        yield Scan(image, affine, _sidecar(Path(companions(str(path))[0])))


def read_mask(uri: str, assume_axes: str | None = None) -> Volume:
    """Read a binary mask, a label map (above 0) or probabilities (above a half)."""
    with open_scan(uri, assume_axes) as scan:
        volume = scan.only_frame()
    mask = volume.data > (0.5 if volume.data.max() < 1.01 else 0)
    if not mask.any():
        raise InputError("The image is empty. Give one that is above 0 inside the region.")
    return volume.holding(mask)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError("The file is unreadable: its .img or .hdr half is missing.") from error
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise StorageError(f"Cannot read a scan: {error}. Check the storage.") from error
        raise InputError(
            "The file is unreadable: it is damaged, cut short or not what its name says. "
            "Copy or export it again."
        ) from error


def _check_layout(image: Any) -> None:
    shape = tuple(map(int, image.shape))
    if not isinstance(image, nib.AnalyzeImage | nib.MGHImage):
        raise InputError("The file holds no volume. Give a 3D image of a head.")
    if len(shape) < 3 or min(shape[:3]) < _MIN_SLICES or min(shape) < 1:
        raise InputError(f"The image is truncated or flat: its shape is {shape}. Give a 3D head.")
    if math.prod(shape[:3]) > _MAX_VOXELS or math.prod(shape[3:]) > _MAX_FRAMES:
        raise InputError(
            f"The image is too large: {shape}, where the limits are {_MAX_VOXELS:,} voxels and "
            f"{_MAX_FRAMES} frames. Crop it to the head or downsample it."
        )
    if image.get_data_dtype().kind not in "iuf":
        raise InputError("The image holds colours or complex numbers. Give the magnitude image.")


def _check_checksums(image: Any) -> None:
    """nibabel stops before the end of a gzip stream, and so never notices damaged voxels."""
    name = image.file_map["image"].filename
    if name.lower().endswith("gz"):
        with igzip.open(name) as stream:
            while stream.read(1 << 22):
                pass


def _sidecar(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"The sidecar is unreadable ({error}). Repair the JSON file.") from error
    if not isinstance(fields, dict):
        raise InputError("The sidecar is not a JSON object. Repair it.")
    return fields
