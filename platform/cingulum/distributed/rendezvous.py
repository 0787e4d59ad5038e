"""Sets up torch's process group, listening on the first worker's own address and on no other."""

import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.torch import TorchConfig

_held: list[dist.Store] = []  # the first worker's server, between the two calls below


class _Rendezvous(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if (world := len(worker_group)) > 1:
            host, port = worker_group.execute_single(0, _listen)
            arguments = host, port, world, backend_config.backend, backend_config.timeout_s
            start = worker_group.execute_single_async
            ray.get([start(rank, _join, rank, *arguments) for rank in range(world)])


@dataclass
class RendezvousConfig(TorchConfig):
    """Ray's own backend lets torch listen on every interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _Rendezvous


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


def _join(rank: int, host: str, port: int, world: int, backend: str, seconds: int) -> None:
    store = _held.pop() if rank == 0 else dist.TCPStore(host, port)
    timeout = timedelta(seconds=seconds)
    dist.init_process_group(backend, store=store, rank=rank, world_size=world, timeout=timeout)
