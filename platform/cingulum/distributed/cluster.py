"""A job's link to Ray. A private Ray is only started when there is first something to run."""

import json
import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from unittest import mock

from cingulum.distributed.capacity import selects
from cingulum.distributed.context import connected_ray
from cingulum.distributed.embedded import embedded_ray
from cingulum.distributed.parcel import SHIPPED, parcel
from cingulum.distributed.reach import Sources, probe
from cingulum.distributed.settings import Resources, on_labels
from cingulum.distributed.stopping import stop_on_signals
from cingulum.records.errors import CingulumError, InputError, Refusal
from cingulum.records.progress import say

if TYPE_CHECKING:
    from cingulum.store.workspace import Workspace


def leaves_this_machine(resources: Resources) -> bool:
    """Say whether work may go to other machines: to an address, or to the caller's own Ray."""
    return bool(resources.address) or bool(connected_ray())


def _own_labels() -> dict[str, str]:
    """Return the labels that a Ray started here would have."""
    try:
        return dict(json.loads(os.environ.get("RAY_OVERRIDE_LABELS") or "{}"))
    except (TypeError, ValueError) as error:
        raise InputError('Write RAY_OVERRIDE_LABELS as JSON, as in \'{"zone": "a"}\'.') from error


class Cluster(ExitStack):
    """Use it in a `with` block. A Ray that the caller started is used, and left running.

    Entering refuses other machines that can never hold the job, or that cannot all read `workspace`
    and `sources()`. It also settles the defaults in `resources` that depend on them.
    """

    def __init__(
        self,
        resources: Resources,
        workspace: "Workspace | None" = None,
        sources: Callable[[], Sources] = dict,
    ) -> None:
        super().__init__()
        self.resources = resources
        self._workspace, self._sources = workspace, sources
        self._connected = False

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.enter_context(stop_on_signals())
            if leaves_this_machine(self.resources):
                self.connect()
                self._admit()
            else:
                self._require_here(_own_labels())
            on_failure.pop_all()
        return self

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """A `Mapper` on Ray Data."""
        if len(items):
            self.connect()
            from cingulum.distributed.mapping import map_items
            from cingulum.distributed.nodes import has_free_cpu

            if self.resources.address and not has_free_cpu(self.resources.labels):
                say(f"Waiting for a free CPU{on_labels(self.resources.labels)}.")
            yield from map_items(function, items, self.resources.labels)

    def connect(self) -> None:
        if self._connected:
            return
        if not connected_ray():
            if self.resources.address:
                self._join(self.resources.address)
            else:
                say("Starting Ray on this machine.")
                fewest = (self.resources.workers or 1) * (self.resources.cpus_per_worker or 1)
                self.enter_context(embedded_ray(fewest))
        self.enter_context(stop_on_signals())  # Ray has taken SIGTERM for itself.
        self._connected = True

    def _join(self, address: str) -> None:
        if "://" in address:
            raise InputError(
                f"`run` cannot use {address}. From another machine, use `cingulum submit --address "
                "http://HEAD:8265`. On one of the cluster's nodes, give `--address auto`."
            )
        # Under `uv run`, Ray would upload the current folder, data and all.
        self.enter_context(mock.patch.dict(os.environ, RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"))
        import ray
        from ray.exceptions import AuthenticationError

        environment = {}
        if SHIPPED not in os.environ:
            archive = Path(self.enter_context(tempfile.TemporaryDirectory()), "code.zip")
            archive.write_bytes(parcel())
            environment = {"working_dir": str(archive)}
        try:
            ray.init(
                address, runtime_env=environment, log_to_driver=False, logging_level=logging.ERROR
            )
        except AuthenticationError as error:
            raise CingulumError(
                f"Ray at {address} needs its token. Put it in RAY_AUTH_TOKEN or ~/.ray/auth_token."
            ) from error
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise CingulumError(
                f"Cannot join Ray at {address}: {error} Run this on one of the cluster's nodes, "
                "with its version of Ray and Python, or use `cingulum submit`."
            ) from error
        self.callback(ray.shutdown)

    def _admit(self) -> None:
        from cingulum.distributed import nodes

        self.resources = nodes.survey().fit(self.resources)
        self._require_here(nodes.own_node().labels)
        if self._workspace:
            with probe(self._workspace, self._sources()) as name:
                nodes.refuse_unreachable(self._workspace, name, self.resources.labels)

    def _require_here(self, labels: Mapping[str, str]) -> None:
        """This process reads participants' data too."""
        if not selects(wanted := self.resources.labels, labels):
            own = f" If this machine is one, set RAY_OVERRIDE_LABELS='{json.dumps(wanted)}'."
            raise Refusal(
                f"The job must run{on_labels(wanted)}, as `use.compute` or `resources.labels` "
                f"says, and this machine lacks that. Use `cingulum submit`."
                + own
                * (not self._connected)
            )
