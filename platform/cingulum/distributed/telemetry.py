"""The metrics that runs give to Ray, whose nodes serve them to Prometheus as `ray_cingulum_…`.

Every series belongs to one process (Ray labels it `WorkerId`), so a counter never falls: a new
worker starts a new series. Outside Ray, and on the embedded one, nothing is exported.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from cingulum.distributed.context import connected_ray

GAUGES = {
    "step": "Steps done in the stage",
    "steps": "Steps that the stage has at most",
    "loss": "A loss term, averaged over the last stretch of steps",
    "validation_score": "The last validation score",
    "volumes_per_second": "Volumes that all workers encode per second",
    "data_wait": "Share of a worker's time spent waiting for volumes",
    "idle_seconds": "Time since a worker's last step, or since it started",
}
COUNTERS = {
    "worker_seconds": "Time for which a worker has held its device",
    "restarts": "Starts that follow an attempt which did not end in order",
    "cache_reads": "Volumes asked of a node's cache",
}


def export(name: str, value: float, labels: Mapping[str, str]) -> None:
    """Set a gauge, or add to a counter. Ray drops a gauge that is not set again within seconds."""
    if not connected_ray():
        return
    metric = _metric(name, tuple(labels))
    if name in GAUGES:
        metric.set(value, dict(labels))
    elif value > 0:
        metric.inc(value, dict(labels))


def count_cache_read(labels: dict[str, str], hit: bool) -> None:
    """Fetching tasks import this, so it stays in a module that needs no torch."""
    with suppress(Exception):  # This is the training's own path. The metrics' thread tells of it.
        export("cache_reads", 1, labels | {"outcome": "hit" if hit else "miss"})


@cache
def _metric(name: str, labels: tuple[str, ...]) -> Any:
    from ray.util.metrics import Counter, Gauge

    kind = Gauge if name in GAUGES else Counter
    return kind(f"cingulum_{name}", (GAUGES | COUNTERS)[name], labels)
