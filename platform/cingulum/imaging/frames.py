"""From a dynamic PET to the frames of the tracer's window, aligned with each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cingulum.imaging.correlation import Target, align
from cingulum.imaging.motion import displacement
from cingulum.imaging.volume import Volume
from cingulum.records.errors import InputError

# The usual acquisition, in minutes after injection.
WINDOWS = {
    "florbetapir": (50, 70),
    "florbetaben": (90, 110),
    "pib": (50, 70),
    "flutemetamol": (90, 110),
    "nav4694": (50, 70),
    "flortaucipir": (75, 105),
    "mk6240": (90, 110),
    "pi2620": (45, 75),
    "ro948": (70, 90),
    "fdg": (30, 60),
}
_UNITS_PER_MINUTE = {"s": 60.0, "ms": 60_000.0, "min": 1.0}
_LONGEST_SCAN_MINUTES = 600
_LEAST_SHARE_OF_WINDOW = 0.25
_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Frames:
    """Frames in one space, and their weights, which sum to 1."""

    volumes: list[Volume]
    weights: np.ndarray

    def sample(self, points: np.ndarray, fwhm_mm: float = 0) -> np.ndarray:
        """The weighted mean at points, over the frames that saw each. It is 0 where none did."""
        total, weight = np.zeros((2, points.shape[1]), np.float32)
        for volume, share in zip(self.volumes, self.weights, strict=True):
            seen = np.float32(share) * volume.contains(points)
            total += seen * volume.at_resolution(fwhm_mm).sample(points)
            weight += seen
        return np.divide(total, weight, out=total, where=weight > 0)

    def moved(self, matrix: np.ndarray) -> "Frames":
        return Frames([volume.moved(matrix) for volume in self.volumes], self.weights)

    def mean(self) -> Volume:
        """One image to register by. Stored volumes are sampled from the frames themselves."""
        if len(self.volumes) == 1:
            return self.volumes[0]
        first = self.volumes[0].at_resolution(4).blurred(0, voxel_mm=2.5)
        points = first.holding(np.ones(first.data.shape, bool)).points()
        return first.holding(self.sample(points, 4).reshape(first.data.shape))


def choose_frames(
    sidecar: dict[str, Any], count: int, window: tuple[float, float]
) -> dict[int, float]:
    """Return the minutes of each frame, by its number, whose middle lies in the window."""
    if count == 1:
        return {0: 1.0}
    starts, durations = _frame_minutes(sidecar, count)
    middles = starts + durations / 2
    chosen = np.flatnonzero((middles >= window[0]) & (middles <= window[1]))
    if (durations[chosen] <= 0).any():
        raise InputError("The frame timing gives a frame no duration. Correct FrameDuration.")
    if durations[chosen].sum() < _LEAST_SHARE_OF_WINDOW * (window[1] - window[0]):
        raise InputError(_outside(starts, durations, window))
    return {int(number): float(durations[number]) for number in chosen}


def static_timing_problems(sidecar: dict[str, Any], window: tuple[float, float]) -> list[str]:
    """Object to a single frame whose sidecar places it wholly outside the window."""
    try:
        starts, durations = _frame_minutes(sidecar, 1)
    except InputError:
        return []  # a static scan needs no timing
    missed = starts[0] + durations[0] <= window[0] or starts[0] >= window[1]
    return [_outside(starts, durations, window)] if missed else []


def correct_motion(frames: Frames) -> tuple[Frames, float]:
    """Align the frames rigidly with the longest; return them and the largest movement in mm.

    Only their affines change, so each is still interpolated once.
    """
    if len(frames.volumes) == 1:
        return frames, 0.0
    smooth = [volume.blurred(3, voxel_mm=4) for volume in frames.volumes]
    anchor = int(np.argmax(frames.weights))
    reference = smooth[anchor]
    head = reference.holding(reference.data >= reference.data.mean()).points()
    random = np.random.RandomState(0)
    points = head[:, np.sort(random.randint(head.shape[1], size=_POINTS))]
    points += random.uniform(-0.5, 0.5, points.shape) * reference.spacing.min()
    target = Target(points, reference.sample(points)[None], tolerance_mm=0.02)
    matrices = [
        np.eye(4) if image is reference else align(image, image, target, np.eye(4), rigid=True)[0]
        for image in smooth
    ]
    aligned = [v.moved(np.linalg.inv(m)) for v, m in zip(frames.volumes, matrices, strict=True)]
    largest = max(displacement(matrix, np.eye(4), points) for matrix in matrices)
    return Frames(aligned, frames.weights), largest


def _frame_minutes(sidecar: dict[str, Any], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's start after injection and its duration, from the BIDS fields."""
    unit = str(sidecar.get("FrameDurationUnits", "s")).strip().lower()
    if unit not in _UNITS_PER_MINUTE:
        raise InputError(f"The frame timing has the unknown unit {unit!r}. Give it in seconds.")
    starts, durations, injection = (
        _numbers(sidecar, name, length) / _UNITS_PER_MINUTE[unit]
        for name, length in (
            ("FrameTimesStart", count),
            ("FrameDuration", count),
            ("InjectionStart", 1),
        )
    )
    starts = starts - injection
    if (starts + durations).max() > _LONGEST_SCAN_MINUTES or (np.diff(starts) <= 0).any():
        raise InputError("The frame timing is out of order or not in seconds. Correct the sidecar.")
    return starts, durations


def _numbers(sidecar: dict[str, Any], name: str, length: int) -> np.ndarray:
    try:
        numbers = np.array(sidecar.get(name), dtype=float).ravel()
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if len(numbers) != length or not np.isfinite(numbers).all():
        raise InputError(
            f"The frame timing is missing or incomplete: {name} must hold {length} number(s). "
            "Put FrameTimesStart, FrameDuration and InjectionStart, in seconds, in a JSON file "
            "named like the image, or give an averaged 3D image."
        )
    return numbers


def _outside(starts: np.ndarray, durations: np.ndarray, window: tuple[float, float]) -> str:
    return (
        f"The scan misses the tracer's window: it runs from {starts[0]:.0f} to "
        f"{starts[-1] + durations[-1]:.0f} minutes after injection, and the window is "
        f"{window[0]:g} to {window[1]:g}. Check InjectionStart in the sidecar, or set "
        "pet_window_minutes (--pet-window)."
    )
