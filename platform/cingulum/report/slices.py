"""Slices of a scan in template space, with or without an attribution map on them.

Only masked voxels are drawn, so no face can appear.
"""

import numpy as np
from matplotlib.figure import Figure

from cingulum.report.page import embed

# The axis that each slice is across, and where, in MNI mm. Three pass through the hippocampus.
_CUTS = ((0, -26), (1, -20), (1, -52), (2, -16), (2, 12), (2, 36))
_FAINTEST = 0.2  # of the strongest attribution


def slices(scan: np.ndarray, affine: np.ndarray, attribution: np.ndarray | None = None) -> str:
    """Return a data URI. `affine` is diagonal and RAS, and the person's left is on the left."""
    figure = Figure(figsize=(10.8, 2.0), facecolor="black")
    low, high = np.quantile(scan[scan != 0], (0.005, 0.995))
    strongest = 0 if attribution is None else abs(attribution).max()
    for at, (axis, mm) in enumerate(_CUTS):
        axes = figure.add_axes((at / len(_CUTS), 0.08, 1 / len(_CUTS), 0.92))
        index = round((mm - affine[axis, 3]) / affine[axis, axis])
        plane = scan.take(index, axis).T
        shades = np.where(plane != 0, plane, low)
        axes.imshow(shades, "gray", vmin=low, vmax=high, origin="lower", interpolation="bilinear")
        if attribution is not None and strongest:
            share = attribution.take(index, axis).T / strongest
            opacity = np.clip(2 * (abs(share) - _FAINTEST), 0, 0.85)
            colours = np.where(share[..., None] > 0, (1, 0.3, 0), (0, 0.55, 1))
            axes.imshow(np.dstack([colours, opacity]), origin="lower", interpolation="bilinear")
        axes.set_axis_off()
        where = f"{'xyz'[axis]} = {affine[axis, 3] + index * affine[axis, axis]:.0f}"
        figure.text((at + 0.5) / len(_CUTS), 0.02, where, color="#c8ced6", size=8, ha="center")
    return embed(figure)
