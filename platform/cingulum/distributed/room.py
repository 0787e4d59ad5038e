"""How many workers a job gets of a shared cluster, now and as nodes come and go.

Ray's scheduler is asked through placement groups. They are granted whole or not at all, so jobs
cannot deadlock; they skip dead and draining nodes; and an autoscaler sees those that wait.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import ray
from ray.util.placement_group import PlacementGroup

from cingulum.distributed.mapping import on_each_node
from cingulum.distributed.settings import Resources, on_labels
from cingulum.records.errors import InputError
from cingulum.records.progress import say

_SETTLING_SECONDS = 3.0  # for an ended group's places to come free
_REMINDER_SECONDS = 300.0
_PROBE_SECONDS = 5.0
_PROBES = 3  # in a row that find room, so that it is not just another job's restart


@dataclass(frozen=True)
class WorkerGroup:
    workers: int
    gpu: bool
    cpus: int  # for each worker
    labels: dict[str, str]


class Room:
    """Fills in a job's defaults from what the cluster has. By default it takes at most `most`."""

    def __init__(self, resources: Resources, most: int) -> None:
        self._resources, self._most = resources, most
        gpus = sum(self._each_node("GPU"))
        self._gpu = gpus > 0 if resources.gpu is None else resources.gpu
        if self._gpu and self.wanted > gpus and not resources.address and len(ray.nodes()) == 1:
            raise InputError(
                f"The job needs {self.wanted} GPUs, and this machine has {gpus}. "
                "Lower `resources.workers`, or set `resources.gpu: false`."
            )
        self._cpus = self._share_of_cpus()
        self.has_trained = False
        self._probes: list[PlacementGroup] = []
        self._found, self._next_probe = 0, 0.0

    @property
    def wanted(self) -> int:
        usual = min(sum(self._each_node("GPU")), self._most) if self._gpu else 1
        return self._resources.workers or max(usual, 1)

    @property
    def fewest(self) -> int:
        """Unless told otherwise, a job starts with all its workers and goes on with any number."""
        usual = 1 if self.has_trained else self._resources.workers or 1
        return self._resources.min_workers or usual

    def wait(self, still_needed: Callable[[], bool]) -> WorkerGroup | None:
        """Return the largest group that has room now, once the smallest has."""
        held = [self._request(self.fewest)]
        try:
            told = time.monotonic() - _REMINDER_SECONDS
            while not held[0].wait(_SETTLING_SECONDS):
                if not still_needed():
                    return None
                if (cpus := self._share_of_cpus()) < self._cpus:  # The largest node has gone.
                    _release(held)
                    self._cpus = cpus
                    held.append(self._request(self.fewest))
                    continue
                if time.monotonic() - told >= _REMINDER_SECONDS:
                    told = time.monotonic()
                    say(self._waiting())
            held += [self._request(1) for _ in range(self.wanted - self.fewest)]
            deadline = time.monotonic() + _SETTLING_SECONDS
            while (more := _granted(held[1:])) < len(held) - 1 and time.monotonic() < deadline:
                time.sleep(0.2)
        finally:
            _release(held)
        return WorkerGroup(self.fewest + more, self._gpu, self._cpus, self._resources.labels)

    def has_grown(self, group: WorkerGroup) -> bool:
        """Call it often while `group` runs, to learn when a larger one would find room."""
        if not self._probes:
            if time.monotonic() >= self._next_probe:
                self._probes = [self._request(1) for _ in range(self.wanted - group.workers)]
                self._next_probe = time.monotonic() + _PROBE_SECONDS
        elif _granted(self._probes):
            _release(self._probes)
            self._found, self._next_probe = self._found + 1, time.monotonic() + _PROBE_SECONDS
        elif time.monotonic() >= self._next_probe:
            self._found = 0
        return self._found >= _PROBES

    def stop_probing(self) -> None:
        _release(self._probes)
        self._found = 0

    def _share_of_cpus(self) -> int:
        share = max(self._each_node("CPU"), default=0) // self.wanted
        return self._resources.cpus_per_worker or (1 if self._gpu else max(share, 1))

    def _request(self, workers: int) -> PlacementGroup:
        bundle = {"CPU": float(self._cpus)} | ({"GPU": 1.0} if self._gpu else {})
        selectors = [self._resources.labels] * workers
        return ray.util.placement_group([bundle] * workers, bundle_label_selector=selectors)

    def _each_node(self, resource: str) -> list[int]:
        return on_each_node(resource, self._resources.labels)

    def _waiting(self) -> str:
        each = f"{self._cpus} CPU(s)" + " and a GPU" * self._gpu
        labels = on_labels(self._resources.labels)
        fewer = " `resources.min_workers` lets it start with fewer." * (self.fewest > 1)
        return f"Waiting for room for {self.fewest} worker(s) with {each} each{labels}.{fewer}"


def _granted(groups: list[PlacementGroup]) -> int:
    return sum(ray.util.placement_group_table(group)["state"] == "CREATED" for group in groups)


def _release(groups: list[PlacementGroup]) -> None:
    while groups:
        ray.util.remove_placement_group(groups.pop())
