"""Sets up torch's process group: through a file on one node, else on rank 0's own address."""

import os
import socket
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import ray
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.torch import TorchConfig

_held: list[dist.Store] = []  # the first worker's server, between the two calls below


class _Rendezvous(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if (world := len(worker_group)) > 1:
            # torch's TCP store asks the name server about its peers, even on loopback.
            one_node = len(set(worker_group.execute(_node))) == 1
            place = worker_group.execute_single(0, _new_file if one_node else _listen)
            arguments = place, world, backend_config.backend, backend_config.timeout_s
            start = worker_group.execute_single_async
            ray.get([start(rank, _join, rank, *arguments) for rank in range(world)])


@dataclass
class RendezvousConfig(TorchConfig):
    """Ray's own backend lets torch listen on every interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _Rendezvous


def _node() -> str:
    return ray.get_runtime_context().get_node_id()


def _new_file() -> str:
    return f"{ray.get_runtime_context().get_temp_dir()}/rendezvous-{uuid.uuid4().hex}"


def _listen() -> tuple[str, int]:
    host = ray.util.get_node_ip_address()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, 0), family=family)
    port = listener.getsockname()[1]
    server = dist.TCPStore(
        host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    _held.append(server)
    return host, port


def _join(rank: int, place: str | tuple[str, int], world: int, backend: str, seconds: int) -> None:
    store: dist.Store
    if isinstance(place, str):
        store = dist.FileStore(place, world)
    else:
        store = _held.pop() if rank == 0 else dist.TCPStore(*place)
    # gloo would use the address of the host's name, which is often a loopback address.
    host = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(address.address == host for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    timeout = timedelta(seconds=seconds)
    dist.init_process_group(backend, store=store, rank=rank, world_size=world, timeout=timeout)
