"""Which parts of a scan move an answer."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from cingulum.imaging.volume import FWHM_PER_SIGMA
from cingulum.inference.answers import Answer, TaskAnswer
from cingulum.inference.heads import Head
from cingulum.inference.inputs import Input
from cingulum.learning.covariates import encode_covariates
from cingulum.learning.networks.encoders import centred
from cingulum.records.visits import Modality

FWHM_MM = 16

Maps = dict[tuple[str, Modality], np.ndarray]  # by task and scan


def attribute(inputs: list[Input], answer: Answer) -> Maps:
    """Return (x − x̄) · ∂s/∂x on the model's grid, smoothed, and averaged over an ensemble.

    x is the harmonised scan, x̄ the mean training scan, and s the task's `_score`. So a region's
    sum is, to first order, how much s owes to that region's departure from the mean.
    """
    each = [_raw_maps(its, answer) for its in inputs]
    sigma = FWHM_MM / FWHM_PER_SIGMA / inputs[0].model.description.preprocess.voxel_mm
    maps = {}
    for task, modality in each[0]:
        mean = np.mean([its[task, modality] for its in each], axis=0)
        inside = inputs[0].volumes[modality][0].numpy() != 0
        maps[task, modality] = ndimage.gaussian_filter(mean * inside, sigma) * inside
    return maps


def explained_class(task: TaskAnswer) -> int:
    """Of two classes it is the positive one, and of more the likeliest."""
    assert task.probabilities is not None
    return 1 if len(task.probabilities) == 2 else int(task.probabilities.argmax())


@torch.enable_grad()
def _raw_maps(its: Input, answer: Answer) -> Maps:
    predictor, description = its.model.predictor, its.model.description
    volumes = {modality: x.clone().requires_grad_() for modality, x in its.volumes.items()}
    features = its.encode(volumes)
    covariates = torch.from_numpy(encode_covariates(description.covariates, its.visit))
    outputs = predictor(features.features, features.present, covariates)
    maps = {}
    for head, output in zip(description.heads, outputs, strict=True):
        if task := answer.tasks.get(head.target.name):
            seen = [m for m in volumes if m == "mri" or head.target.uses_pet]
            score = _score(head, output[0], task, "pet" in seen)
            slopes = torch.autograd.grad(score, [volumes[m] for m in seen], retain_graph=True)
            for modality, slope in zip(seen, slopes, strict=True):
                departure = centred(its.volumes[modality], predictor.encoders.mean_volume(modality))
                maps[head.target.name, modality] = (departure * slope)[0].numpy()
    return maps


def _score(head: Head, output: Tensor, task: TaskAnswer, with_pet: bool) -> Tensor:
    """A class's calibrated log odds, the log cumulative hazard, or the value, up to a constant."""
    if head.target.classes:
        temperature = head.temperature_pet if with_pet else head.temperature_mri
        logits = output / temperature + output.new_tensor(head.log_prior)
        chosen = torch.arange(len(logits)) == explained_class(task)
        return logits[chosen].sum() - logits[~chosen].logsumexp(dim=0)
    if head.target.kind == "discrete":
        return F.softplus(output).sum().log()
    return output[0] * head.target.scale
