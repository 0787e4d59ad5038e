"""What decides a preprocessed volume."""

import math
from typing import Literal

from pydantic import Field, field_validator, model_validator

from cingulum.records.settings import Settings
from cingulum.store.sources import absolute

# Part of every volume's key. Raise it whenever the same scan would give another volume or verdict.
VERSION: int = 1

ReferenceRegion = Literal["whole_cerebellum", "cerebellar_grey", "pons"]
_EXTENT_MM = (160, 192, 160)


def grid_shape(voxel_mm: float) -> tuple[int, int, int]:
    x, y, z = (math.ceil(extent / voxel_mm - 1e-6) for extent in _EXTENT_MM)
    return x, y, z


class PreprocessSettings(Settings):
    """How scans get from scanner space to the template's grid."""

    voxel_mm: float = Field(1.0, ge=0.5, le=16)
    # Where the three array axes point, such as LAS, in files that do not say so themselves.
    assume_axes: str | None = None
    # None: the tracer's own region.
    reference_region: ReferenceRegion | None = None
    # A file in template space, in place of a named region.
    reference_mask: str | None = None
    # Minutes after injection. None: the tracer's own window.
    pet_window_minutes: tuple[float, float] | None = None
    # The scanner's resolution, which switches partial-volume correction on.
    partial_volume_fwhm_mm: float | None = Field(None, ge=1, le=15)

    @field_validator("assume_axes")
    @classmethod
    def _three_directions(cls, axes: str | None) -> str | None:
        if axes is None:
            return None
        axes = axes.strip().upper()
        if len(axes) != 3 or not all(set(pair) & set(axes) for pair in ("LR", "AP", "SI")):
            raise ValueError("give one each of L or R, A or P, and S or I, such as LAS")
        return axes

    @field_validator("reference_mask")
    @classmethod
    def _absolute(cls, location: str | None) -> str | None:
        return None if location is None else absolute(location)

    @field_validator("pet_window_minutes")
    @classmethod
    def _in_order(cls, window: tuple[float, float] | None) -> tuple[float, float] | None:
        if window and not 0 <= window[0] < window[1] <= 600:
            raise ValueError("give a start and a later end, in minutes after injection")
        return window

    @model_validator(mode="after")
    def _one_reference(self) -> "PreprocessSettings":
        if self.reference_region and self.reference_mask:
            raise ValueError("give reference_region or reference_mask, not both")
        return self
