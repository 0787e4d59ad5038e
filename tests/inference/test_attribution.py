import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit

from cingulum.imaging.template import grid
from cingulum.inference import attribution
from cingulum.inference.answers import answer
from cingulum.inference.inputs import Input
from cingulum.inference.model import Model
from cingulum.store.workspace import Workspace
from support.untrained import DIAGNOSIS, SMALL, untrained_model

REGION = np.s_[4:8, 6:10, 8:12]
VISIT = pd.DataFrame([{"scanner": "a"}])


@pytest.fixture
def model(tmp_path):
    head = DIAGNOSIS.model_copy(update={"temperature_mri": 2.0})
    folder = untrained_model(
        tmp_path, 8, heads=(head,), covariates=(), modalities=("mri",), **SMALL
    )
    model = Model.load(Workspace(str(folder)))
    model.predictor.encoders.mean_volume("mri").normal_()
    return model


def synthetic_scans(model, ill):
    scans = model.predictor.encoders.mean_volume("mri") + torch.randn(len(ill), *grid(8)[0])
    scans[:, *REGION] -= 3 * ill[:, None, None, None]
    return scans


def explained(model, scan):
    inputs = [Input(model, VISIT, {"mri": scan}, [])]
    return attribution.attribute(inputs, answer(inputs))["dx", "mri"]


def test_a_regions_sum_is_the_slope_of_the_log_odds(model, monkeypatch):
    monkeypatch.setattr(attribution, "FWHM_MM", 0)
    scan, mean = synthetic_scans(model, torch.ones(1)), model.predictor.encoders.mean_volume("mri")

    def log_odds(step):
        moved = scan.clone()
        moved[0][REGION] += step * (scan[0] - mean)[REGION]
        return logit(answer([Input(model, VISIT, {"mri": moved}, [])]).tasks["dx"].columns["dx"])

    slope = (log_odds(0.005) - log_odds(-0.005)) / 0.01
    assert explained(model, scan)[REGION].sum() == pytest.approx(slope, rel=0.05)


def test_training_draws_attribution_to_a_planted_region(model):
    scan = synthetic_scans(model, torch.ones(1))
    before = explained(model, scan)
    predictor, ill = model.predictor, torch.arange(8) % 2
    optimiser = torch.optim.Adam(predictor.parameters(), 3e-3)
    for _ in range(25):
        features = predictor.encoders("mri", synthetic_scans(model, ill))
        present = torch.tensor([[True, False]] * 8)
        (logits,) = predictor(torch.stack([features] * 2, dim=1), present, torch.zeros(8, 0))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, ill).backward()
        optimiser.step()
    after = explained(model, scan)
    assert after[REGION].mean() > 5 * abs(after).mean()
    assert before[REGION].mean() < 2 * abs(before).mean()
