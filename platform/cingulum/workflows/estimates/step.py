"""A model of one training step: compute, then the sum of gradients, while volumes are fetched."""

from dataclasses import dataclass

_GPUS_IN_A_NODE = 8
# Bytes a second in a ring all-reduce. These are assumptions: NVLink, and 100 Gbit/s between nodes.
_WITHIN_A_NODE, _BETWEEN_NODES = 150e9, 10e9
_FETCHED = 300e6  # bytes a second that Ray Data brings one worker from S3


@dataclass(frozen=True)
class Speed:
    """Of one device, which is a GPU or a CPU core."""

    device: str
    view_seconds: float  # over a stage's mix of views, with and without a backward pass
    measured_here: bool = True


@dataclass(frozen=True)
class Step:
    views: float
    gradient_bytes: float
    fetched_bytes: float  # that no node's cache holds

    def seconds(self, speed: Speed, workers: int, devices: int) -> tuple[float, str]:
        """Return the step's time, and what takes most of it."""
        bandwidth = _WITHIN_A_NODE if workers <= _GPUS_IN_A_NODE else _BETWEEN_NODES
        parts = {
            "compute": self.views * speed.view_seconds / devices,
            "summing gradients": 2 * (workers - 1) / workers * self.gradient_bytes / bandwidth,
        }
        fetching = self.fetched_bytes / (workers * _FETCHED)
        if fetching > sum(parts.values()):
            return fetching, "storage"
        return sum(parts.values()), max(parts, key=parts.__getitem__)
