"""A parallel `map` on Ray Data."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray import cloudpickle
from ray.exceptions import NodeDiedError, OutOfMemoryError, WorkerCrashedError

from cingulum.distributed.nodes import running_nodes
from cingulum.records.errors import CingulumError, Crash

_TASKS_PER_CPU = 12  # enough to even out the load and to move a progress bar
_MOST_PER_TASK = 16
_RETRIES = 5  # Ray Data would try a task that kills its worker for ever.
_TASK_BYTES = 1.5e9  # what preprocessing one scan peaks at


def map_items(
    function: Callable[[Any], Any], items: Sequence[Any], labels: dict[str, str]
) -> Iterator[Any]:
    """Yield `function(item)` in order, computed on nodes that `labels` select.

    A `CingulumError` reaches the caller as it was raised.
    """
    tasks = _TASKS_PER_CPU * max(sum(on_each_node("CPU", labels)), 1)
    memory = min(_TASK_BYTES, max(on_each_node("memory", labels), default=_TASK_BYTES))
    size = min(max(len(items) // tasks, 1), _MOST_PER_TASK)
    shared = ray.put(function)

    def call(item: bytes) -> bytes:
        try:
            return cloudpickle.dumps((ray.get(shared)(pickle.loads(item)), None))
        except CingulumError as error:
            return cloudpickle.dumps((None, error))

    pickled = [cloudpickle.dumps(item) for item in items]
    blocks = [pickled[start : start + size] for start in range(0, len(items), size)]
    outcomes = map_bytes(call, blocks, memory=memory, label_selector=labels, max_retries=_RETRIES)
    try:
        for result, error in map(pickle.loads, outcomes):
            if error:
                raise error
            yield result
    except (NodeDiedError, OutOfMemoryError, WorkerCrashedError) as error:
        raise Crash(f"A worker died {_RETRIES + 1} times, perhaps for lack of memory.") from error


def map_bytes(
    function: Callable[[bytes], bytes],
    blocks: Sequence[Sequence[bytes]],
    ahead_bytes: int | None = None,
    **options: Any,
) -> Iterator[memoryview]:
    """Stream `function` over blocks of items, a task for each block, and yield results in order."""

    def apply(table: pa.Table) -> pa.Table:
        return _block([function(item) for item in table["bytes"].to_pylist()])

    _configure()
    source = ray.data.from_blocks([_block(block) for block in blocks])
    limits = ray.data.ExecutionResources.for_limits(object_store_memory=ahead_bytes)
    source.context.execution_options.resource_limits = limits
    mapped = source.map_batches(apply, batch_size=None, batch_format="pyarrow", **options)
    for table in mapped.iter_batches(batch_size=None, batch_format="pyarrow"):
        for value in table["bytes"]:
            yield memoryview(value.as_buffer())


def this_node() -> dict[str, str]:
    """Return the label selector of the calling process's node."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def on_each_node(resource: str, labels: dict[str, str]) -> list[int]:
    """Return how much of a resource each node has that `labels` select and that takes work."""
    nodes = [node.resources for node in running_nodes(labels) if node.resources.get("CPU")]
    return [int(resources.get(resource, 0)) for resources in nodes]


def _block(values: Sequence[bytes]) -> pa.Table:
    return pa.table({"bytes": pa.array(values, pa.large_binary())})


def _configure() -> None:
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    # `max_retries` has no named parameter, and users can do nothing about that.
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
