"""Cases that one process and groups of real gloo ranks all work through."""

import multiprocessing
import os
import pickle
from contextlib import suppress
from datetime import timedelta
from functools import partial

import torch
import torch.distributed as dist

from cingulum.learning.centring import fit_mean_volumes
from cingulum.learning.loop import Stopped, train
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.ranks import Ranks
from cingulum.records.errors import TrainingError
from cingulum.store.checkpoints import Checkpoints
from cingulum.store.workspace import Workspace
from support import learning as tiny

STEPS = (2, 3)  # The second meets the first's keys in the queue.
# Each is an objective, and the people who have PET, follow-up and an event.
CASES = {
    "pretraining": (tiny.pretraining, None),
    "pretraining, one rich person": (partial(tiny.pretraining, batch=12), {1}),
    "pretraining, two bare people": (partial(tiny.pretraining, batch=2), ()),
    "fine-tuning": (partial(tiny.finetuning, batch=8), None),
    "fine-tuning on embeddings": (partial(tiny.finetuning, heads_read="embeddings"), None),
    "fine-tuning, one rich person": (partial(tiny.finetuning, batch=12), {1}),
    "fine-tuning, two people": (partial(tiny.finetuning, batch=2), {1}),
}


def gradients(case, ranks=None, **how):
    make, rich = CASES[case]
    visits = tiny.study(rich=rich)
    return tiny.gradients_at(make(visits), tiny.feed_of(visits, ranks), STEPS, **how)


def whole_run(folder, ranks=None):
    """Centre, train for two steps, stop, and go on from the checkpoint."""
    visits = tiny.study()
    feed = tiny.feed_of(visits, ranks)
    last = feed.ranks.rank == feed.ranks.world - 1
    for stop in (2 if last else None, None):  # One rank alone asks to stop.
        objective = tiny.finetuning(visits, steps=4)
        fit_mean_volumes(objective.network.encoders, feed, visits)
        checkpoints = Checkpoints(Workspace.open(folder))
        with suppress(Stopped):
            how = tiny.execution()
            state = train(objective, feed, checkpoints, how, lambda s, n=stop: s.step == n)
    weights = {name: tensor.numpy() for name, tensor in objective.state_dict().items()}
    return state.history, weights


def collapse(folder, ranks):
    visits = tiny.study()
    objective = tiny.pretraining(visits, steps=1, learning_rate=1e-12)
    flatten(objective.network)
    checkpoints = Checkpoints(Workspace.open(folder))
    try:
        train(objective, tiny.feed_of(visits, ranks), checkpoints, tiny.execution())
    except TrainingError as error:
        return str(error)


@torch.no_grad()
def flatten(encoders: Encoders):
    """Give every scan the same embedding."""
    encoders.projection[-1].weight.zero_()
    encoders.projection[-1].bias.fill_(1)


def run_group(world, folder):
    """Return what each rank of a new group found. The libraries are imported once for all."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["torch._dynamo", *(f"cingulum.learning.{m}" for m in ("finetuning", "loop"))]
    )
    workers = [context.Process(target=_work, args=(n, world, folder)) for n in range(world)]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(300)
        assert [worker.exitcode for worker in workers] == [0] * world
    finally:
        for worker in workers:
            if worker.is_alive():
                worker.kill()
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(world)]


def _work(rank, world, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    meeting = (folder / "meeting").as_uri()
    dist.init_process_group("gloo", meeting, timedelta(seconds=120), world, rank)
    ranks = Ranks(rank, world)
    # Each rank has a micro-batch of its own, as on unequal devices.
    found = {case: gradients(case, ranks, micro_batch=(None, 2, 1)[rank]) for case in CASES}
    found["whole run"] = whole_run(folder / "run", ranks)
    found["collapse"] = collapse(folder / "collapse", ranks)
    dist.destroy_process_group()
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(found))
