"""What the comparison methods cost: narrow on the demo's cohort, and at full size at 1 mm."""

import resource
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import torch
from tests.support.learning import Unharmonised, table, targets_of
from tests.support.local import run_here

from benchmarks.case import Case
from benchmarks.synthetic import scratch_workspace
from cingulum.imaging.template import template_mask
from cingulum.learning.baselines.anatcl import AnatCL
from cingulum.learning.baselines.diamond import PairedFeed
from cingulum.learning.baselines.inputs import as_read_by
from cingulum.learning.baselines.network import Comparator
from cingulum.learning.baselines.settings import ORIGINALS, Method
from cingulum.learning.baselines.smoco import SMoCo
from cingulum.learning.baselines.supervised import Supervised
from cingulum.learning.baselines.voxels import gram
from cingulum.learning.feed import Feed
from cingulum.learning.loop import train
from cingulum.learning.objective import Objective
from cingulum.learning.ranks import Ranks
from cingulum.learning.settings import (
    Architecture,
    Execution,
    FinetuneSettings,
    NetworkSettings,
    PretrainSettings,
)
from cingulum.learning.tasks import Task
from cingulum.learning.views import Views, scans_present
from cingulum.records.visits import MODALITIES
from cingulum.store.checkpoints import Checkpoints
from cingulum.store.volumes import encode_volume

_METHODS = [Method(name=name) for name in ORIGINALS if name != "cingulum"]
_DEMO = ["synthetic.synthetic.clinical=true", "resources.workers=1", "method.narrow=true"]


def cases() -> Iterator[Case]:
    yield from voxel_products(600)  # first, since the peak is that of the whole process
    yield from narrow_on_the_demo()
    if torch.cuda.is_available():
        yield from full_size()


def voxel_products(people: int) -> Iterator[Case]:
    """The one part of the voxel model whose input outgrows memory."""
    visits, mask = _visits(people), template_mask(1)
    feed = _feed(Feed, visits, 1, Ranks())
    views = Views.of(np.arange(people), scans_present(visits) & [True, False])
    start = time.process_time()
    gram(feed, views, torch.tensor(mask).float())
    name, note = f"baselines, products of {people} scans at 1 mm", "random voxels"
    yield Case(name, time.process_time() - start, None, None, None, "CPU seconds", note)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    note = f"the scans' brain voxels are {4 * people * mask.sum() / 1e9:.1f} GB"
    yield Case(f"{name}: peak memory", peak, None, None, None, "GB", note)


def narrow_on_the_demo() -> Iterator[Case]:
    """Each method's whole job, once the scans are preprocessed and harmonised."""
    run = partial(run_here, "demo", workspace=scratch_workspace())
    run([*_DEMO, "method.name=covariates", "seed=1"])
    for method in _METHODS:
        start = time.process_time()
        scores = run([*_DEMO, f"method.name={method.name}"]).metrics["diagnosis"]
        seconds, (held_out,) = time.process_time() - start, scores.values()
        auc = held_out["metrics"]["auc"]["value"]
        note = f"synthetic; diagnosis AUC {auc:.2f} on {held_out['people']} people"
        yield Case(
            f"baselines, narrow {method.name}", seconds, None, None, None, "CPU seconds", note
        )


def full_size(voxel_mm: float = 1, batch: int = 64) -> Iterator[Case]:
    """Four steps of each network's first stage, on one device."""
    ranks, budget = Ranks.current(), {"steps": 4, "batch": batch, "validate_every": 1}
    for method in (method for method in _METHODS if method.kind == "comparison"):
        visits, shape = as_read_by(method, _visits(batch)), template_mask(voxel_mm).shape
        architecture = Architecture(network=NetworkSettings(), shape=shape, modalities=method.needs)
        targets = targets_of(visits, {"diagnosis": Task()})
        network = Comparator(method, architecture, voxel_mm, targets, ())
        shared = network.encoders, visits, (), method.schedule(PretrainSettings(**budget)), 0
        objective: Objective
        if method.name == "anatcl":
            objective = AnatCL(*shared, np.random.default_rng(0).random((batch, 3, 68)), True)
        elif method.name == "smoco":
            objective = SMoCo(*shared, narrow=False)
        else:
            objective = Supervised(
                network, visits, (), method.schedule(FinetuneSettings(**budget)), 0
            )
        feed = _feed(PairedFeed if method.name == "diamond" else Feed, visits, voxel_mm, ranks)
        state = train(objective, feed, Checkpoints(scratch_workspace()), Execution())
        seconds = len(objective.plan(0)) / state.history[-1]["volumes_per_second"]
        note = f"{sum(map(torch.numel, network.parameters())) / 1e6:.1f} million weights"
        if ranks.device.type == "cuda":
            note += f", peak {torch.cuda.max_memory_allocated() / 1e9:.0f} GB"
            del network, shared, objective, state
            torch.cuda.reset_peak_memory_stats()
        name = f"baselines, {method.name} at {voxel_mm:g} mm, batch {batch}"
        yield Case(name, seconds, None, None, None, "seconds a step", note)


def _visits(people: int) -> pd.DataFrame:
    return table(
        {"person": f"p{n}", "age": 60 + n % 20, "diagnosis": ("CN", "AD")[n % 2]}
        | {f"{modality}_volume": f"{modality}/{n}" for modality in MODALITIES}
        for n in range(people)
    )


def _feed(kind: type[Feed], visits: pd.DataFrame, voxel_mm: float, ranks: Ranks) -> Feed:
    mask, generator = template_mask(voxel_mm), np.random.default_rng(0)
    stored = [encode_volume(generator.normal(size=mask.shape) * mask) for _ in range(4)]
    fetch = partial(map, lambda name: stored[int(name.split("/")[1]) % len(stored)])
    rows = dict.fromkeys(MODALITIES, np.zeros((len(visits), 0), np.float32))
    return kind(visits, Unharmonised(), rows, voxel_mm, fetch, ranks)
