"""Starts an experiment's stages on Ray Train, and shows their progress."""

import itertools
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from cingulum.distributed.cluster import Cluster
from cingulum.learning.ranks import Ranks
from cingulum.learning.state import State
from cingulum.records.progress import progress, say
from cingulum.store.cache import VolumeReader
from cingulum.store.workspace import Workspace
from cingulum.workflows.experiment import TITLES, Experiment
from cingulum.workflows.job import Job
from cingulum.workflows.stages import Stages

_UPDATE_SECONDS = 1.0


@dataclass(frozen=True)
class _Update:
    stage: str
    step: int
    record: dict[str, float]
    score: float | None


def train_on_cluster(experiment: Experiment, workspace: Workspace, cluster: Cluster) -> None:
    cluster.connect()
    from cingulum.distributed.training import choose_workers, run_on_workers

    job = experiment.job
    group = choose_workers(job.resources, job.most_workers)
    say(f"Starting {group.workers} training worker(s) on the {'GPU' if group.gpu else 'CPU'}.")
    work = partial(_work, experiment, workspace, group.gpu)
    _show(job, run_on_workers(work, group, workspace, job.resources.max_failures))


def _work(
    experiment: Experiment, workspace: Workspace, gpu: bool, emit: Callable[[Any], None]
) -> None:
    from cingulum.distributed.streaming import stream_volumes

    job, ranks, told = experiment.job, Ranks.current(gpu), ("", 0.0)
    reader = VolumeReader(workspace, int(job.resources.cache_gb * 1e9))
    fetch = partial(stream_volumes, reader, math.prod(experiment.architecture.shape))

    def observe(stage: str, state: State) -> None:
        nonlocal told
        due = stage != told[0] or time.monotonic() - told[1] > _UPDATE_SECONDS
        if ranks.leads and (due or state.step == getattr(job, stage).steps):
            emit(_Update(stage, state.step, (state.history or [{}])[-1], state.best_score))
            told = stage, time.monotonic()

    Stages(experiment, fetch, ranks, observe).run()


def _show(job: Job, updates: Iterable[_Update]) -> None:
    for stage, its_updates in itertools.groupby(updates, lambda update: update.stage):
        first = next(its_updates)
        if first.step > 1:
            say(f"{TITLES[stage]} continues from step {first.step - 1}.")
        with progress(TITLES[stage], getattr(job, stage).steps, first.step - 1) as show:
            for update in itertools.chain([first], its_updates):
                show(update.step, _note(update))


def _note(update: _Update) -> str:
    record, parts = update.record, []
    if record:
        parts.append(
            f"loss {record['loss']:.3f}, {record['volumes_per_second']:.0f} volumes/s, "
            f"data wait {record['data_wait']:.0%}"
        )
    if update.score is not None:
        parts.append(f"best validation {update.score:.3f}")
    return ", ".join(parts)
