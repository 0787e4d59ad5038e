"""Where a file says that its voxels lie. A mirrored brain looks right, so nothing is assumed."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from cingulum.records.errors import InputError

_MM_PER_NIFTI_UNIT = {1: 1000.0, 3: 0.001}
_VOXEL_MM = (0.1, 12.0)


def stated_affine(image: Any, assume_axes: str | None) -> np.ndarray:
    """Return the matrix from a nibabel image's voxel indices to RAS millimetres."""
    if _states_orientation(image):
        affine = np.array(image.affine, dtype=float)
    elif assume_axes:
        affine = _assumed(image, assume_axes)
    else:
        raise InputError(
            "The file does not say which side is left. Convert it again from DICOM, or state "
            "where its three axes point with the setting assume_axes (--assume-axes), such as LAS."
        )
    if isinstance(image, nib.Nifti1Pair):
        affine[:3] *= _MM_PER_NIFTI_UNIT.get(int(image.header["xyzt_units"]) % 8, 1.0)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine)) <= 0.2 * spacing.prod():
        raise InputError("The header's orientation matrix is degenerate. Convert the scan again.")
    if spacing.min() < _VOXEL_MM[0] or spacing.max() > _VOXEL_MM[1] + 1e-3:
        raise InputError(
            f"The header gives voxels of {' x '.join(f'{mm:.3g}' for mm in spacing)} mm, outside "
            f"{_VOXEL_MM[0]:g} to {_VOXEL_MM[1]:g} mm. Check its sizes and units."
        )
    return affine


def _states_orientation(image: Any) -> bool:
    if isinstance(image, nib.Nifti1Pair):
        forms = (image.get_sform(coded=True), image.get_qform(coded=True))
        hands = {np.linalg.det(matrix) > 0 for matrix, code in forms if code}
        if len(hands) > 1:
            raise InputError(
                "The header's qform and sform disagree on which side is left. "
                "Convert the scan again, or set the wrong one's code to 0."
            )
        return bool(hands)
    if isinstance(image, nib.MGHImage):
        # nibabel replaces a cleared "good RAS" flag, and the matrix with it, by defaults.
        with image.file_map["image"].get_prepare_fileobj("rb") as file:
            file.seek(28)
            return int.from_bytes(file.read(2), "big", signed=True) > 0
    # Analyze has only SPM's side file. There `mat` includes the left-right flip, and `M` does not.
    side_file = image.file_map.get("mat")
    if side_file is None or not Path(side_file.filename).exists():
        return False
    from scipy.io import loadmat

    return "mat" in loadmat(side_file.filename)


def _assumed(image: Any, axes: str) -> np.ndarray:
    affine = np.diag([0.0, 0.0, 0.0, 1.0])
    for column, (row, sign) in enumerate(nib.orientations.axcodes2ornt(axes)):
        affine[int(row), column] = sign * abs(image.header.get_zooms()[column])
    affine[:3, 3] = -affine[:3, :3] @ (np.array(image.shape[:3]) - 1) / 2
    return affine
