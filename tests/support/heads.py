"""Synthetic heads made from the template, and handling of real ones."""

from functools import cache

import nibabel as nib
import numpy as np
from scipy import ndimage

from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.visit import prepare_visit
from support.pet import rigid, save, scanned, template_tissues

# From the template to the scanner: a smaller head, a little turned and off centre.
T1_POSE = rigid((9, 4, -5), (5, -8, 3)) @ np.diag([0.93, 0.9, 0.88, 1])
PET_POSE = rigid((-7, -3, 6), (3, 9, -5)) @ T1_POSE


def prepare(*, mri=None, mask=None, pet=None, tracer=None, space="native", **settings):
    """Return a visit's scans, at 6 mm unless told otherwise."""
    files = {"mri": mri, "mask": mask, "pet": pet}
    return prepare_visit(
        **{name: path and str(path) for name, path in files.items()},
        tracer=tracer,
        space=space,
        settings=PreprocessSettings(**{"voxel_mm": 6} | settings),
    ).scans


@cache
def _anatomy():
    t1, grey, white, mask, affine = template_tissues()
    outside_mm = 2 * ndimage.distance_transform_edt(mask == 0)
    return t1, grey, white, mask, (outside_mm > 7) & (outside_mm < 15), affine


def synthetic_t1(pose=T1_POSE, voxel_mm=6, t2=False):
    """Return a head with a scalp, its brain mask, and their affine."""
    t1, _, _, mask, scalp, affine = _anatomy()
    brain = (1.3 - t1) * mask if t2 else t1
    head, grid = scanned(100 * brain + 70 * scalp + 1, affine, pose, voxel_mm, voxel_mm / 2)
    return head + 1, scanned(mask, affine, pose, voxel_mm, voxel_mm / 2)[0] > 0.5, grid


def synthetic_pet(pose=PET_POSE, cortex=1.0, voxel_mm=6, fwhm_mm=7):
    """Return an amyloid PET and its affine. Uptake is 1 in cerebellar grey, 2 in white matter."""
    _, grey, white, _, scalp, affine = _anatomy()
    cerebrum = affine[2, 3] + 2 * np.arange(grey.shape[2]) > -14
    uptake = grey * np.where(cerebrum, cortex, 1) + 2 * white + 0.3 * scalp
    pet, grid = scanned(1000 * uptake, affine, pose, voxel_mm, fwhm_mm)
    return pet + 1, grid


def moved_head(path, folder, seed):
    """Resample a head 30° and 40 mm away in random directions; return its file and the motion."""
    image = nib.load(path)
    data = image.get_fdata(dtype=np.float32)
    centre = nib.affines.apply_affine(image.affine, (np.array(data.shape) - 1) / 2)
    axis, way = (v / np.linalg.norm(v) for v in np.random.default_rng(seed).normal(size=(2, 3)))
    motion = rigid(30 * axis, 40 * way, centre)
    voxel_mm = image.header.get_zooms()[0]
    moved = scanned(data, image.affine, motion, voxel_mm, 0, centre + 20 * way, (280,) * 3)
    return save(folder / "moved.nii", *moved), motion


def dice(scan, path):
    """The overlap of a scan's mask with the DLMUSE labels beside its file."""
    labels = nib.load(str(path).replace("_T1", "_T1_DLMUSE")).get_fdata() > 0
    return float(2 * (labels & scan.mask.data).sum() / (labels.sum() + scan.mask.data.sum()))
