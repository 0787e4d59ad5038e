"""A whole job's cost: the stages of all its runs, shared ones once, and its searches' trials."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from cingulum.store.workspace import Workspace
from cingulum.workflows.estimates.stage import Sample, StageCost, scan_bytes, stage_cost
from cingulum.workflows.job import Job
from cingulum.workflows.search.settings import DEFAULT_TRIALS
from cingulum.workflows.search.space import Space
from cingulum.workflows.study.plan import partitions, runs_on

_AFTER_PRETRAINING = {"name", "finetune", "covariates", "resources", "execution", "search"}


@dataclass(frozen=True)
class Estimate:
    """Of training from the start to every stage's last step. Stopping early takes less."""

    hours: float | None  # with one run after another; None until the GPU has been measured
    device_hours: float | None
    device: str  # a GPU, or a CPU core
    measured_here: bool  # whether every speed is from an earlier run in this workspace
    limit: str | None  # what takes most of the longest stage's time
    operations: float
    least_memory_gb: float  # on each worker's device, with a micro-batch of one view
    storage_gb: float  # of volumes


def estimate(job: Job, visits: pd.DataFrame, workspace: Workspace) -> Estimate | None:
    """Return None for a job that trains no network. All its runs count as having `visits`."""
    if not job.trains:
        return None
    sample = Sample.of(visits, job.modalities)
    mains, runs = [job], [job]
    if job.study:
        parts = partitions(job, job.study)
        mains = [part.job for part in parts]
        runs = [run for part in parts for _, run in runs_on(part, job.study)]
    distinct = {key: (run, stage) for run in runs for stage, key in _stages(run)}
    costs = [stage_cost(run, stage, sample, workspace) for run, stage in distinct.values()]
    costs += [cost for main in mains for cost in _search_costs(main, sample, workspace)]
    if not costs:
        return None
    longest = max(costs, key=lambda cost: cost.seconds)
    known = not any(math.isnan(cost.seconds) for cost in costs)
    return Estimate(
        sum(cost.seconds for cost in costs) / 3600 if known else None,
        sum(cost.seconds * cost.devices for cost in costs) / 3600 if known else None,
        longest.speed.device,
        all(cost.speed.measured_here for cost in costs),
        longest.limit if known else None,
        sum(cost.operations for cost in costs),
        max(cost.memory for cost in costs) / 1e9,
        sample.scans * scan_bytes(job) / 1e9,
    )


def _stages(job: Job) -> Iterator[tuple[str, str]]:
    """Yield the stages that train a network, each with what tells it from another run's."""
    original = job.method.original
    if job.pretrain.steps and original.pretrains:
        yield "pretrain", job.model_dump_json(exclude=_AFTER_PRETRAINING)
    if job.until == "evaluate" and not original.linear:
        yield "finetune", job.model_dump_json(exclude={"name"})


def _search_costs(job: Job, sample: Sample, workspace: Workspace) -> Iterator[StageCost]:
    if not (search := job.search):
        return
    space = Space(job)
    trial, shared = space.trial_job({}), not space.varies_pretraining
    stages = [stage for stage, _ in _stages(trial) if not (shared and stage == "pretrain")]
    costs = [stage_cost(trial, stage, sample, workspace) for stage in stages]
    trials, seconds = float(search.most_trials or DEFAULT_TRIALS), sum(c.seconds for c in costs)
    if search.hours and seconds > 0:
        allowed = 3600 * search.hours * (search.at_once or 1) / seconds
        trials = min(search.most_trials or math.inf, allowed)
    for cost in costs:
        yield replace(cost, seconds=trials * cost.seconds, operations=trials * cost.operations)
