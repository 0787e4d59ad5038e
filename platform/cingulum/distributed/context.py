"""What this process is to Ray. Asking never imports Ray, which would unconfine an embedded one."""

import sys
from typing import Any


def connected_ray() -> Any:
    """Return the module `ray` if this process is connected, and else None."""
    ray = sys.modules.get("ray")
    return ray if hasattr(ray, "is_initialized") and ray and ray.is_initialized() else None


def in_worker() -> bool:
    ray = connected_ray()
    return bool(ray) and ray.get_runtime_context().worker.mode == ray.WORKER_MODE


def may_use_gpu(wanted: bool | None) -> bool | None:
    """In a task, only a GPU that Ray gave it counts: it may see the GPUs of others too."""
    return bool(connected_ray().get_gpu_ids()) if in_worker() else wanted
