"""A tiny synthetic study in memory, and tiny networks to train on it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch

from cingulum.learning.covariates import choose_covariates
from cingulum.learning.feed import Feed
from cingulum.learning.finetuning import Finetuning
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.passes import Passes
from cingulum.learning.pretraining import Pretraining
from cingulum.learning.ranks import Ranks
from cingulum.learning.settings import (
    Architecture,
    Execution,
    FinetuneSettings,
    NetworkSettings,
    PretrainSettings,
)
from cingulum.learning.targets import bind
from cingulum.learning.tasks import Task
from cingulum.records.visits import COLUMNS, DIAGNOSES, MODALITIES
from cingulum.store.volumes import encode_volume

SHAPE = (10, 12, 10)
VOXEL_MM = 16.0
NETWORK = {"backbone": "resnet10", "width": 8, "stages": 2, "stem": 3, "pool": 1, "embedding": 8}
VIEW = {"flip": True, "rotation_degrees": 10, "crop_mm": 128, "shift_mm": 0, "blur_voxels": 1}
SCHEDULE = {"steps": 6, "batch": 6, "learning_rate": 1e-3, "validate_every": 2, "patience": None}
WEIGHTS = {"intra": 1.0, "cross": 0.9, "byol": 0.7, "long": 0.5, "long_cross": 0.3, "site": 0.2}
TASKS = {
    "diagnosis": Task(classes=("CN", "AD"), weight=1.0),
    "prognosis": Task(kind="survival", head="cox", weight=0.7),
    "amyloid": Task(weight=0.4),
    "score": Task(kind="regression", weight=0.2),
}


def table(rows):
    """Fill in a visit table from dicts that hold what a test cares about."""
    usual = {"cohort": "a", "site": "x", "scanner": "x", "pet_scanner": "x", "days": 0.0}
    usual |= {"split": "train", "mri_volume": "mri", "pet_volume": None}
    visits = pd.DataFrame([usual | {"subject": row["person"]} | row for row in rows])
    types = COLUMNS | dict.fromkeys(("split", "mri_volume", "pet_volume"), "string")
    return visits.reindex(columns=list({**types, **visits.dtypes})).astype(types)


def study(train=12, validation=6, rich=None):
    """People who are CN, MCI and AD in turn, at two sites.

    Those numbered in `rich`, by default all, may have PET, later visits, a rescan and an event.
    """
    rows, generator = [], np.random.default_rng(0)
    for n in range(train + validation):
        full, diagnosis, site = rich is None or n in rich, DIAGNOSES[n % 3], "xy"[n % 2]
        for visit, days in enumerate((0, 0, 200 + 30 * n, 900) if full and n % 4 != 3 else (0,)):
            has_pet = full and n % 5 != 4 and visit != 1
            row = {"person": f"p{n:02}", "days": days, "diagnosis": diagnosis, "sex": "FM"[n % 2]}
            row |= {"site": site, "scanner": site, "pet_scanner": site, "age": 60 + n + days / 365}
            row |= {"split": "train" if n < train else "validation", "score": generator.normal()}
            row |= {"amyloid": float(n % 3 > 0), "mri_volume": f"mri/{n}/{visit}"}
            if has_pet:
                row |= {"pet_volume": f"pet/{n}/{visit}", "tracer": "pib" if visit < 3 else "fbb"}
            if diagnosis == "MCI":
                row |= {"event": full and n != 7, "months_to_event": 40 + n // 6 - days / 30}
            rows.append(row)
    return table(rows)


def volume(name):
    return np.random.default_rng(list(name.encode())).normal(size=SHAPE).astype(np.float16)


def stored(name):
    return encode_volume(volume(name))


class Unharmonised(torch.nn.Module):
    def forward(self, modality, volumes, rows):
        return volumes


def feed_of(visits, ranks=None, read=stored):
    rows = {modality: np.zeros((len(visits), 0), np.float32) for modality in MODALITIES}
    return Feed(visits, Unharmonised(), rows, VOXEL_MM, partial(map, read), ranks or Ranks())


def architecture(modalities=MODALITIES, **network):
    settings = NetworkSettings(**NETWORK | {"norm": "group", "centre": True} | network)
    scanners = dict.fromkeys(modalities, ("x", "y")) if settings.norm == "dsbn" else {}
    return Architecture(network=settings, shape=SHAPE, modalities=modalities, scanners=scanners)


def targets_of(visits, tasks):
    return [bind(name, task, visits[visits["split"] == "train"]) for name, task in tasks.items()]


def pretraining(visits, tasks=None, network=None, seed=0, **changes):
    settings = SCHEDULE | {"weights": WEIGHTS, "temperature": 0.2, "queue": 16, "momentum": 0.9}
    settings |= {"gap_months": 12, "site_knows_diagnosis": True, "mri": VIEW, "pet": VIEW}
    torch.manual_seed(seed)
    encoders = Encoders(network or architecture())
    targets = targets_of(visits, tasks or {})
    return Pretraining(encoders, visits, targets, PretrainSettings(**settings | changes), seed)


def covariates_of(visits):
    return choose_covariates(("age", "sex"), (), visits[visits["split"] == "train"])


def finetuning(visits, tasks=TASKS, network=None, seed=0, **changes):
    settings = SCHEDULE | {"distillation": 0.3, "pet_dropout": 0.3, "heads_read": "features"}
    settings = FinetuneSettings(**settings | {"frozen": False, "mri": VIEW, "pet": VIEW} | changes)
    torch.manual_seed(seed)
    targets, covariates = targets_of(visits, tasks), covariates_of(visits)
    predictor = Predictor(network or architecture(), targets, covariates, settings.heads_read)
    return Finetuning(predictor, visits, covariates, settings, seed)


def execution(**changes):
    usual = {"precision": "float32", "micro_batch": 64, "activation_checkpointing": False}
    return Execution(**usual | {"checkpoint_seconds": 0} | changes)


@dataclass
class Step:
    terms: dict
    gradients: dict


def gradients_at(objective, feed, steps, **how):
    """Return the terms and gradients of each of `steps`, without changing the weights."""
    passes, results = Passes(objective.to(feed.ranks.device).train(), feed, execution(**how)), []
    for step, batch in zip(steps, feed.stream(map(objective.plan, steps)), strict=True):
        terms = {name: term.item() for name, term in passes.gradients(batch, step).items()}
        learning = [(name, p) for name, p in objective.named_parameters() if p.requires_grad]
        results.append(Step(terms, {name: p.grad.cpu().numpy().copy() for name, p in learning}))
    return results
