"""What is fitted once the weights are fixed: priors, temperatures, thresholds, baseline hazards."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from cingulum.inference.heads import Head, class_head, cox_head
from cingulum.learning.covariates import Covariate, encode_covariates
from cingulum.learning.features import VisitFeatures
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.targets import Target
from cingulum.learning.views import MRI, PET


@torch.no_grad()
def head_outputs(
    predictor: Predictor,
    covariates: Sequence[Covariate],
    features: VisitFeatures,
    visits: pd.DataFrame,
) -> list[np.ndarray]:
    """Return each head's raw outputs for `features.rows`. Only covariates are read of `visits`."""
    known = features.features.new_tensor(encode_covariates(covariates, visits.iloc[features.rows]))
    outputs = predictor(features.features, features.present, known)
    return [output.double().cpu().numpy() for output in outputs]


def rows_to_fit(target: Target, visits: pd.DataFrame) -> np.ndarray:
    """Return the index visits whose outputs a head is fitted on."""
    rows = target.index_rows(visits)
    split = {"classification": "validation", "cox": "train"}.get(target.kind)
    return rows[visits["split"].to_numpy()[rows] == split]


def fit_heads(
    predictor: Predictor,
    covariates: Sequence[Covariate],
    features: VisitFeatures,
    visits: pd.DataFrame,
    calibrate: bool,
) -> tuple[list[Head], list[str]]:
    """Fit each head from the features of its `rows_to_fit`, with notes for the report."""
    heads, notes = [], []
    for task, target in enumerate(predictor.targets):
        seen, values = features.at(rows_to_fit(target, visits)), target.values(visits)
        outputs = head_outputs(predictor, covariates, seen, visits)[task]
        head = Head(target=target)
        if target.kind == "cox":
            head = cox_head(target, outputs, values[seen.rows])
        elif target.kind == "classification":
            index = target.index_rows(visits)
            training = index[visits["split"].to_numpy()[index] == "train"]
            present = seen.present.cpu().numpy()
            head, its_notes = class_head(
                target,
                values[training, 0].astype(int),
                values[seen.rows, 0].astype(int),
                outputs,
                present[:, PET],
                head_outputs(predictor, covariates, seen.without(PET), visits)[task],
                present[:, MRI],
                calibrate,
            )
            notes += its_notes
            takes_pet = target.uses_pet and "pet" in predictor.encoders.architecture.modalities
            if calibrate and takes_pet and len(present) and not present[:, PET].any():
                notes.append(
                    f"{target.name}: probabilities for input with PET have no fitted temperature, "
                    "since no validation person has PET at their first visit."
                )
        heads.append(head)
    return heads, notes
