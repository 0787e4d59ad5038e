"""Runs code through `torch.compile`, which fuses the passes over memory between convolutions."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

_MOST_GRAPHS = 256


def call(function: Callable[..., Tensor], *arguments: Any, compiled: bool) -> Tensor:
    """Call `function` on modules and tensors [B, …]. Like modules and all B above 1 share a graph.

    Where the machine cannot compile, torch says so and runs the function as it is.
    """
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    if not compiled or len(tensors[0]) == 1:
        return function(*arguments)
    function = _compiled(function)
    for tensor in tensors:
        torch._dynamo.maybe_mark_dynamic(tensor, 0)
    with torch._dynamo.config.patch(recompile_limit=_MOST_GRAPHS, suppress_errors=True):
        return function(*arguments)


@cache
def _compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return torch.compile(function, dynamic=False)
