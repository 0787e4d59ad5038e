"""The type of a parallel `map`, so that stages can be spread out without knowing of Ray."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

# Results come back lazily and in order. The built-in `map` is one such function.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
