"""Progress bars and messages, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_EVERY_SECONDS = 15.0
_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_listeners: list[Callable[[str], None]] = [_console.print]


def say(message: str) -> None:
    """Tell the user what is happening."""
    _listeners[-1](message)


@contextmanager
def relayed(listener: Callable[[str], None]) -> Iterator[None]:
    """Give this process's messages to `listener`, since nobody watches a worker's own output."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Show a bar with the time left, and yield `update(done, note="")`.

    Where standard error is no terminal, as in a cluster's log, a line is printed now and then.
    """
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[note]}", markup=False),
        console=_console,
        disable=not _console.is_terminal,
        redirect_stdout=False,
        speed_estimate_period=600,
    )
    task = bar.add_task(title, total=total, completed=done, note="")
    logged = time.monotonic()

    def update(done: int, note: str = "") -> None:
        nonlocal logged
        bar.update(task, completed=done, note=note)
        if bar.disable and (done == total or time.monotonic() - logged > _LOG_EVERY_SECONDS):
            logged = time.monotonic()
            seconds = bar.tasks[0].time_remaining
            left = f", {timedelta(seconds=seconds)} left" if seconds else ""
            say(f"{title} {done}/{total}{left}  {note}".rstrip())

    with bar:
        yield update
