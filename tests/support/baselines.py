"""Synthetic people whose scans hold a planted signal, and narrow comparison methods for them."""

from functools import cache, partial

import numpy as np
import torch

from cingulum.learning.baselines.anatcl import AnatCL, measure_scans
from cingulum.learning.baselines.diamond import PairedFeed
from cingulum.learning.baselines.inputs import as_read_by
from cingulum.learning.baselines.network import Comparator
from cingulum.learning.baselines.settings import Method
from cingulum.learning.baselines.smoco import SMoCo
from cingulum.learning.baselines.supervised import Supervised
from cingulum.learning.centring import fit_mean_volumes
from cingulum.learning.ranks import Ranks
from cingulum.learning.settings import FinetuneSettings, PretrainSettings
from cingulum.learning.tasks import Task
from cingulum.records.visits import MODALITIES
from cingulum.store.volumes import encode_volume
from support import learning as tiny

TASKS = {"diagnosis": Task(), "conversion": Task(kind="survival")}
TRAIN, VALIDATION = 40, 24
_SEVERITY = np.random.default_rng(0).uniform(0.3, 1, TRAIN + VALIDATION)
_SEVERITY[::2] *= -1


def planted_visits():
    """One visit each. Severity sets a patch of both scans, the diagnosis, and the time to event."""
    rows = []
    for n, severity in enumerate(_SEVERITY):
        row = {"person": f"p{n:02}", "split": "train" if n < TRAIN else "validation"}
        row |= {"diagnosis": "AD" if severity > 0 else "CN", "amyloid": float(severity > 0)}
        row |= {"event": float(n % 5 > 0), "months_to_event": 36 - 30 * severity}
        row |= {"age": 60.0 + n // 2 * 7 % 20, "sex": "FM"[n // 2 % 2], "severity": severity}
        rows.append(row | {"mri_volume": f"mri/{n}", "pet_volume": f"pet/{n}" if n % 7 else None})
    return tiny.table(rows)


def volume(name):
    values = 0.5 * tiny.volume(name)
    values[2:8, 3:9, 2:7] += 1.5 * _SEVERITY[int(name.split("/")[1])]
    values[0] = 0  # outside the brain
    return values.astype(np.float16)


@cache
def stored(name):
    return encode_volume(volume(name))


def feed_for(name, visits, read=stored):
    if name != "diamond":
        return tiny.feed_of(visits, read=read)
    rows = {modality: np.zeros((len(visits), 0), np.float32) for modality in MODALITIES}
    return PairedFeed(visits, tiny.Unharmonised(), rows, tiny.VOXEL_MM, partial(map, read), Ranks())


def network_of(name, visits, tasks=TASKS, read=stored):
    method = Method(name=name, narrow=True)
    torch.manual_seed(0)
    tasks = tiny.targets_of(visits, tasks), tiny.covariates_of(visits)
    network = Comparator(method, tiny.architecture(method.original.reads), tiny.VOXEL_MM, *tasks)
    fit_mean_volumes(network.encoders, tiny.feed_of(visits, read=read), visits)
    return network


def supervised(name, visits, **budget):
    network = network_of(name, visits)
    settings = network.method.schedule(FinetuneSettings(**budget))
    seen = as_read_by(network.method, visits)
    return Supervised(network, seen, tiny.covariates_of(visits), settings, seed=0)


def contrastive(name, visits, read=stored, **budget):
    network = network_of(name, visits, read=read)
    settings = network.method.schedule(PretrainSettings(**budget))
    seen = as_read_by(network.method, visits)
    shared = network.encoders, seen, network.targets, settings, 0
    if name == "smoco":
        return SMoCo(*shared, narrow=True)
    measures = measure_scans(feed_for(name, visits, read), seen, np.ones(tiny.SHAPE))
    return AnatCL(*shared, measures, local=True)
