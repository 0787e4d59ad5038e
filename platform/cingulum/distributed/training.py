"""Runs one function on a group of Ray Train workers, and relays what they say to the driver."""

import logging
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
import torch
from pyarrow.fs import FSSpecHandler, PyFileSystem
from ray.exceptions import RayActorError
from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer
from ray.util.queue import Queue

from cingulum.distributed.mapping import this_node
from cingulum.distributed.rendezvous import RendezvousConfig
from cingulum.distributed.settings import Resources
from cingulum.records.errors import CingulumError, InputError, TrainingError
from cingulum.store.sources import filesystem, is_remote
from cingulum.store.workspace import Workspace

Emit = Callable[[Any], None]
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class WorkerGroup:
    workers: int
    gpu: bool
    cpus: int  # for each worker


def choose_workers(resources: Resources, most: int) -> WorkerGroup:
    """Fill in the defaults from what the cluster has. By default there are at most `most`."""
    gpus = int(ray.cluster_resources().get("GPU", 0))
    gpu = gpus > 0 if resources.gpu is None else resources.gpu
    workers = resources.workers or (min(max(gpus, 1), most) if gpu else 1)
    if gpu and workers > gpus and not resources.address:
        raise InputError(
            f"The job needs {workers} GPUs, and this machine has {gpus}. "
            "Lower `resources.workers`, or set `resources.gpu: false`."
        )
    largest = max(int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"])
    return WorkerGroup(
        workers, gpu, resources.cpus_per_worker or (1 if gpu else max(largest // workers, 1))
    )


def run_on_workers(
    function: Callable[[Emit], None], group: WorkerGroup, workspace: Workspace, max_failures: int
) -> Iterator[Any]:
    """Call `function(emit)` on every worker, and yield what is emitted until all have returned.

    After a worker dies, all start the function again. A `CingulumError` ends the run at once, since
    another try would meet it too.
    """
    # Ray's own minute is too short where importing torch is slow, as on a shared file system.
    os.environ.setdefault("RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S", "600")
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    mail = Queue(actor_options={"num_cpus": 0, "label_selector": this_node()})
    scratch = f"scratch/{uuid.uuid4().hex}"

    parcel = ray.put(function)  # so that only the workers import what it needs

    def work() -> None:
        torch.set_num_threads(group.cpus)
        with suppress(RayActorError):  # The driver has stopped listening, so the job is over.
            try:
                mail.size()
                ray.get(parcel)(mail.put_nowait)
            except CingulumError as error:
                mail.put_nowait(error)
                raise

    trainer = TorchTrainer(
        work,
        torch_config=RendezvousConfig(backend="nccl" if group.gpu else "gloo"),
        scaling_config=ScalingConfig(
            num_workers=group.workers, use_gpu=group.gpu, resources_per_worker={"CPU": group.cpus}
        ),
        run_config=_run_config(workspace.path(scratch), max_failures),
    )
    fitted = _in_background(trainer.fit)
    try:
        while True:
            done = wait([fitted], _POLL_SECONDS).done
            for message in mail.get_nowait_batch(mail.size()):
                if isinstance(message, CingulumError):
                    raise message
                yield message
            if done:
                break
    finally:
        mail.shutdown(force=True)
        workspace.delete(scratch)
    if failure := fitted.exception():
        raise TrainingError(
            f"The training workers failed. Running the job again continues it.\n{failure}"
        ) from failure


def _run_config(uri: str, max_failures: int) -> RunConfig:
    """Ray Train insists on shared storage, though the loop keeps its checkpoints itself."""
    storage = None
    if is_remote(uri):
        with filesystem(uri) as remote:
            storage, uri = PyFileSystem(FSSpecHandler(remote)), uri.removeprefix("s3://")
    return RunConfig(
        name="train",
        storage_path=uri,
        storage_filesystem=storage,
        failure_config=FailureConfig(max_failures=max_failures),
    )


def _in_background(function: Callable[[], Any]) -> "Future[Any]":
    """Off the main thread, Ray Train leaves Ctrl-C alone; on it, it would exit with status 0."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
