"""Ray nodes and an S3 server, wired to each other and to nothing else.

This process stands for the user's laptop. It must be alone in a network, mount and process
namespace. Each node has its own network namespace, home, cache and Ray folder.
"""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
from tests.support.gateway import gateway
from tests.support.namespace import namespace
from tests.support.s3 import s3_environment, seaweedfs

from benchmarks.drill.journal import FOLDER

T = TypeVar("T")
_SUBNET = "10.77.0"  # which tests/support/connections.c lets through
_LAPTOP, _HEAD = f"{_SUBNET}.1", f"{_SUBNET}.2"
DASHBOARD, GCS = f"http://{_HEAD}:8265", f"{_HEAD}:6379"
ROOT = Path(__file__).parents[2]
_TASK_BYTES = 1_600_000_000  # so that a node preprocesses one scan at a time


def wait_for(what: str, condition: Callable[[], T], seconds: float = 400) -> T:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:.0f} s for {what}.")
        time.sleep(0.2)
    return found


class Node:
    def __init__(self, site: "Site", number: int) -> None:
        self.host, self.home = f"{_SUBNET}.{number}", site.folder / f"node{number}"
        self._site, self._wire = site, f"wire{number}"
        self.inside = site.enter_context(namespace(self.home))
        self.enter = ["nsenter", f"--net=/proc/{self.inside.holder}/ns/net"]
        (self.home / "ray").mkdir()
        # With this file in its home, Ray leaves the cloud metadata addresses alone.
        (self.home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
        _run(f"ip link add name {self._wire} type veth peer name eth0 netns {self.inside.holder}")
        _run(f"ip link set {self._wire} master hub up")
        _run(f"{' '.join(self.enter)} ip address add {self.host}/24 dev eth0")
        _run(f"{' '.join(self.enter)} ip link set eth0 up")

    def start(self, log: str, *command: Any) -> subprocess.Popen:
        mount = f'mount --bind "$HOME/ray" "${FOLDER}/ray" && exec "$@"'
        variables = self._site.variables | {"CINGULUM_CACHE": str(self.home / "cache")}
        with (self.home / f"{log}.log").open("a") as file:
            private = ["unshare", "--mount", "sh", "-c", mount, "sh", *command]
            return self.inside.start(private, variables, stdout=file, stderr=file, cwd=self.home)

    def said(self, log: str) -> str:
        return (self.home / f"{log}.log").read_text()

    def start_ray(self, cpus: int, *options: str) -> subprocess.Popen:
        sizes = f"--num-cpus={cpus}", f"--memory={_TASK_BYTES}", "--object-store-memory=300000000"
        return self.start("ray", "ray", "start", f"--node-ip-address={self.host}", *sizes, *options)

    def running(self, words: str) -> list[psutil.Process]:
        found = []
        for process in self.inside.processes():
            with suppress(psutil.Error):
                found += [process] * (words in " ".join(process.cmdline()))
        return found

    def lose(self) -> None:
        """Pull the wire first, so that the node's peers get no word of its end."""
        _run(f"ip link set {self._wire} down")
        while processes := self.inside.processes():
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()


class Site(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.token, self.nodes = folder, secrets.token_hex(16), list[Node]()

    def open(self) -> None:
        _run("ip link add name hub type bridge")
        _run(f"ip address add {_LAPTOP}/24 dev hub")
        _run("ip link set hub up")
        (self.folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")  # where none listens
        subprocess.run(["mount", "--bind", self.folder / "resolv.conf", "/etc/resolv.conf"])
        for name in ("ray", "s3"):
            (self.folder / name).mkdir()
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self.s3 = self.enter_context(
            gateway(self.enter_context(seaweedfs(self.folder / "s3")), _LAPTOP)
        )
        self.variables = s3_environment(self.s3.url) | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": f"{ROOT}:{ROOT / 'platform'}:{Path(__file__).with_name('on_nodes')}",
            "CINGULUM_DRILL_HEAD": GCS,
            "RAY_AUTH_TOKEN": self.token,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TRAIN_CALLBACKS": "benchmarks.drill.probe.Probe",
            "RAY_worker_niceness": "0",
            "no_proxy": "*",
            FOLDER: str(self.folder),
        }
        os.environ.update(self.variables)
        self.head = self._node()
        options = "--head", f"--dashboard-host={_HEAD}", f"--temp-dir={self.folder / 'ray'}"
        often = '--system-config={"metrics_report_interval_ms": 2000}'
        _await(self.head, self.head.start_ray(0, *options, often))

    def add_workers(self, *cpus: int) -> list[Node]:
        nodes = [self._node() for _ in cpus]
        starts = [
            node.start_ray(n, f"--address={GCS}") for node, n in zip(nodes, cpus, strict=True)
        ]
        for node, start in zip(nodes, starts, strict=True):
            _await(node, start)
        return nodes

    def node_at(self, host: str) -> Node:
        return next(node for node in self.nodes if node.host == host)

    def _node(self) -> Node:
        self.nodes.append(Node(self, 2 + len(self.nodes)))
        return self.nodes[-1]


def _run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def _await(node: Node, start: subprocess.Popen) -> None:
    if start.wait():
        raise RuntimeError(f"Ray did not start on {node.host}:\n{node.said('ray')}")
