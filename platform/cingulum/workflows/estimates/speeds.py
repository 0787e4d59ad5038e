"""How fast a device trains a network: as last measured in the workspace, or else typically."""

import statistics
from collections.abc import Mapping, Sequence

from cingulum.learning.cost import Cost
from cingulum.records.keys import content_key
from cingulum.store.workspace import Workspace
from cingulum.workflows.estimates.step import Speed
from cingulum.workflows.job import Job

_FORMAT = 1
_FEWEST_RECORDS = 5
_CORE = "CPU core"

# A CPU core's seconds for each operation of a pass, and for each number that the pass puts out.
# They roughly match the figures in docs/performance.md.
_OPERATION_SECONDS, _NUMBER_SECONDS = 1 / 60e9, 8e-9


def record_speed(
    workspace: Workspace,
    job: Job,
    stage: str,
    history: Sequence[Mapping[str, float]],
    gpu: str,
    devices: int,
) -> None:
    """Keep the median speed of a stage that ran on `devices` GPUs of that name, or CPU cores."""
    if len(history) >= _FEWEST_RECORDS:
        rate = statistics.median(record["volumes_per_second"] for record in history)
        speed = {"format": _FORMAT, "device": gpu or _CORE, "view_seconds": devices / rate}
        workspace.write_json(_name(job, stage, bool(gpu)), speed)


def measured_speed(workspace: Workspace, job: Job, stage: str, gpu: bool) -> Speed | None:
    try:
        speed = workspace.read_json(_name(job, stage, gpu))
    except FileNotFoundError:
        return None
    return Speed(speed["device"], speed["view_seconds"]) if speed["format"] == _FORMAT else None


def typical_cpu_speed(cost: Cost, passes: float) -> Speed:
    """`passes` counts a forward pass as 1 and a backward pass as 2, for the mean view."""
    seconds = cost.flops * _OPERATION_SECONDS + cost.activations * _NUMBER_SECONDS
    return Speed(_CORE, passes * seconds, measured_here=False)


def _name(job: Job, stage: str, gpu: bool) -> str:
    views = getattr(job, stage).model_dump(include={"mri", "pet", "frozen"})
    how = job.execution.model_dump(exclude={"checkpoint_seconds"})
    key = content_key(stage, gpu, job.method, job.network, job.preprocess.voxel_mm, views, how)
    return f"speeds/{key}.json"
