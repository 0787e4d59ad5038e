"""Asks training to save a checkpoint and stop: on a signal, a node's drain, or a resize.

Requests travel through Ray's key-value store, so they reach every worker, task and trial of a job.
"""

import signal
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from typing import Any

from cingulum.distributed.context import connected_ray, in_worker
from cingulum.records.background import in_background
from cingulum.records.progress import say

STOPPED_STATUS = 75  # EX_TEMPFAIL: running the command again continues the job
_SIGNALS = (signal.SIGTERM, signal.SIGUSR1)
_POLL_SECONDS = 0.5
_SILENT_POLLS = 10  # after which a worker is taken for dead, and not waited for
_SAVING_SECONDS = 240.0
_signalled = threading.Event()


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Let SIGTERM and SIGUSR1 checkpoint all of the job's training, and exit with status 75.

    `ray.init` takes SIGTERM for itself, so enter this again after it.
    """
    if in_worker() or threading.current_thread() is not threading.main_thread():
        yield
        return
    _signalled.clear()
    if connected_ray():
        _store()._internal_kv_del(_key("stop/"))
    before = {number: signal.signal(number, _stop) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


def ask_to_stop(group: str = "") -> None:
    """Ask one group of workers to stop, or else all training of the job."""
    _store()._internal_kv_put(_key(f"stop/{group}"), b"1")


@contextmanager
def watching(group: str = "") -> Iterator[threading.Event]:
    """In a Ray worker, yield an event that is set when it should checkpoint and stop."""
    asked, ended = threading.Event(), threading.Event()
    watcher = in_background(_watch, group, asked, ended) if in_worker() else None
    try:
        yield asked
    finally:
        ended.set()
        if watcher:
            wait([watcher], _SILENT_POLLS * _POLL_SECONDS)


def stay_stopped() -> None:
    """Keep a job that was signalled from starting anew while its other parts still save."""
    if _signalled.is_set():
        sys.exit(STOPPED_STATUS)
    while in_worker() and _asked(""):
        time.sleep(_POLL_SECONDS)


def _stop(number: int, frame: Any) -> None:
    if _signalled.is_set():  # Schedulers repeat themselves.
        return
    _signalled.set()
    name = signal.Signals(number).name
    say(f"Got {name}: saving and stopping. Running the job again continues it.")
    if connected_ray() and not wait([in_background(_save_all)], _SAVING_SECONDS).done:
        say("Some workers did not stop in time. They will go on from an earlier checkpoint.")
    sys.exit(STOPPED_STATUS)


def _save_all() -> None:
    ask_to_stop()
    store, seen = _store(), list[dict[bytes, bytes]]()
    while True:
        keys = store._internal_kv_list(_key("training/"))
        seen.append({key: store._internal_kv_get(key) for key in keys})
        if not keys or seen[-_SILENT_POLLS:] == seen[-1:] * _SILENT_POLLS:
            return
        time.sleep(_POLL_SECONDS)


def _watch(group: str, asked: threading.Event, ended: threading.Event) -> None:
    store, key = _store(), _key(f"training/{uuid.uuid4().hex}")
    heeded = not group and _draining()  # A task cannot move, so it saves once and goes on.
    while not ended.is_set():
        with suppress(Exception):  # The head may be away for a moment.
            store._internal_kv_put(key, uuid.uuid4().bytes)
            if _asked("") or _asked(group) or (_draining() and not heeded):
                asked.set()
        ended.wait(_POLL_SECONDS)
    store._internal_kv_del(key)


def _asked(group: str) -> bool:
    return _store()._internal_kv_exists(_key(f"stop/{group}"))


def _draining() -> bool:
    from ray._private.state import state

    return connected_ray().get_runtime_context().get_node_id() in state.get_draining_nodes()


def _key(name: str) -> bytes:
    return f"cingulum/{connected_ray().get_runtime_context().get_job_id()}/{name}".encode()


def _store() -> Any:
    from ray.experimental import internal_kv

    return internal_kv
