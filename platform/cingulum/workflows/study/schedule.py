"""The order of a study's training: each shared stage once, and before the runs that need it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cingulum.records.errors import CingulumError, Crash
from cingulum.records.progress import progress, say
from cingulum.store.results import Result
from cingulum.workflows.restarts import Restarts
from cingulum.workflows.study.tested import Cell

if TYPE_CHECKING:
    from cingulum.workflows.experiment import Experiment

Start = Callable[["Experiment"], "Future[Any]"]
# Given runs of one number of workers, and the most to run at once: how to start one, and for how
# many there is room.
Lanes = Callable[[Sequence["Experiment"], int], AbstractContextManager[tuple[Start, int]]]
_TICK_SECONDS = 60


@dataclass(frozen=True)
class _Piece:
    """Consecutive stages that the same runs need. `experiment` ends with the last of them."""

    experiment: "Experiment"
    after: Result | None
    last: Result


def train_all(
    runs: Mapping[Cell, "Experiment"], lanes: Lanes, at_once: int | None
) -> dict[Cell, str]:
    """Train what is unfinished, and return why each run that is still unfinished failed.

    Runs on many workers go first, since smaller ones would keep them from ever finding room.
    """
    pieces = _pieces(list(runs.values()))
    left = {cell: _last(run) for cell, run in runs.items() if not run.complete}
    failures: dict[Result, str] = {}
    with progress("Runs", len(runs), len(runs) - len(left)) as show:

        def report() -> None:
            for cell, last in list(left.items()):
                if last not in pieces:
                    del left[cell]
                    news = f"FAILED. {failures[last]}" if last in failures else "done"
                    say(f"{cell.title}: {news}")
            show(len(runs) - len(left))

        for workers in sorted({_workers(p.experiment) for p in pieces.values()}, reverse=True):
            queue = [p for p in pieces.values() if _workers(p.experiment) == workers]
            most = min(at_once or len(queue), len(queue))
            with lanes([piece.experiment for piece in queue], most) as (start, room):
                _drain(queue, pieces, failures, start, min(room, most), report)
    return {cell: failures[_last(run)] for cell, run in runs.items() if _last(run) in failures}


def _pieces(runs: Sequence["Experiment"]) -> dict[Result, _Piece]:
    """Cut each run where it parts from the others. Pieces that others wait for come first."""
    runs = sorted(runs, key=_workers, reverse=True)
    users = Counter(result for run in runs for result in run.results.values())
    pieces: dict[Result, _Piece] = {}
    for run in runs:
        stages, after = list(run.results.items()), None
        todo = [at for at, (_, result) in enumerate(stages) if not result.complete]
        for at in todo:
            result = stages[at][1]
            if at == todo[-1] or users[result] != users[stages[at + 1][1]]:
                part = replace(run, results=dict(stages[: at + 1]))
                pieces.setdefault(result, _Piece(part, after, result))
                after = result
    awaited = {piece.after for piece in pieces.values()}
    return dict(sorted(pieces.items(), key=lambda item: item[0] not in awaited))


def _drain(
    queue: list[_Piece],
    unfinished: dict[Result, _Piece],
    failures: dict[Result, str],
    start: Start,
    room: int,
    report: Callable[[], None],
) -> None:
    """Start each piece as soon as there is room and the one before it is done."""
    running: dict[Future[Any], tuple[_Piece, Restarts]] = {}
    while queue or running:
        waiting = []
        for piece in queue:
            if piece.after in failures:
                failures[piece.last] = failures[piece.after]
                del unfinished[piece.last]
            elif piece.after in unfinished or len(running) == room:
                waiting.append(piece)
            else:
                restarts = Restarts(piece.experiment)
                running[start(piece.experiment)] = piece, restarts
        queue = waiting
        for future in wait(running, _TICK_SECONDS, FIRST_COMPLETED).done:
            (piece, restarts), error = running.pop(future), future.exception()
            if isinstance(error, Crash) and restarts.allow(retried=True):
                queue.insert(0, piece)
                continue
            if not piece.last.complete:
                failures[piece.last] = _reason(error)
            del unfinished[piece.last]
        report()


def _reason(error: BaseException | None) -> str:
    if error is None:
        return "It stopped before its end."
    return str(error) if isinstance(error, CingulumError) else f"{type(error).__name__}: {error}"


def _workers(run: "Experiment") -> int:
    return run.job.resources.workers or 1


def _last(run: "Experiment") -> Result:
    return next(reversed(run.results.values()))
