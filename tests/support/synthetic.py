"""Really preprocessed first visits of the synthetic cohort, and measures of what they show."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from cingulum.cohorts.synthetic.atlas import region_weights
from cingulum.cohorts.synthetic.subject import make_subject
from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.template import grid
from cingulum.imaging.visit import prepare_visit
from cingulum.records.lineage import CohortRef
from cingulum.store.volumes import decode_volume, encode_volume

COHORT = CohortRef(name="synthetic", version="1", licence="open", synthetic=True)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
# The region in which each planted effect is measured: its modality, and its cause in the truth.
EFFECTS = {
    "hippocampus": ("mri", "disease_years"),
    "cortex": ("mri", "disease_years"),
    "ventricles": ("mri", "disease_years"),
    "amyloid": ("pet", "centiloid"),
}


def first_visits(workspace, settings):
    """Store the first scans that pass the checks, and return their rows with the truth."""
    rows = []
    for index in range(settings.subjects):
        subject = make_subject(settings, index)
        row = subject.visits[0] | subject.truth[0]
        with tempfile.TemporaryDirectory() as folder:
            files = {
                kind: f"{folder}/{kind}.nii.gz" for kind in ("mri", "mask", "pet") if kind in row
            }
            for kind, path in files.items():
                Path(path).write_bytes(subject.files[row[kind]])
            on_grid = PreprocessSettings(voxel_mm=settings.voxel_mm)
            scans = prepare_visit(**files, tracer=row.get("tracer"), settings=on_grid).scans
        for modality, scan in scans.items():
            if not scan.problems:
                row[f"{modality}_volume"] = name = f"volumes/{row['subject']}/{modality}"
                workspace.write(name, encode_volume(scan.volume))
        if "pet_volume" in row:
            row["measured_suvr"] = scans["pet"].measures["cortical_suvr"]
        rows.append(row | {"cohort": COHORT.name, "person": row["subject"]})
    return pd.DataFrame(rows)


def voxels(workspace, visits, modality, harmonised=None):
    """Return the visits that have this modality, and their voxels [n, V]."""
    present = visits[f"{modality}_volume"].notna().to_numpy()
    names = visits.loc[present, f"{modality}_volume"]
    volumes = torch.tensor(np.stack([decode_volume(workspace.read(n)) for n in names])).float()
    if harmonised:
        rows = torch.tensor(harmonised.rows[modality][present])
        volumes = harmonised.harmoniser(modality, volumes, rows)
    return visits[present], volumes.flatten(1).double().numpy()


def ridge():
    """A linear classifier whose penalty is chosen by leave-one-out on its own training rows."""
    return RidgeClassifierCV(alphas=np.logspace(-2, 5, 15), class_weight="balanced")


def site_accuracy(scans, features):
    """Balanced accuracy of a fresh linear probe, cross-validated within these scans."""
    guesses = cross_val_predict(ridge(), features, scans["site"], cv=FOLDS)
    return balanced_accuracy_score(scans["site"], guesses)


def planted_effect(scans, features, region, voxel_mm, within_sites):
    """The slope of a region's mean on its planted cause, adjusted for age and sex.

    Within sites, it is the effect that the images hold. Across them, it is what a model gets.
    """
    mean = features @ region_weights(region, *grid(voxel_mm)).ravel()
    sites = pd.get_dummies(scans["site"]) if within_sites else np.ones(len(scans))
    design = np.column_stack([scans[EFFECTS[region][1]], scans["age"], scans["sex"] == "M", sites])
    return np.linalg.lstsq(design.astype(float), mean)[0][0]
