"""What the synthetic cohort costs to make, and how hard it is. It takes about 3 CPU minutes."""

import atexit
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from tests.support.synthetic import FOLDS, first_visits, ridge, voxels

from benchmarks.case import Case
from cingulum.cohorts.synthetic.settings import SyntheticSettings
from cingulum.harmonize.tracers import CENTILOID
from cingulum.store.workspace import Workspace
from cingulum.workflows.synthesis import synthesise

SETTINGS = SyntheticSettings(subjects=500)
_TRUTH = ["age", "hippocampal_loss", "cortical_loss", "global_loss", "ventricle_mm", "centiloid"]


def scratch_workspace() -> Workspace:
    folder = tempfile.mkdtemp(prefix="cingulum-bench-")
    atexit.register(shutil.rmtree, folder)
    return Workspace.open(folder)


@cache
def preprocessed() -> tuple[Workspace, pd.DataFrame]:
    workspace = scratch_workspace()
    return workspace, first_visits(workspace, SETTINGS)


def cases() -> Iterator[Case]:
    start = time.process_time()
    table = pd.read_csv(synthesise(scratch_workspace(), "demo", SyntheticSettings(), map))
    seconds = time.process_time() - start
    note = f"{table['mri'].count()} MRIs, {table['pet'].count()} PETs, {len(table)} visits"
    yield Case("synthetic: make 80 subjects at 6 mm", seconds, None, None, None, "CPU s", note)

    workspace, visits = preprocessed()
    aside = sum(visits[m].count() - visits[f"{m}_volume"].count() for m in ("mri", "pet"))
    note = f"of {visits['mri'].count()} MRIs and {visits['pet'].count()} PETs"
    yield Case("synthetic: first scans set aside", int(aside), None, None, None, "scans", note)

    with_mri, mri = voxels(workspace, visits, "mri")
    with_pet, pet = voxels(workspace, visits, "pet")
    both = with_mri.index.intersection(with_pet.index)
    pair = np.hstack([mri[with_mri.index.isin(both)], pet[with_pet.index.isin(both)]])
    truth = visits[_TRUTH]
    for name, (scans, features) in {
        "age and sex": (visits, np.column_stack([visits["age"], visits["sex"] == "M"])),
        "MRI voxels": (with_mri, mri),
        "PET voxels": (with_pet, pet),
        "MRI and PET voxels": (visits.loc[both], pair),
        "the ground truth": (visits, (truth / truth.std()).to_numpy()),
    }.items():
        labelled = (scans["diagnosis"] != "MCI").to_numpy()
        yield _auc(
            f"AD against CN from {name}", features[labelled], scans["diagnosis"][labelled] == "AD"
        )
    tested = with_mri["amyloid"].notna().to_numpy()
    yield _auc("amyloid status from MRI voxels", mri[tested], with_mri["amyloid"][tested] == 1)

    scales = with_pet["tracer"].map(CENTILOID)
    ours = [
        s.slope * x + s.intercept for s, x in zip(scales, with_pet["measured_suvr"], strict=True)
    ]
    slope, intercept = np.polyfit(with_pet["centiloid"], ours, 1)
    note = f"intercept {intercept:.1f}, r {np.corrcoef(with_pet['centiloid'], ours)[0, 1]:.3f}"
    yield Case("synthetic: measured on planted Centiloid", slope, None, None, None, "slope", note)


def _auc(name: str, features: np.ndarray, positive: pd.Series) -> Case:
    labels = positive.to_numpy()
    folds = [
        roc_auc_score(
            labels[test],
            ridge().fit(features[train], labels[train]).decision_function(features[test]),
        )
        for train, test in FOLDS.split(features, labels)
    ]
    note = f"{labels.sum()} of {len(labels)} positive; SD of 5 folds {np.std(folds, ddof=1):.3f}"
    return Case(f"synthetic: {name}", float(np.mean(folds)), None, None, None, "AUC", note)
