"""Everything that training needs to go on from a step, and its stored form."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from safetensors.torch import load, save
from torch import Tensor

from cingulum.learning.objective import Objective


@dataclass
class State:
    """The sampling plan and the schedule follow from `step`, so they need no state of their own."""

    objective: Objective
    optimiser: torch.optim.Optimizer
    step: int = 0  # steps done
    best: dict[str, Tensor] = field(default_factory=dict)  # the network at `best_step`
    best_step: int = 0
    best_score: float | None = None
    stale: int = 0  # validations since the score last rose
    seconds: float = 0.0  # of training, over all attempts
    history: list[dict[str, float]] = field(default_factory=list)

    def snapshot(self) -> Callable[[], bytes]:
        """Copy the state to the host now, and return a function that serialises the copy."""
        tensors = _prefixed("objective", host_copy(self.objective.state_dict()))
        tensors |= _prefixed("best", self.best)
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= _prefixed(f"optimiser/{index}", host_copy(moments))
        numbers = json.dumps({name: getattr(self, name) for name in _NUMBERS}).encode()
        tensors["numbers"] = torch.frombuffer(bytearray(numbers), dtype=torch.uint8)
        return lambda: save(tensors)

    def restore(self, payload: bytes) -> None:
        tensors = load(payload)
        for name, value in json.loads(tensors.pop("numbers").numpy().tobytes()).items():
            setattr(self, name, value)
        groups: dict[str, dict[str, Tensor]] = {}
        for path, tensor in tensors.items():
            prefix, name = path.rsplit("/", 1)
            groups.setdefault(prefix, {})[name] = tensor.clone()
        self.objective.load_state_dict(groups.pop("objective"))
        self.best = groups.pop("best", {})
        moments = {int(prefix.split("/")[1]): group for prefix, group in groups.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})


_NUMBERS = ("step", "best_step", "best_score", "stale", "seconds", "history")


def host_copy(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}


def _prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}
