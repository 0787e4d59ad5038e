"""Runs one function on a group of Ray Train workers, and relays what they say to the driver."""

import logging
import os
import pickle
import tempfile
import threading
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

import ray
import torch
from ray.exceptions import RayActorError
from ray.train.v2._internal import exceptions
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer
from ray.util.queue import Queue

from cingulum.distributed.mapping import this_node
from cingulum.distributed.rendezvous import RendezvousConfig
from cingulum.distributed.room import Room, WorkerGroup
from cingulum.distributed.stopping import ask_to_stop, watching
from cingulum.records.background import in_background
from cingulum.records.errors import CingulumError, TrainingError
from cingulum.records.progress import relayed, say

Emit = Callable[[Any], None]
_POLL_SECONDS = 0.5
_NO_ROOM = (
    exceptions.WorkerGroupStartupTimeoutError,
    exceptions.InsufficientClusterResourcesError,
)
# Ray Train only starts workers here. Its restarts would wait for a lost node, and its resizes would
# not wait for a checkpoint.
_NO_RESTARTS = FailureConfig(max_failures=0, controller_failure_limit=0, max_preemption_failures=0)
_ENVIRONMENT = {
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "20",  # for places that were free a moment ago
}


class WorkersLost(TrainingError):
    """A worker or its node died, or raised an error that we do not know."""


def run_on_workers(
    function: Callable[[Emit, threading.Event], None], group: WorkerGroup, room: Room
) -> Generator[Any, None, None]:
    """Call `function(emit, stop)` on every worker, and yield what is emitted until all return.

    `stop` is set when they should save and return: on a signal, before their node goes, or when a
    larger group has room. If another job takes the group's places first, nothing is called.
    """
    for variable, value in _ENVIRONMENT.items():
        os.environ.setdefault(variable, value)
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    mail = Queue(actor_options={"num_cpus": 0, "label_selector": this_node()})
    name, parcel = uuid.uuid4().hex, ray.put(function)  # Only the workers import what it needs.

    def emit(message: Any) -> None:
        mail.put_nowait(pickle.dumps(message))  # Else the mailbox would import the message's class.

    def work() -> None:
        torch.set_num_threads(group.cpus)
        # Without the mailbox, the driver has stopped listening, so the job is over.
        with suppress(RayActorError), watching(name) as stop, relayed(emit):
            try:
                mail.size()
                ray.get(parcel)(emit, stop)
            except CingulumError as error:
                emit(error)
                raise

    fitted, said, started, growing = in_background(_fit, work, group), "", False, False
    try:
        while True:
            done = wait([fitted], _POLL_SECONDS).done
            for message in map(pickle.loads, mail.get_nowait_batch(mail.size())):
                if isinstance(message, CingulumError):
                    raise message
                if not isinstance(message, str):
                    room.has_trained = started = True
                    yield message
                elif message != said:  # All workers may have the same to say.
                    say(said := message)
            if done:
                break
            if started and not growing and (growing := room.has_grown(group)):
                say("There is room for more workers. Saving a checkpoint to go on with them.")
                ask_to_stop(name)
    finally:
        room.stop_probing()
        mail.shutdown(force=True)
    failure = fitted.exception()
    if failure and not isinstance(getattr(failure, "controller_failure", None), _NO_ROOM):
        raise WorkersLost(str(failure)) from failure


def _fit(work: Callable[[], None], group: WorkerGroup) -> None:
    """Call it off the main thread, where Ray Train would answer Ctrl-C by exiting with status 0."""
    scaling = ScalingConfig(
        num_workers=group.workers,
        use_gpu=group.gpu,
        resources_per_worker={"CPU": group.cpus},
        label_selector=group.labels or None,
    )
    # The loop keeps its own checkpoints, so Ray Train's folder need not be shared.
    session = ray.get_runtime_context().get_temp_dir()
    with tempfile.TemporaryDirectory(dir=session, ignore_cleanup_errors=True) as folder:
        TorchTrainer(
            work,
            torch_config=RendezvousConfig(backend="nccl" if group.gpu else "gloo"),
            scaling_config=scaling,
            run_config=RunConfig(name="train", storage_path=folder, failure_config=_NO_RESTARTS),
        ).fit()
