"""Trains an experiment's stages under their leases, attempt after attempt, until they are done."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cingulum.distributed.cluster import Cluster
from cingulum.distributed.context import may_use_gpu
from cingulum.distributed.stopping import stay_stopped, watching
from cingulum.distributed.streaming import stream_volumes
from cingulum.learning.loop import Stopped
from cingulum.learning.ranks import Ranks
from cingulum.learning.state import State
from cingulum.records.errors import TrainingError
from cingulum.records.progress import progress, say
from cingulum.store.cache import VolumeReader
from cingulum.store.leases import Leases, Superseded
from cingulum.store.workspace import Workspace
from cingulum.workflows.experiment import TITLES, Experiment
from cingulum.workflows.recording import Recorder
from cingulum.workflows.restarts import Restarts
from cingulum.workflows.stages import Stages

# Called on every rank after each step. True on any rank saves a checkpoint and stops the training.
Observe = Callable[[str, State], bool | None]
_UPDATE_SECONDS = 1.0


@dataclass(frozen=True)
class _Update:
    stage: str
    step: int
    steps: int
    record: dict[str, float]
    score: float | None
    halts: bool  # The observer has asked to stop.
    pauses: bool  # The cluster has.


def train_here(
    experiment: Experiment, workspace: Workspace, observe: Observe | None = None
) -> bool:
    """Train on one device in this process. Return False if `observe` stopped it unfinished."""
    ranks = Ranks.current(may_use_gpu(experiment.job.resources.gpu))
    leases, halts = Leases(experiment.results), set[bool]()
    while True not in halts and _next_turn(leases):
        with watching() as stop, leases.take() as results, suppress(Superseded):
            if results:
                mine = replace(experiment, results=results)
                _attempt(mine, workspace, ranks, observe, lambda u: halts.add(u.halts), stop)
    return True not in halts


def train_on_cluster(
    experiment: Experiment,
    workspace: Workspace,
    cluster: Cluster,
    observe: Observe | None = None,
    title: str = "",
) -> bool:
    """Train on Ray Train's workers. Return False if `observe` stopped it unfinished.

    A job that waits for a lease holds no workers, and one that waits for workers holds no lease.
    """
    cluster.connect()
    from cingulum.distributed.room import Room
    from cingulum.distributed.training import WorkersLost, run_on_workers

    job, title = experiment.job, title and f"{title}: "
    own = job.resources.model_dump(exclude_none=True)  # The cluster has settled the others.
    own["labels"] |= cluster.resources.labels
    room = Room(cluster.resources.model_copy(update=own), job.most_workers)
    leases, restarts = Leases(experiment.results), Restarts(experiment)
    while _next_turn(leases):
        if not (group := room.wait(lambda: leases.unfinished)):
            continue
        with leases.take() as results:
            if not results or not leases.unfinished:
                continue
            device = "GPU" if group.gpu else "CPU"
            say(f"{title}Starting {group.workers} training worker(s) on the {device}.")
            mine = replace(experiment, results=results)
            try:
                work = partial(_work, mine, workspace, group.gpu, observe)
                with closing(run_on_workers(work, group, room)) as updates:
                    if _show(title, updates):
                        return False
            except Superseded:
                say(f"{title}Another job has taken this training over.")
            except WorkersLost as error:
                if not restarts.allow():
                    raise TrainingError(
                        f"The training workers failed {restarts.deaths} time(s) without a new "
                        f"checkpoint. Running the job again continues it.\n{error}"
                    ) from error
                cause = str(error).strip().splitlines()[-1]
                say(f"{title}A worker failed, so training goes back to its checkpoint. {cause}")
    return True


def _next_turn(leases: Leases) -> bool:
    stay_stopped()
    return leases.wait()


def _work(
    experiment: Experiment,
    workspace: Workspace,
    gpu: bool,
    observe: Observe | None,
    emit: Callable[[Any], None],
    stop: threading.Event,
) -> None:
    ranks, told = Ranks.current(gpu), ("", 0.0)

    def tell(update: _Update) -> None:
        nonlocal told
        due = update.stage != told[0] or time.monotonic() - told[1] > _UPDATE_SECONDS
        if update.halts or update.pauses or (ranks.leads and (due or update.step == update.steps)):
            emit(update)
            told = update.stage, time.monotonic()

    _attempt(experiment, workspace, ranks, observe, tell, stop, through_ray_data=True)


def _attempt(
    experiment: Experiment,
    workspace: Workspace,
    ranks: Ranks,
    observe: Observe | None,
    tell: Callable[[_Update], None],
    stop: threading.Event,
    through_ray_data: bool = False,
) -> None:
    """Run the stages on one rank until they are complete, or are stopped with a checkpoint."""
    halts = False

    def after_step(stage: str, state: State) -> bool:
        nonlocal halts
        record(stage, state)
        halts, pauses = bool(observe and observe(stage, state)), stop.is_set()
        last, steps = (state.history or [{}])[-1], state.objective.schedule.steps
        tell(_Update(stage, state.step, steps, last, state.best_score, halts, pauses))
        return halts or pauses

    with suppress(Stopped), Recorder(experiment, ranks) as record:
        cache_bytes = int(experiment.job.resources.cache_gb * 1e9)
        reader = VolumeReader(workspace, cache_bytes, record.on_cache_read)
        streamed = partial(stream_volumes, reader, math.prod(experiment.architecture.shape))
        try:
            fetch = streamed if through_ray_data else reader.stream
            Stages(experiment, fetch, ranks, after_step).run()
        except Stopped:
            if not halts:  # To the recorder, a pause is an attempt that did not end in order.
                raise


def _show(title: str, updates: Iterable[_Update]) -> bool:
    """Show the progress of one attempt, and say whether the observer stopped it."""
    halted, update = False, None
    for stage, its_updates in itertools.groupby(updates, lambda update: update.stage):
        first, name = next(its_updates), title + TITLES[stage]
        if first.step > 1:
            say(f"{name} continues from step {first.step - 1}.")
        with progress(name, first.steps, first.step - 1) as show:
            for update in itertools.chain([first], its_updates):
                show(update.step, _note(update))
                halted |= update.halts
    if update and update.pauses:
        say(f"{name} is saved at step {update.step}.")
    return halted


def _note(update: _Update) -> str:
    record, parts = update.record, []
    if record:
        parts.append(
            f"loss {record['loss']:.3f}, {record['volumes_per_second']:.1f} volumes/s, "
            f"data wait {record['data_wait']:.0%}"
        )
    if update.score is not None:
        parts.append(f"best validation {update.score:.3f}")
    return ", ".join(parts)
