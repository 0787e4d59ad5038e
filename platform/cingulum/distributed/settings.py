"""Where a job runs, and on how much. None of this is part of a result's key."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from cingulum.records.settings import Settings


class Resources(Settings):
    address: str | None = None  # of a Ray cluster; None starts a private Ray on this machine
    workers: PositiveInt | None = None  # None: one for each GPU, or one on the CPU
    min_workers: PositiveInt | None = None  # the fewest to go on with; None: all of `workers`
    gpu: bool | None = None  # None: where there is one
    cpus_per_worker: PositiveInt | None = None  # None: a CPU worker's share of a node; 1 with a GPU
    cache_gb: NonNegativeFloat = 50  # of a remote workspace's volumes, on each node
    max_failures: NonNegativeInt = 3  # restarts after a worker dies
    labels: dict[str, str] = {}  # a Ray label selector for all that touches data  # noqa: RUF012
