"""One line of the benchmark's output."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """Our figure and the peer's. A higher `ratio` is better; it is None where none was measured."""

    case: str
    ours: float | None
    peer: float | None
    ratio: float | None
    target: float | None
    unit: str
    note: str = ""
