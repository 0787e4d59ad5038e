"""Synthetic heads and PET with known position and uptake. No real pair of MRI and PET is used."""

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cingulum.imaging.template import template_map

# Cortex, white matter, cerebellar grey, deep grey, and the rest of the head.
UPTAKE = {
    "amyloid-negative": (1.0, 2.0, 0.9, 1.2, 0.45),
    "amyloid-positive": (2.2, 2.0, 0.9, 2.0, 0.45),
    "fdg": (4.0, 1.2, 3.3, 4.0, 0.4),
    "tau": (1.5, 1.1, 1.0, 1.6, 0.7),
}


def rigid(degrees=(0, 0, 0), shift=(0, 0, 0), centre=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    matrix[:3, 3] = np.add(centre, shift) - matrix[:3, :3] @ centre
    return matrix


def save(path, data, affine):
    nib.save(nib.Nifti1Image(np.asarray(data, np.float32), affine), path)
    return str(path)


def error_mm(found, true, centre=(0, -17, 6)):
    """The mean distance between where two matrices send 27 points that span a brain."""
    points = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) * (45, 55, 40) + centre
    apart = nib.affines.apply_affine(found, points) - nib.affines.apply_affine(true, points)
    return np.linalg.norm(apart, axis=1).mean()


def scanned(data, affine, motion, voxel_mm, fwhm_mm=0, centre=(0, -17, 6), extent=(216, 240, 216)):
    """Blur an image, move it by `motion`, and sample it on an upright grid around `centre`."""
    spacing = nib.affines.voxel_sizes(affine)
    blurred = ndimage.gaussian_filter(np.asarray(data, np.float32), fwhm_mm / 2.3548 / spacing)
    shape = np.round(np.divide(extent, voxel_mm)).astype(int)
    grid = nib.affines.from_matvec(np.eye(3) * voxel_mm, centre - voxel_mm * (shape - 1) / 2)
    to_index = np.linalg.inv(motion @ affine) @ grid
    return ndimage.affine_transform(blurred, to_index, output_shape=tuple(shape), order=1), grid


def template_tissues():
    """The template's T1, grey matter, white matter and mask at 2 mm, padded, and their affine."""
    maps = [template_map(name).data[::2, ::2, ::2] for name in ("t1", "gm", "wm", "mask")]
    affine = template_map("t1").affine @ nib.affines.from_matvec(2 * np.eye(3), [-16] * 3)
    return *(np.pad(data, 8) for data in maps), affine


def labelled_uptake(t1_path, kind):
    """The true uptake of a real head, from FreeSurfer's labels beside it, and its affine."""
    head = nib.load(t1_path)
    labels = np.asarray(nib.load(str(t1_path).replace("_T1", "_aseg")).dataobj).astype(int)
    cortex, white, cerebellum, deep, other = UPTAKE[kind]
    table = np.full(labels.max() + 256, white, np.float32)
    table[[3, 42, 17, 53, 18, 54]] = cortex
    table[[8, 47]] = cerebellum
    table[[10, 11, 12, 13, 26, 49, 50, 51, 52, 58]] = deep
    table[[0, 4, 5, 14, 15, 24, 31, 43, 44, 63]] = 0.05
    uptake = table[labels]
    # Disease is patchy: across the cortex, uptake swings by a third around its mean.
    ribbon = np.nonzero(np.isin(labels, [3, 42]))
    uptake[ribbon] *= 1 + np.sin(np.dot([0.012, 0.03, 0.025], ribbon)) / 3
    uptake[(labels == 0) & (np.asarray(head.dataobj) > 45)] = other
    return uptake, head.affine


def noisy(pet, level=0.1, seed=0):
    """Add noise that grows with the root of the uptake and is correlated, as a scanner's is."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=pet.shape), 0.7)
    return pet + level * np.sqrt((pet + 0.01) * pet.max() / 2) * noise / noise.std()
