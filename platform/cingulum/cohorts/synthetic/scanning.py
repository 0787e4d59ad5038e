"""Puts a head in a scanner: position, distortion, blur, bias, noise and the file's axes."""

import gzip
from dataclasses import dataclass

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cingulum.cohorts.synthetic.fields import Field, Shape, coordinates
from cingulum.cohorts.synthetic.head import Head
from cingulum.cohorts.synthetic.sites import Scanner

_VIEW_MM = np.array([192, 228, 204])
_HEAD_CENTRE = np.array([0, -17, 6])  # MNI mm
_FWHM_PER_SD = 2.355


@dataclass(frozen=True)
class Scan:
    """One placing of a head in a scanner."""

    scanner: Scanner
    voxel_mm: float
    atlas_mm: int
    shape: Shape
    affine: np.ndarray  # voxels to scanner mm
    to_template: np.ndarray  # scanner mm to MNI mm, apart from the warp and the distortion
    sources: np.ndarray  # [3, X, Y, Z]: the atlas voxel that each voxel shows

    @classmethod
    def draw(
        cls, rng: np.random.Generator, head: Head, scanner: Scanner, voxel_mm: float
    ) -> "Scan":
        shape = tuple(int(n) for n in np.ceil(_VIEW_MM / voxel_mm))
        centre = rng.normal(0, 8, 3)
        affine = np.diag([voxel_mm, voxel_mm, voxel_mm, 1.0])
        affine[:3, 3] = centre + rng.uniform(-4, 4, 3) - voxel_mm * (np.array(shape) - 1) / 2

        turn = Rotation.from_euler("xyz", rng.normal(0, (6, 3, 3)), degrees=True).as_matrix()
        to_template = np.eye(4)
        to_template[:3, :3] = turn / head.anatomy.size[:, None]
        to_template[:3, 3] = _HEAD_CENTRE - to_template[:3, :3] @ centre

        in_mni = to_template @ affine
        sources = coordinates(shape, np.linalg.solve(head.atlas.affine, in_mni))
        for fields in (head.anatomy.warp, scanner.distortion):
            for axis, field in enumerate(fields):
                sources[axis] += field.on(shape, in_mni) / head.atlas.step_mm
        return cls(scanner, voxel_mm, head.atlas.step_mm, shape, affine, to_template, sources)

    def mri(self, rng: np.random.Generator, t1: np.ndarray) -> bytes:
        """Return a T1 file, with a bias field, Rician noise and a gain of its own."""
        bias = Field.draw(rng, 0.1, 90).on(self.shape, self.affine)
        real, imaginary = self.scanner.noise * rng.standard_normal((2, *self.shape), np.float32)
        image = np.hypot(self._see(t1) * np.exp(bias) + real, imaginary)
        return self._file(np.rint(image * rng.uniform(400, 2000)).astype(np.int16))

    def pet(self, rng: np.random.Generator, uptake: np.ndarray) -> bytes:
        """Return a static PET file in arbitrary units, whose noise grows with the counts."""
        image = np.maximum(self._see(uptake), 0) + 0.02
        image += self.scanner.noise * np.sqrt(image) * rng.standard_normal(self.shape, np.float32)
        return self._file(np.rint(np.maximum(image, 0) * rng.uniform(800, 2500)).astype(np.int16))

    def mask(self, share: np.ndarray) -> bytes:
        inside = ndimage.map_coordinates(share, self.sources, order=1) > 0.5
        return self._file(inside.astype(np.uint8))

    def _see(self, volume: np.ndarray) -> np.ndarray:
        # A voxel averages over its width, of which the atlas's own voxels have done a part.
        box_variance = max(self.voxel_mm**2 - 3 * self.atlas_mm**2, 0) / 12
        sd_mm = np.sqrt((self.scanner.fwhm_mm / _FWHM_PER_SD) ** 2 + box_variance)
        blurred = ndimage.gaussian_filter(volume, sd_mm / self.atlas_mm, truncate=3)
        image = ndimage.map_coordinates(blurred, self.sources, order=1)
        return image * np.exp(self.scanner.pattern.on(self.shape, self.to_template @ self.affine))

    def _file(self, voxels: np.ndarray) -> bytes:
        image = nib.Nifti1Image(voxels, self.affine)
        axes = nib.orientations.axcodes2ornt
        image = image.as_reoriented(
            nib.orientations.ornt_transform(axes("RAS"), axes(self.scanner.axes))
        )
        image.set_qform(image.affine, code="scanner")
        image.set_sform(image.affine, code="scanner")
        image.header.set_xyzt_units("mm")
        image.header["descrip"] = b"Synthetic: not a person"
        return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
