"""`cingulum prepare`: one visit, from its files to a folder of results."""

import io
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from cingulum.imaging.picture import contact_sheet
from cingulum.imaging.quality import MEASURES
from cingulum.imaging.settings import VERSION, PreprocessSettings
from cingulum.imaging.template import grid
from cingulum.imaging.visit import PreparedVisit, prepare_visit
from cingulum.records.errors import InputError
from cingulum.records.tracers import tracer_name
from cingulum.store.sources import absolute, is_remote
from cingulum.store.workspace import Workspace

_FORMAT = 1
_RECORD = "qc.json"
_OUTPUTS = (
    *("mri.nii.gz", "pet.nii.gz", "mask.nii.gz", "mri.failed.nii.gz", "pet.failed.nii.gz"),
    *("to_template.txt", "pet_to_template.txt", "qc.png", _RECORD),
)


def prepare_files(
    out: str,
    *,
    mri: str | None = None,
    mask: str | None = None,
    pet: str | None = None,
    tracer: str | None = None,
    space: str = "native",
    settings: PreprocessSettings | None = None,
) -> list[str]:
    """Prepare a visit into the folder `out`, and return the paths written.

    If a scan fails its checks, what could be made is written too, with its volume under a name
    that says so, and `InputError` gives the reasons.
    """
    settings = settings or PreprocessSettings()
    mri, mask, pet = (absolute(name) if name else None for name in (mri, mask, pet))
    if not mri and not pet:
        raise InputError("There is no scan to prepare. Give --mri, --pet or both.")
    if mask and not mri:
        raise InputError("A brain mask belongs to a T1. Give --mri too.")
    if bool(pet) != bool(tracer):
        raise InputError("Give --pet and --tracer together: the tracer decides the reference.")
    tracer = tracer_name(tracer) if tracer else None
    folder = Workspace(absolute(out))
    inputs = [name for name in (mri, mask, pet, settings.reference_mask) if name]
    earlier = _earlier_outputs(folder, inputs)

    space = space.strip().lower()
    visit = prepare_visit(
        mri=mri, mask=mask, pet=pet, tracer=tracer, space=space, settings=settings
    )
    files = _files(visit, settings.voxel_mm)
    record = {"format": _FORMAT, "made_by": "cingulum", "passed": False, "complete": False}
    # Until the last write, the record disowns whatever lies beside it.
    folder.write_json(_RECORD, record)
    for name in set(earlier) - {*files, _RECORD}:
        folder.delete(name)
    for name, data in files.items():
        folder.write(name, data)
    scans = visit.scans.items()
    record |= {
        "passed": not any(scan.problems for _, scan in scans),
        "complete": True,
        "version": VERSION,
        "settings": settings.model_dump() | {"space": space, "tracer": tracer},
        "scans": {m: {"problems": scan.problems, "measures": scan.measures} for m, scan in scans},
        "meanings": {name: MEASURES[name] for _, scan in scans for name in scan.measures},
    }
    folder.write_json(_RECORD, record)
    sources = {"mri": mri, "pet": pet}
    if reasons := [f"{sources[m]}: {problem}" for m, scan in scans for problem in scan.problems]:
        raise InputError("\n".join([*reasons, f"See {folder.path(_RECORD)}."]))
    return [folder.path(name) for name in (*files, _RECORD)]


def _earlier_outputs(folder: Workspace, inputs: list[str]) -> list[str]:
    """List what an earlier run left. Files of the same names from anywhere else are protected."""
    if not is_remote(folder.uri) and Path(folder.uri).is_file():
        raise InputError(f"{folder.uri} is a file. Give --out a folder.")
    found = [name for name in _OUTPUTS if folder.exists(name)]
    ours = _RECORD in found and b'"made_by": "cingulum"' in folder.read(_RECORD)
    for path in map(folder.path, found):
        if not ours or Path(path).resolve() in {Path(name).resolve() for name in inputs}:
            raise InputError(f"{path} would be overwritten. Give --out another folder.")
    return found


def _files(visit: PreparedVisit, voxel_mm: float) -> dict[str, bytes]:
    files = {}
    for modality, scan in visit.scans.items():
        if scan.volume is None or scan.to_template is None:
            continue
        name = f"{modality}.failed.nii.gz" if scan.problems else f"{modality}.nii.gz"
        files[name] = nifti_bytes(scan.volume, grid(voxel_mm)[1], "mni")
        matrix = io.BytesIO()
        np.savetxt(matrix, scan.to_template, fmt="%.10g")
        second = modality == "pet" and "mri" in visit.scans
        files["pet_to_template.txt" if second else "to_template.txt"] = matrix.getvalue()
        if scan.mask:
            mask = scan.mask.data.astype(np.uint8)
            files["mask.nii.gz"] = nifti_bytes(mask, scan.mask.affine, "scanner")
    if pictures := [scan.picture for scan in visit.scans.values() if scan.picture]:
        files["qc.png"] = contact_sheet(pictures)
    return files


def nifti_bytes(data: np.ndarray, affine: np.ndarray, space: str) -> bytes:
    image = nib.Nifti1Image(data, affine)
    image.set_sform(affine, space)
    image.set_qform(affine, space)
    image.header.set_xyzt_units("mm")
    return igzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
