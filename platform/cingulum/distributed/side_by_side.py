"""Independent pieces of work as Ray tasks, each on one device."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import ray
import torch
from ray.exceptions import RayError, RayTaskError

from cingulum.distributed.mapping import on_each_node
from cingulum.distributed.nodes import survey
from cingulum.distributed.settings import Resources
from cingulum.records.background import in_background
from cingulum.records.errors import Crash, InputError

Work = Callable[[], object]


def share_out(resources: Resources, runs: int) -> tuple[Resources, int]:
    """Settle the resources of one of `runs` equal runs, and count how many fit at once.

    By default a run has one device, and the CPUs are divided among the runs.
    """
    cpus, workers = on_each_node("CPU", resources.labels), resources.workers or 1
    gpu = any(on_each_node("GPU", resources.labels)) if resources.gpu is None else resources.gpu
    share = min(sum(cpus) // runs, max(cpus, default=0)) // workers
    each = resources.cpus_per_worker or (1 if gpu else max(share, 1))
    own = resources.model_copy(update={"gpu": gpu, "workers": workers, "cpus_per_worker": each})
    room = survey().room(own)
    if room < (own.min_workers or workers):
        raise InputError(
            f"A run needs {own}, and there is room for {room}. Change `resources`, or add nodes."
        )
    return own, max(room // workers, 1)


@contextmanager
def tasks() -> Iterator[Callable[[Work, Resources], "Future[None]"]]:
    """Yield `start(work, resources)`. Work whose process dies starts again, and none outlives this.

    Tasks on CPUs reuse Ray's workers. A task on a GPU gets a new one, since a process keeps the
    first GPU that it has used, whichever Ray gives it later.
    """
    started = []

    def start(work: Work, resources: Resources) -> "Future[None]":
        cpus = resources.cpus_per_worker or 1
        task = ray.remote(
            num_cpus=cpus,
            num_gpus=int(bool(resources.gpu)),
            max_retries=resources.max_failures,
            label_selector=resources.labels,
        )(_call).remote(work, cpus)
        started.append(task)
        return in_background(_outcome, task)

    try:
        yield start
    finally:
        for task in ray.wait(started, num_returns=len(started), timeout=0)[1] if started else ():
            ray.cancel(task, force=True)


def _outcome(task: "ray.ObjectRef") -> None:
    try:
        ray.get(task)
    except RayTaskError as error:
        raise error.cause from error
    except RayError as error:
        raise Crash("Its process or its node died.") from error


def _call(work: Work, threads: int) -> None:
    torch.set_num_threads(threads)
    work()
