"""A PET from scanner space to SUVR on the template's grid."""

import numpy as np

from cingulum.imaging.frames import (
    WINDOWS,
    Frames,
    choose_frames,
    correct_motion,
    static_timing_problems,
)
from cingulum.imaging.measures import distance_mm, measure_pet, stretch
from cingulum.imaging.mri import Anatomy
from cingulum.imaging.partial_volume import deconvolve
from cingulum.imaging.picture import draw
from cingulum.imaging.prepared import PreparedScan
from cingulum.imaging.quality import judge, may_show_face, refuse_blank, sidecar_problems
from cingulum.imaging.reading import open_scan, read_mask
from cingulum.imaging.registration import register_pet_alone, register_pet_to_t1
from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.template import grid, region, smooth_map, template_mask
from cingulum.imaging.volume import Volume
from cingulum.records.errors import InputError
from cingulum.records.tracers import tracer_family, tracer_name

_REFERENCES = {"amyloid": "whole_cerebellum", "tau": "cerebellar_grey", "fdg": "pons"}


def own_reference(uri: str, assume_axes: str | None) -> Volume:
    """Read a user's reference region, which must lie in the template's brain."""
    try:
        mask = read_mask(uri, assume_axes)
    except InputError as error:
        raise InputError(f"The reference mask {uri} cannot be used. {error}") from error
    if np.mean(smooth_map("mask", 2).sample_or_zero(mask.points()) > 0.1) < 0.95:
        raise InputError(
            f"The reference mask {uri} reaches outside the template's brain. Give one in MNI space."
        )
    return mask


def prepare_pet(
    uri: str,
    tracer: str | None,
    anatomy: Anatomy | None,
    reference: Volume | None,
    registered: bool,
    settings: PreprocessSettings,
    draws: bool = True,
) -> PreparedScan:
    """Average, register and divide by the reference region. Raises `InputError` if it cannot."""
    if not tracer:
        raise InputError("The PET has no tracer. Name it: it decides the reference region.")
    tracer = tracer_name(tracer)
    if reference is None:
        reference = region(settings.reference_region or _REFERENCES[tracer_family(tracer)])
    frames, problems = _read_frames(uri, tracer, settings)
    frames, motion_mm = correct_motion(frames)
    mean = frames.mean()
    from_template, measures = _register(mean, anatomy, registered)
    to_template = np.linalg.inv(from_template)
    if fwhm_mm := settings.partial_volume_fwhm_mm:
        frames = Frames([deconvolve(volume, fwhm_mm) for volume in frames.volumes], frames.weights)
    frames = frames.moved(to_template)

    # Regions are read on their own grids, so that SUVR does not depend on the stored voxel size.
    in_reference = frames.sample(reference.points())
    uptake = _mean_of_seen(in_reference)
    if not uptake > 0:
        raise InputError(
            "The reference region has no uptake: the scan is truncated or misregistered. "
            "Check that it covers the cerebellum."
        )
    shape, affine = grid(settings.voxel_mm)
    inside = template_mask(settings.voxel_mm)
    volume = np.zeros(shape, np.float32)
    volume[inside] = frames.sample(Volume(inside, affine).points(), settings.voxel_mm) / uptake
    if not abs(volume).max() <= np.finfo(np.float16).max:
        raise InputError("The uptake is implausible: the reference region is all but empty.")
    measures |= measure_pet(mean, from_template) | {
        "cortical_suvr": _mean_of_seen(frames.sample(region("cortex").points())) / uptake,
        "peak_suvr": float(abs(volume).max()),
        "reference_uptake": uptake,
        "reference_coverage": float(np.mean(in_reference != 0)),
        "frames": float(len(frames.volumes)),
        "motion_mm": motion_mm,
    }
    hidden = not draws or may_show_face("pet", measures)
    return PreparedScan(
        volume=volume,
        measures=measures,
        problems=problems + judge("pet", measures),
        picture=None
        if hidden
        else draw(volume, settings.voxel_mm, limits=(0, 2.5), region=reference),
        to_template=to_template,
    )


def _read_frames(uri: str, tracer: str, settings: PreprocessSettings) -> tuple[Frames, list[str]]:
    window = settings.pet_window_minutes or WINDOWS[tracer]
    with open_scan(uri, settings.assume_axes) as scan:
        minutes = choose_frames(scan.sidecar, scan.frame_count, window)
        volumes = []
        for number in minutes:
            volume = scan.frame(number)
            refuse_blank(volume)
            volumes.append(volume.cropped(volume.box()))
    problems = sidecar_problems(scan.sidecar, "pet", tracer)
    if scan.frame_count == 1:
        problems += static_timing_problems(scan.sidecar, window)
    weights = np.array(list(minutes.values()))
    return Frames(volumes, weights / weights.sum()), problems


def _register(
    pet: Volume, anatomy: Anatomy | None, registered: bool
) -> tuple[np.ndarray, dict[str, float]]:
    if registered:
        return np.eye(4), {"offset_mm": distance_mm(register_pet_alone(pet), np.eye(4))}
    if anatomy is None:
        matrix = register_pet_alone(pet)
        return matrix, {"through_mri": 0.0, "stretch": stretch(matrix)}
    matrix, guess = register_pet_to_t1(pet, anatomy.brain, anatomy.from_template)
    return matrix, {"through_mri": 1.0, "disagreement_mm": distance_mm(matrix, guess)}


def _mean_of_seen(values: np.ndarray) -> float:
    """Exact zeros were not measured: they lie outside the field of view or were masked."""
    return float(values.sum(dtype=float) / max(np.count_nonzero(values), 1))
