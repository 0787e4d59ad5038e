"""Age from real scans, over five folds: the network, and ridge regression on the voxels."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import RidgeCV

from benchmarks.evidence.measures import Figures, features_of, resamples
from benchmarks.evidence.runs import trained
from cingulum.inference.fitting import head_outputs
from cingulum.inference.model import Model
from cingulum.metrics.weights import mean
from cingulum.store.volumes import decode_volume
from cingulum.store.workspace import Workspace
from cingulum.workflows.cohorts import add_cohort

_FOLDS = 5


def add_ixi(workspace: Workspace, folder: Path) -> None:
    """Register the 4 mm IXI heads in `folder`, without their masks."""
    table = pd.read_csv(folder / "participants.csv")[["subject", "site", "age", "sex"]]
    table["mri"] = [str(folder / f"{subject}_T1.nii.gz") for subject in table["subject"]]
    workspace.write("ixi.csv", table.to_csv(index=False).encode())
    add_cohort("ixi", workspace.path("ixi.csv"), licence="open", workspace=workspace)


def age_errors(workspace: Workspace, overrides: tuple[str, ...]) -> Figures:
    """The ridges are fitted on the fold's training and validation people together."""
    errors = []
    for fold in range(_FOLDS):
        split = (f"split.folds={_FOLDS}", f"split.fold={fold}")
        stages = trained(workspace, "ixi-age", (*overrides, *split))
        model = Model.load(stages.experiment.results["finetune"].folder / "model")
        visits, head = stages.experiment.testing.visits, model.description.heads[0]
        rows = head.target.index_rows(visits)
        seen = features_of(stages, model.predictor.encoders, rows)
        outputs = head_outputs(model.predictor.cpu(), model.description.covariates, seen, visits)
        network = head.columns(outputs[0], np.zeros(len(rows), dtype=bool))["age"]

        known, test = stages.experiment.development.visits.dropna(subset="age"), visits.iloc[rows]
        guesses = {"mae": network}
        for name, sigma in (("mae_ridge", 0), ("mae_smoothed", 1)):
            fit, held = (_voxels(workspace, people, sigma) for people in (known, test))
            guesses[name] = RidgeCV(np.logspace(0, 6, 13)).fit(fit, known["age"]).predict(held)
        errors.append(pd.DataFrame(guesses, test["person"]).sub(test["age"].to_numpy(), axis=0))
    table = pd.concat(errors).abs()
    return {name: mean(resamples(table.index), table[name].to_numpy()) for name in table}


def _voxels(workspace: Workspace, visits: pd.DataFrame, sigma: float) -> np.ndarray:
    volumes = [decode_volume(workspace.read(name)) for name in visits["mri_volume"]]
    return np.array([gaussian_filter(v.astype(np.float32), sigma).ravel() for v in volumes])
