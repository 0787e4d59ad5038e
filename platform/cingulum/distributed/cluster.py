"""A job's link to Ray, which is made when there is first something to run."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from cingulum.distributed.embedded import embedded_ray
from cingulum.distributed.settings import Resources
from cingulum.records.errors import CingulumError
from cingulum.records.progress import say


def leaves_this_machine(resources: Resources) -> bool:
    """Say whether work may go to other machines: to an address, or to the caller's own Ray."""
    return bool(resources.address) or _callers_ray()


def _callers_ray() -> bool:
    ray = sys.modules.get("ray")
    return bool(ray and ray.is_initialized())


class Cluster(ExitStack):
    """Use it in a `with` block. A Ray that the caller started is used, and left running."""

    def __init__(self, resources: Resources) -> None:
        super().__init__()
        self.resources = resources
        self._connected = False

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """A `Mapper` on Ray Data."""
        if len(items):
            self.connect()
            from cingulum.distributed.mapping import map_items

            yield from map_items(function, items)

    def connect(self) -> None:
        if self._connected:
            return
        if not _callers_ray():
            if self.resources.address:
                self._join(self.resources.address)
            else:
                say("Starting Ray on this machine.")
                fewest = (self.resources.workers or 1) * (self.resources.cpus_per_worker or 1)
                self.enter_context(embedded_ray(fewest))
        self._connected = True

    def _join(self, address: str) -> None:
        import ray

        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise CingulumError(
                f"Cannot join Ray at {address}: {error} Run this on one of the cluster's nodes."
            ) from error
        self.callback(ray.shutdown)
