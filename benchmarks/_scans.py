"""An invented study at 1 mm for timing: noise in a brain-sized ellipsoid. Only its sizes matter."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from cingulum.harmonize.fitting import fit_plans, plan_fit
from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.harmonize.histogram import landmarks
from cingulum.harmonize.settings import HarmoniseSettings
from cingulum.records.visits import COLUMNS, MODALITIES, Modality
from cingulum.store.volumes import decode_volume, encode_volume

SHAPE = (160, 192, 160)
_RADII = (71, 88, 72)  # 1.9 million voxels, as the template's mask has
_PEOPLE = 160
_FITTED = 24  # people whose scans the harmoniser is fitted on


@dataclass(frozen=True)
class Scans:
    """Each scan lies in `folder` twice: in our format under its name, and as NAME.nii.gz."""

    folder: Path
    visits: pd.DataFrame
    harmoniser: Harmoniser
    rows: dict[Modality, np.ndarray]


def write_scans(folder: Path, files: int) -> pd.DataFrame:
    """Return visits of people of whom 60% have PET and 75% a follow-up, over `files` images.

    Every scan has a name of its own, which links to one of the images.
    """
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda number: _write(folder / f"image-{number}", number), range(files)))
    generator, rows = np.random.default_rng(0), []
    for number in range(_PEOPLE):
        has_pet, site = generator.random() < 0.6, f"site-{number % 2}"
        for days in (0.0, 365.0) if generator.random() < 0.75 else (0.0,):
            row = {"person": f"p{number}", "cohort": "a", "days": days, "split": "train"}
            row |= {"site": site, "scanner": site, "pet_scanner": site, "diagnosis": "CN"}
            row |= {"age": generator.uniform(60, 85), "sex": generator.choice(["F", "M"])}
            row |= {"tracer": "florbetapir" if has_pet else None}
            for modality in MODALITIES[: 1 + has_pet]:
                row[f"{modality}_volume"] = name = f"{modality}-{len(rows)}"
                image = f"image-{generator.integers(files)}"
                for ending in ("", ".nii.gz"):
                    (folder / f"{name}{ending}").symlink_to(f"{image}{ending}")
            rows.append(row)
    types = COLUMNS | dict.fromkeys(("split", "mri_volume", "pet_volume"), "string")
    return pd.DataFrame(rows).reindex(columns=list(types)).astype(types)


def harmonised_scans(folder: Path, files: int = 16) -> Scans:
    """Write the scans, and fit the default harmoniser, whose cost is part of every view of ours."""
    visits = write_scans(folder, files)

    def read(name: str) -> np.ndarray:
        return decode_volume((folder / name).read_bytes())

    marks = np.tile(landmarks(read("image-0")), (len(visits), 1))
    fitted, plans, settings = visits["person"].unique()[:_FITTED], {}, HarmoniseSettings()
    for modality in MODALITIES:
        scans = visits.dropna(subset=f"{modality}_volume")
        own = marks[scans.index] if modality == "mri" else None
        plans[modality] = plan_fit(modality, scans, own, fitted, settings, (), True)
    with ThreadPoolExecutor() as pool:
        harmoniser = fit_plans(plans, read, pool.map)
    everyone = visits.fillna({"tracer": "florbetapir"})
    rows = {modality: harmoniser.rows(modality, everyone, marks)[0] for modality in MODALITIES}
    return Scans(folder, visits, harmoniser, rows)


def _write(path: Path, seed: int) -> None:
    axes = np.ogrid[tuple(slice(-side // 2, side // 2) for side in SHAPE)]
    inside = sum((axis / radius) ** 2 for axis, radius in zip(axes, _RADII, strict=True)) < 1
    noise = np.random.default_rng(seed).standard_normal(SHAPE, dtype=np.float32)
    volume = np.where(inside, 1 + noise / 4, 0)
    path.write_bytes(encode_volume(volume))
    nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), f"{path}.nii.gz")
