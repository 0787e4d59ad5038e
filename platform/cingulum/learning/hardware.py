"""What a device can do: bfloat16, and how many views fit its memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_CPU_BYTES = 2 * 2**30  # for activations, on each CPU worker
_GPU_SHARE = 0.75  # of what the weights leave: the rest is for workspaces and fragmentation
_WEIGHT_COPIES = 6  # weights, gradient, two moments, momentum copy, bfloat16 copy
_PASSING_BYTES_PER_VOXEL = 64  # the sampling grid and the widest maps, kept or not
_MOST_VIEWS = 256
_MOST_VOXELS = 32 * 160 * 192 * 160  # in one pass: more gains no speed


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """Decide the precision. `auto` takes bfloat16 where it is native, since emulation is slower."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def activation_bytes(encode: Callable[[], Tensor]) -> int:
    """Return the bytes that a forward pass keeps for its backward pass."""
    kept: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        base = tensor if tensor._base is None else tensor._base
        # A weight, or its bfloat16 copy, is kept once however many views there are.
        source = base.grad_fn.next_functions[0][0] if base.grad_fn else None
        copied = hasattr(source, "variable") and "ToCopy" in base.grad_fn.name()  # type: ignore[union-attr]
        if not isinstance(base, nn.Parameter) and not copied:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        encode()
    return sum(kept.values())


def memory_budget(weight_bytes: int, device: torch.device) -> float:
    """Return the bytes for activations: from total memory, so that a rerun chooses alike."""
    if device.type != "cuda":
        return _CPU_BYTES
    total = torch.cuda.get_device_properties(device).total_memory
    return _GPU_SHARE * (total - _WEIGHT_COPIES * weight_bytes)


def views_in_a_pass(budget: float, kept_bytes: float, voxels: int) -> int:
    """Choose the micro-batch, for views that each keep `kept_bytes` of a scan of `voxels`."""
    fitting = budget // (kept_bytes + _PASSING_BYTES_PER_VOXEL * voxels)
    return int(max(min(fitting, _MOST_VIEWS, _MOST_VOXELS // voxels), 1))


def graphs_that_fit(budget: float, kept_bytes: float, voxels: int, micro_batch: int) -> int:
    """Return how many views can wait for their backward pass while one micro-batch is encoded."""
    spare = budget - micro_batch * _PASSING_BYTES_PER_VOXEL * voxels
    return int(max(spare // max(kept_bytes, 1), micro_batch))


@contextmanager
def exact_float32() -> Iterator[None]:
    """Keep GPUs from rounding convolutions to TF32, so that predictions agree across devices."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
