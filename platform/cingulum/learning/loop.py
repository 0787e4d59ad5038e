"""The one training loop. Stages are objectives plugged into it, and it knows nothing of Ray."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import torch

from cingulum.learning.feed import Batch, Feed
from cingulum.learning.meter import Meter
from cingulum.learning.objective import Objective
from cingulum.learning.passes import Passes, infer, inference_plan
from cingulum.learning.ranks import Ranks
from cingulum.learning.settings import Execution, Schedule
from cingulum.learning.state import State, host_copy
from cingulum.learning.views import Part, Views
from cingulum.records.errors import TrainingError
from cingulum.store.checkpoints import Checkpoints

_RECORDS = 200  # about how many a stage's history holds
_RECORD_SECONDS = 10.0  # and a slow stage gets one this often

# Called on every rank after each step. If it returns True on any rank, all stop there.
Observer = Callable[[State], bool | None]


class Stopped(Exception):
    """An observer stopped the stage. Its checkpoint is stored, and training again continues it."""


def train(
    objective: Objective,
    feed: Feed,
    checkpoints: Checkpoints,
    execution: Execution,
    observe: Observer = lambda state: None,
) -> State:
    """Train from the newest checkpoint, and leave `objective.network` at its best validation."""
    ranks, schedule = feed.ranks, objective.schedule
    passes = Passes(objective.to(ranks.device).train(), feed, execution)
    optimiser = torch.optim.AdamW(passes.parameters, weight_decay=schedule.weight_decay, fused=True)
    state = State(objective, optimiser)
    if payload := ranks.agree(checkpoints.latest):
        state.restore(payload)
    del payload

    meter, saved, timely = Meter(feed), time.monotonic(), True
    validation = inference_plan(objective.validation, feed)
    with closing(feed.stream(_agenda(objective, validation, state.step))) as batches:
        try:
            while not _finished(state, schedule):
                batch = next(batches)
                meter.add(_step(passes, state, batch), len(batch.views))
                measures = {}
                if due := _validates(state.step, schedule):
                    measures = _validate(passes, state, itertools.islice(batches, len(validation)))
                regular = state.step % max(schedule.steps // _RECORDS, 1) == 0
                if due or regular or meter.seconds > _RECORD_SECONDS:
                    state.seconds += meter.seconds
                    state.history.append({"step": state.step, **meter.read(), **measures})
                if timely := time.monotonic() - saved >= execution.checkpoint_seconds:
                    _save(checkpoints, state, ranks)
                    saved = time.monotonic()
                if _on_any_rank(bool(observe(state)), ranks):
                    if not timely:
                        _save(checkpoints, state, ranks)
                    ranks.agree(checkpoints.wait)
                    raise Stopped
            if not timely:  # What follows, before a result is stored, can take minutes.
                _save(checkpoints, state, ranks)
        finally:
            checkpoints.wait()
    if state.best:
        objective.network.load_state_dict(state.best)
    objective.eval()
    return state


def learning_rate(step: int, schedule: Schedule) -> float:
    """A linear warm-up times a cosine decay."""
    warm = min((step + 1) / max(schedule.warmup * schedule.steps, 1), 1)
    return schedule.learning_rate * warm * (1 + math.cos(math.pi * step / schedule.steps)) / 2


def _save(checkpoints: Checkpoints, state: State, ranks: Ranks) -> None:
    if ranks.leads:
        checkpoints.save(state.step, state.snapshot())


def _on_any_rank(true_here: bool, ranks: Ranks) -> bool:
    if ranks.world == 1:
        return true_here
    return bool(ranks.sum_(torch.tensor([float(true_here)], device=ranks.device)))


def _step(passes: Passes, state: State, batch: Batch) -> dict[str, float]:
    schedule = passes.objective.schedule
    terms = passes.gradients(batch, state.step)
    terms["gradient_norm"] = norm = torch.linalg.vector_norm(passes.gradient)
    values = dict(zip(terms, torch.stack(list(terms.values())).tolist(), strict=True))
    if broken := [name for name, value in values.items() if not math.isfinite(value)]:
        raise TrainingError(
            f"Training stopped at step {state.step + 1}: not finite: {', '.join(broken)}. The last "
            "good checkpoint is kept. Lower the learning rate, or raise the temperature."
        )
    if schedule.clip and values["gradient_norm"] > schedule.clip:
        passes.gradient.mul_(schedule.clip / norm)
    state.optimiser.param_groups[0]["lr"] = learning_rate(state.step, schedule)
    state.optimiser.step()
    passes.objective.after_step()
    state.step += 1
    return values


@torch.no_grad()
def _validate(passes: Passes, state: State, batches: Iterator[Batch]) -> dict[str, float]:
    """Measure the network, and keep it if it is the best so far or if there is no score."""
    objective = passes.objective.eval()
    encoders = objective.encoders_for(Part.ANCHOR)
    features = infer(encoders, passes.feed, batches, passes.micro_batch or 1, passes.bfloat16)
    measures = passes.ranks.agree(lambda: objective.validate(features))
    objective.train()
    score, best = measures.get("score"), state.best_score
    state.stale = 0 if score is None or best is None or score > best else state.stale + 1
    if best is None or (score is not None and score >= best):
        state.best = host_copy(objective.network.state_dict())
        state.best_step, state.best_score = state.step, score
    return measures


def _agenda(objective: Objective, validation: list[Views], start: int) -> Iterator[Views]:
    """List the views of all remaining steps and validations, so that prefetching never pauses."""
    for step in range(start, objective.schedule.steps):
        yield objective.plan(step)
        if _validates(step + 1, objective.schedule):
            yield from validation


def _validates(done: int, schedule: Schedule) -> bool:
    return done % schedule.validate_every == 0 or done == schedule.steps


def _finished(state: State, schedule: Schedule) -> bool:
    return state.step >= schedule.steps or state.stale >= (schedule.patience or math.inf)
