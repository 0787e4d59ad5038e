"""Partial-volume correction by deconvolution, which needs no segmentation and no MRI."""

import numpy as np

from cingulum.imaging.volume import FWHM_PER_SIGMA, Volume

# More would sharpen further, and raise noise and ringing.
_ITERATIONS = 10


def deconvolve(pet: Volume, fwhm_mm: float) -> Volume:
    """Richardson-Lucy: u ← u · G(pet / G(u)), where G is the scanner's Gaussian blur."""

    def blur(data: np.ndarray) -> np.ndarray:
        return pet.holding(data).blurred(fwhm_mm / FWHM_PER_SIGMA).data

    observed = estimate = pet.data.clip(0)
    floor = max(1e-6 * float(observed.max()), 1e-30)
    for _ in range(_ITERATIONS):
        estimate = estimate * blur(observed / np.maximum(blur(estimate), floor))
    return pet.holding(estimate)
