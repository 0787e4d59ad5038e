"""Where a study's runs train: side by side on a cluster, or one by one in this process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from cingulum.distributed.cluster import Cluster
from cingulum.records.background import in_background
from cingulum.store.workspace import Workspace
from cingulum.workflows.experiment import Experiment
from cingulum.workflows.launch import train_here, train_on_cluster
from cingulum.workflows.study.schedule import Start


@contextmanager
def on_cluster(
    cluster: Cluster, workspace: Workspace, runs: Sequence[Experiment], most: int
) -> Iterator[tuple[Start, int]]:
    """A run on one device is a Ray task. A run on several goes through Ray Train."""
    cluster.connect()
    from cingulum.distributed.side_by_side import share_out, tasks

    wanted = {repr(run.job.resources): run.job.resources for run in runs}
    shares = {name: share_out(resources, most) for name, resources in wanted.items()}
    room = max(room for _, room in shares.values())
    with tasks() as start_task:

        def start(run: Experiment) -> "Future[Any]":
            resources = shares[repr(run.job.resources)][0]
            run = replace(run, job=run.job.model_copy(update={"resources": resources}))
            if resources.workers == 1:
                return start_task(partial(train_here, run, workspace), resources)
            return in_background(train_on_cluster, run, workspace, cluster, None, run.job.name)

        # One more waits in line, so that a worker goes straight on to it.
        yield start, room + 1


@contextmanager
def one_by_one(
    train: Callable[[Experiment], object], runs: Sequence[Experiment], most: int
) -> Iterator[tuple[Start, int]]:
    def start(run: Experiment) -> "Future[Any]":
        future: Future[Any] = Future()
        try:
            future.set_result(train(run))
        except Exception as error:
            future.set_exception(error)
        return future

    yield start, 1
