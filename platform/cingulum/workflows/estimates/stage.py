"""One training stage's time and memory, from its people, its network and a device's speed."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cingulum.imaging.settings import grid_shape
from cingulum.learning.cost import backbone_cost
from cingulum.store.sources import is_remote
from cingulum.store.workspace import Workspace
from cingulum.workflows.estimates.speeds import measured_speed, typical_cpu_speed
from cingulum.workflows.estimates.step import Speed, Step
from cingulum.workflows.job import Job

_STORED_BYTES = 0.78  # for each voxel of the grid: float16 inside the brain
_WEIGHT_BYTES = 24  # weight, gradient, two moments, momentum copy, and a copy in passing
_KEPT_BYTES = 8  # for each number that a layer puts out, in float32


@dataclass(frozen=True)
class Sample:
    """What the sampling plan draws from."""

    people: int
    scans_per_visit: float
    followed: float  # share of the people who have a second visit
    scans: int  # of all people

    @classmethod
    def of(cls, visits: pd.DataFrame, modalities: tuple[str, ...]) -> "Sample":
        scans = visits[list(modalities)].notna().sum(axis=1)
        training = (visits["split"] == "train") & (scans > 0)
        days = visits[training].groupby("person")["days"].nunique()
        return cls(len(days), float(scans[training].mean()), (days > 1).mean(), int(scans.sum()))


@dataclass(frozen=True)
class StageCost:
    """The time is not a number for a GPU whose speed has not been measured."""

    seconds: float
    devices: int
    speed: Speed
    limit: str
    operations: float
    memory: float  # bytes


def scan_bytes(job: Job) -> float:
    return _STORED_BYTES * math.prod(grid_shape(job.preprocess.voxel_mm))


def stage_cost(job: Job, stage: str, sample: Sample, workspace: Workspace) -> StageCost:
    schedule, voxel_mm = getattr(job, stage), job.preprocess.voxel_mm
    crop = getattr(schedule, job.modalities[0]).crop_mm or math.inf
    view = [round(min(side, crop / voxel_mm)) for side in grid_shape(voxel_mm)]
    cost = backbone_cost(job.network, view)
    weights = cost.weights * len(job.modalities)

    anchors = min(schedule.batch, sample.people) * sample.scans_per_visit
    keys, others = (anchors, anchors * sample.followed) if stage == "pretrain" else (0, 0)
    learns = not (stage == "finetune" and job.finetune.frozen)
    views = anchors + keys + others
    passes = 1 + 2 * learns * (anchors + others) / views
    uncached = max(1 - job.resources.cache_gb * 1e9 / (sample.scans * scan_bytes(job)), 0)
    fetched = is_remote(workspace.uri) * uncached * (anchors + others) * scan_bytes(job)

    gpu, workers, devices = _devices(job)
    unmeasured = Speed("GPU", math.nan, False) if gpu else typical_cpu_speed(cost, passes)
    speed = measured_speed(workspace, job, stage, gpu) or unmeasured
    seconds, limit = Step(views, 4 * learns * weights, fetched).seconds(speed, workers, devices)
    operations = schedule.steps * views * passes * cost.flops
    memory = _WEIGHT_BYTES * weights + _KEPT_BYTES * cost.activations
    return StageCost(schedule.steps * seconds, devices, speed, limit, operations, memory)


def _devices(job: Job) -> tuple[bool, int, int]:
    """Foresee whether there are GPUs, the workers, and their GPUs or cores, without asking Ray."""
    wanted = job.resources
    here = 0 if wanted.address else len(list(Path("/dev").glob("nvidia[0-9]*")))
    gpu = bool(wanted.address or here) if wanted.gpu is None else wanted.gpu
    workers = wanted.workers or (min(max(here, 1), job.most_workers) if gpu else 1)
    cores = wanted.cpus_per_worker or max((os.cpu_count() or 1) // workers, 1)
    return gpu, workers, workers * (1 if gpu else cores)
