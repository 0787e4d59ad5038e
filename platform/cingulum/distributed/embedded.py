"""A private Ray on this machine, which listens on loopback and contacts no other address."""

import logging
import os
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from unittest import mock

import psutil

from cingulum.records.errors import CingulumError

_OBJECT_STORE_SHARE = 0.15
_TOKEN = secrets.token_hex(32)  # Ray reads its token once in a process.
_MARK = "CINGULUM_EMBEDDED_RAY"


@contextmanager
def embedded_ray(fewest_cpus: int) -> Iterator[None]:
    """Run Ray for the length of the block. None of its processes or files outlives it."""
    folder = tempfile.mkdtemp(prefix="ray-", dir="/tmp")  # Socket paths must be short.
    try:
        with mock.patch.dict(os.environ, _quiet_environment() | {_MARK: folder}):
            import ray

            try:
                _start(folder, fewest_cpus)
                yield
            finally:
                started = psutil.Process().children(recursive=True)
                ours = [process for process in started if _is_ours(process, folder)]
                ray.shutdown()
                _end(ours)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _quiet_environment() -> dict[str, str]:
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps to 127.0.0.1, on Linux too
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # which would upload the current folder
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }


def _start(folder: str, fewest_cpus: int) -> None:
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node
    from ray._private.utils import get_num_cpus

    if ray_constants.ENABLE_RAY_CLUSTER and sys.platform == "linux":
        raise CingulumError(
            "Ray was imported before Cingulum could confine it to this machine. Import it later, "
            "set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 first, or call ray.init yourself."
        )
    # The dashboard process asks the cloud metadata addresses who hosts it. No setting stops that.
    with mock.patch.object(Node, "start_api_server"):
        ray.init(
            address="local",
            num_cpus=max(int(get_num_cpus(override_docker_cpu_warning=True)), fewest_cpus),
            object_store_memory=int(_OBJECT_STORE_SHARE * psutil.virtual_memory().available),
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=folder,
            _system_config={"enable_metrics_collection": False},
        )


def _is_ours(process: psutil.Process, folder: str) -> bool:
    """Tell Ray's processes from others of the caller's. Workers overwrite their environment."""
    with suppress(psutil.Error):
        return any(p.environ().get(_MARK) == folder for p in (process, *process.parents()[:2]))
    return False


def _end(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=2)
