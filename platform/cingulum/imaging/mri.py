"""A T1 from scanner space to z-scores on the template's grid."""

from dataclasses import dataclass

import numpy as np

from cingulum.imaging.bias import bias_field
from cingulum.imaging.measures import distance_mm, measure_t1
from cingulum.imaging.picture import draw
from cingulum.imaging.prepared import PreparedScan
from cingulum.imaging.quality import judge, may_show_face, refuse_blank, sidecar_problems
from cingulum.imaging.reading import open_scan, read_mask
from cingulum.imaging.registration import register_t1
from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.stripping import brain_mask, is_stripped, upright_brain_mask
from cingulum.imaging.template import grid
from cingulum.imaging.volume import Volume, transform
from cingulum.records.errors import InputError

_MARGIN_MM = 12


@dataclass(frozen=True, eq=False)
class Anatomy:
    """What a PET is registered to: the corrected, stripped T1 and the matrix from the template."""

    brain: Volume
    from_template: np.ndarray


def prepare_mri(
    uri: str,
    mask_uri: str | None,
    registered: bool,
    settings: PreprocessSettings,
    draws: bool = True,
) -> tuple[PreparedScan, Anatomy]:
    """Mask, correct, register, resample once and z-score. Raises `InputError` if it cannot."""
    with open_scan(uri, settings.assume_axes) as scan:
        head = scan.only_frame()
    refuse_blank(head)
    stripped = is_stripped(head)
    # Zeros around a head are padding, and may hide that it was cut.
    view = head.cropped(head.box())
    mask = _own_mask(mask_uri, head, settings) if mask_uri else brain_mask(head)
    raw, inside, brain = _extract(head, mask)
    fitted = register_t1(brain, inside, view)
    if not (mask_uri or stripped) and (better := upright_brain_mask(head, fitted)) is not None:
        mask = better
        raw, inside, brain = _extract(head, mask)
        fitted = register_t1(brain, inside, view)
    from_template = np.eye(4) if registered else fitted
    to_template = np.linalg.inv(from_template)
    volume = _z_scores(brain.moved(to_template), inside.moved(to_template), settings.voxel_mm)
    measures = measure_t1(brain, raw, inside, view, from_template)
    if registered:
        measures["offset_mm"] = distance_mm(fitted, from_template)
    if stripped and not mask_uri:
        del measures["mask_misfit"]  # the outline is the image's own
    hidden = (mask_uri or stripped) and may_show_face("mri", measures)  # deepbet keeps no face
    prepared = PreparedScan(
        volume=volume,
        measures=measures,
        problems=sidecar_problems(scan.sidecar, "mri") + judge("mri", measures),
        picture=None if hidden or not draws else draw(volume, settings.voxel_mm, limits=(-3, 2.2)),
        to_template=to_template,
        mask=scan.in_file_order(mask),
    )
    return prepared, Anatomy(brain, from_template)


def _own_mask(uri: str, head: Volume, settings: PreprocessSettings) -> np.ndarray:
    try:
        mask = read_mask(uri, settings.assume_axes)
    except InputError as error:
        raise InputError(f"The brain mask cannot be used. {error}") from error
    corners = np.indices((2, 2, 2)).reshape(3, -1) * np.array(head.data.shape)[:, None]
    apart_mm = abs(transform(mask.affine - head.affine, corners)).max()
    if mask.data.shape != head.data.shape or apart_mm > 0.1 * head.spacing.min():
        raise InputError(
            "The brain mask does not belong to this scan: it lies on another grid. "
            "Check the pairing, and resample the mask to the scan's grid, or leave it out."
        )
    return mask.data


def _extract(head: Volume, mask: np.ndarray) -> tuple[Volume, Volume, Volume]:
    """The head, its mask and its corrected brain, all cropped to the mask and a margin."""
    box = head.holding(mask).box(_MARGIN_MM)
    raw, inside = head.cropped(box), head.holding(mask).cropped(box)
    return raw, inside, _corrected(raw, inside.data)


def _corrected(raw: Volume, mask: np.ndarray) -> Volume:
    """The brain alone, free of bias and of the scanner's units."""
    values = raw.data[mask]
    if values.max() <= max(np.quantile(values, 0.005), 0):
        raise InputError("The image is empty inside the brain mask. Check the scan and its mask.")
    if np.mean(values < 0) > 0.05:
        # Z-scored or offset already: a bias is no longer a factor, and N4 has no meaning.
        data = (raw.data - np.quantile(values, 0.005)).clip(0) * mask
    else:
        data = raw.data.clip(0) * mask
        data = data / bias_field(raw.holding(data / data.max()), mask)
    return raw.holding((data / data[mask].mean(dtype=float)).astype(np.float32))


def _z_scores(brain: Volume, mask: Volume, voxel_mm: float) -> np.ndarray:
    """Resample a brain that is in template space already, and standardise it inside its mask.

    Dividing by the resampled mask keeps the zeros around the brain from darkening its edge.
    """
    shape, affine = grid(voxel_mm)
    brain, mask = brain.at_resolution(voxel_mm), mask.at_resolution(voxel_mm)
    share = mask.on_grid(shape, affine)
    inside = share > 0.5
    values = brain.sample(Volume(inside, affine).points()) / share[inside]
    if values.size < 2 or not np.ptp(values) > 0:
        raise InputError("The scan is misregistered: no brain lies where the template's does.")
    volume = np.zeros(shape, np.float32)
    volume[inside] = (values - values.mean(dtype=float)) / values.std(dtype=float)
    return volume
