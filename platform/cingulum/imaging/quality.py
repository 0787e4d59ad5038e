"""What each measure means, and the verdict on a scan.

Limits are wide on purpose: they catch failures, and must let atrophied brains through.
"""

import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from cingulum.records.errors import InputError
from cingulum.records.tracers import tracer_name
from cingulum.records.visits import Modality

if TYPE_CHECKING:
    from cingulum.imaging.volume import Volume

MEASURES = {
    "template_fit": "Correlation with the template, or for PET with its tissue maps; 1 is best",
    "brain_ml": "Volume of the brain mask in the scanner, in millilitres",
    "mask_overlap": "Dice overlap of the brain mask with the template's; 1 is best",
    "mask_misfit": "How much darker the mask's outline gets if shifted 8 mm; below 0 if it fits",
    "edge_mm": "Blur of the strongest edges, in millimetres; about 3 in a T1 and 6 in a PET",
    "scalp_brightness": "The brightest tenth of a PET's scalp, over the brain's median",
    "coverage": "Share of the template's brain that lies in the field of view",
    "turn_degrees": "Angle between the head, as the header places it, and the template",
    "offset_mm": "How far registration would move a scan that was given as registered",
    "stretch": "Largest scale of the affine over its smallest; 1 keeps the head's proportions",
    "tissue_contrast": "White minus grey matter, over their mean; positive in a T1",
    "cortical_suvr": "Mean SUVR in frontal, cingulate, parietal and lateral temporal cortex",
    "peak_suvr": "SUVR of the brightest voxel",
    "reference_uptake": "Mean of the reference region, in the file's units",
    "reference_coverage": "Share of the reference region that was measured",
    "frames": "Number of frames averaged",
    "motion_mm": "Largest head movement between frames, in millimetres, before correction",
    "through_mri": "1 if the PET reached the template through its MRI, 0 if on its own",
    "disagreement_mm": "Distance between the registration and a second one made another way",
}


class _Limit(NamedTuple):
    measure: str
    typical: float
    limit: float
    reason: str

    def excess(self, measures: dict[str, float]) -> float:
        """0 at the typical value, and 1 at the limit."""
        value = measures.get(self.measure, self.typical)
        return (value - self.typical) / (self.limit - self.typical)


_TRUNCATED = "The scan is truncated"
_MISREGISTERED = "The scan is misregistered, or is another kind of image"
_POSITION = (
    _Limit("turn_degrees", 10, 70, "The header's directions are wrong"),
    _Limit("stretch", 1.1, 1.45, "The head is distorted or cut"),
    _Limit("offset_mm", 1, 6, "The scan is given as registered, but is not in MNI space"),
)
_LIMITS: dict[Modality, tuple[_Limit, ...]] = {
    "mri": (
        _Limit("coverage", 1, 0.97, _TRUNCATED),
        _Limit("tissue_contrast", 0.2, 0.0, "The scan is not T1-weighted"),
        _Limit("edge_mm", 3.2, 5.2, "The scan is too blurred for a T1, and may be a PET"),
        _Limit("template_fit", 0.8, 0.4, _MISREGISTERED),
        _Limit("disagreement_mm", 2, 8, "The scan is misregistered, or its brain mask is wrong"),
        _Limit("mask_misfit", -0.18, 0.04, "The brain mask does not fit this scan"),
        _Limit("mask_overlap", 0.95, 0.85, "The brain mask has the wrong shape"),
        *_POSITION,
        _Limit("brain_ml", 1450, 750, "The brain mask is too small"),
        _Limit("brain_ml", 1450, 2600, "The brain mask is too large"),
    ),
    "pet": (
        _Limit("coverage", 1, 0.95, _TRUNCATED),
        _Limit("reference_coverage", 1, 0.9, "The reference region is truncated"),
        _Limit("template_fit", 0.85, 0.45, _MISREGISTERED),
        _Limit("disagreement_mm", 2, 10, "The scan is misregistered"),
        *_POSITION,
        _Limit("motion_mm", 0, 15, "The head moved too much"),
        _Limit("cortical_suvr", 1.3, 0.5, "The uptake is implausible"),
        _Limit("cortical_suvr", 1.3, 6, "The uptake is implausible"),
        _Limit("peak_suvr", 3, 50, "The uptake is implausible"),
    ),
}
# Either alone occurs in PET: on the sharpest scanners, or with a tracer that the scalp takes up.
_ANATOMICAL = "The scan looks like an MRI or CT, not a PET"
_SHARP = _Limit("edge_mm", 6.5, 5, _ANATOMICAL)
_NOT_PET = (_SHARP, _Limit("scalp_brightness", 0, 0.5, _ANATOMICAL))
_DICOM_MODALITIES = {"mri": ("MR", "MRI"), "pet": ("PT", "PET")}


def judge(modality: Modality, measures: dict[str, float]) -> list[str]:
    """Return a reason for each limit that is passed."""
    return [
        f"{limit.reason}: {limit.measure} is {measures[limit.measure]:.4g}, "
        f"{'above' if limit.limit > limit.typical else 'below'} {limit.limit:g}."
        for limit in _limits(modality, measures)
        if not limit.excess(measures) <= 1
    ]


def badness(measures: dict[str, float]) -> float:
    """How near a scan is to its nearest limit: above 1 fails, and unmeasured is infinite."""
    if not measures:
        return math.inf
    limits = _limits("pet" if "cortical_suvr" in measures else "mri", measures)
    return max(limit.excess(measures) for limit in limits)


def may_show_face(modality: Modality, measures: dict[str, float]) -> bool:
    """Tell whether the mask may have kept more of a head than its brain, in sharp detail.

    A PET is cut by the template's mask, which finds the brain only if the scan is in place.
    """
    failed = {limit.measure for limit in _LIMITS[modality] if not limit.excess(measures) <= 1}
    if modality == "mri":
        return bool(failed & {"mask_overlap", "brain_ml"})
    placing = {"template_fit", "disagreement_mm", *(limit.measure for limit in _POSITION)}
    return bool(failed & placing) and _SHARP.excess(measures) > 1


def _limits(modality: Modality, measures: dict[str, float]) -> tuple[_Limit, ...]:
    if modality == "mri":
        return _LIMITS["mri"]
    return (min(_NOT_PET, key=lambda limit: limit.excess(measures)), *_LIMITS["pet"])


def refuse_blank(image: "Volume") -> None:
    if image.data.max() <= max(image.data.min(), 0):
        raise InputError("The image is empty: it holds no signal. Export it again.")
    if min(side.stop - side.start for side in image.box()) < 4:
        raise InputError("The image is empty but for a few slices. Export it again.")
    if (image.data == image.data.max()).sum() == (image.data != 0).sum():
        raise InputError("The scan is of the wrong modality: it is a mask. Give the scan itself.")


def sidecar_problems(
    sidecar: dict[str, Any], modality: Modality, tracer: str | None = None
) -> list[str]:
    """Object where a sidecar names another modality or tracer than the user did."""
    problems = []
    stated = str(sidecar.get("Modality", "")).upper()
    if stated in {"MR", "MRI", "PT", "PET", "CT", "NM"} - set(_DICOM_MODALITIES[modality]):
        problems.append(f"The scan is of the wrong modality: its header says {stated}.")
    named = set()
    text = str(sidecar.get("TracerName", ""))
    for word in (text, *text.split()):
        with suppress(InputError):
            named.add(tracer_name(word))
    if tracer and named and tracer not in named:
        problems.append(f"The tracer is wrong: the sidecar says {min(named)}, not {tracer}.")
    return problems
