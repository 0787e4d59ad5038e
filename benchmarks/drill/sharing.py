"""Nodes that come and go, and a cluster that others use too."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.drill.jobs import Job, cingulum
from benchmarks.drill.network import GCS
from benchmarks.drill.table import Table


def refuse_strangers(job: Job, table: Table) -> None:
    for fault, variables, words in (
        ("No token", {"RAY_AUTH_TOKEN": "", "RAY_AUTH_MODE": "disabled"}, "needs a token"),
        ("A wrong token", {"RAY_AUTH_TOKEN": "wrong"}, "refuses your token"),
    ):
        done = cingulum("submit", *job.words, **variables)
        holds = done.returncode == 1 and words in done.stderr
        table.add(fault, holds, f"the cluster {words}" if holds else done.stderr)


def lose_node(job: Job, table: Table) -> None:
    job.train(6)
    start, before = time.time(), job.steps()[-1]
    job.site.node_at(before.host).lose()
    steps, seconds, first = job.recovery(start, before)
    finding = f"from {before.world} workers to {first.world}"
    table.add(
        "A node lost for good, unannounced", first.world == 1 < first.step, finding, steps, seconds
    )


def add_node(job: Job, table: Table) -> None:
    before = job.steps()[-1]
    job.site.add_workers(1)
    _planned_restart(job, table, "A node added", before.pid, workers=2)


def warn_of_preemption(job: Job, table: Table) -> None:
    job.train(2)
    node, pid = job.site.node_at(job.steps(rank=1)[-1].host), job.steps()[-1].pid
    (known,) = job.client.state("nodes", node_ip=node.host)
    where = f"--address={GCS}", f"--node-id={known['node_id']}"
    why = "--reason=DRAIN_NODE_REASON_PREEMPTION", "--reason-message=drill"
    node.start("ray", "ray", "drain-node", *where, *why).wait()
    _planned_restart(job, table, "A preemption warning", pid, workers=1)
    node.lose()


def stop_and_submit(job: Job, table: Table) -> None:
    pid = job.steps()[-1].pid
    cingulum("jobs", "stop", job.id, CINGULUM_USER="ada")
    job.site.add_workers(1)
    job.submit()
    _planned_restart(job, table, "`jobs stop` (SIGTERM), then `submit`", pid, workers=2)


def two_users(first: Job, second: Job, table: Table) -> None:
    """Each job needs the whole cluster."""
    with ThreadPoolExecutor() as users:
        list(users.map(Job.submit, (first, second), ("ada", "grace")))
    start = time.time()
    with first.journal.slowly():  # until one of them has had to say that it waits
        first.wait("a wait", lambda: "Waiting for room" in first.log() + second.log())
    seconds = max(first.finish(), second.finish()) - start
    early, late = sorted((first.steps(), second.steps()))
    finding = f"one waited and said so; both done in {seconds:.0f} s"
    table.add("Two users' jobs, and room for one", early[-1].time < late[0].time, finding)


def many_streams(job: Job, table: Table) -> None:
    """The workers hold every logical CPU, and each has a stream of Ray Data's."""
    job.site.add_workers(14)
    start = time.time()
    job.submit()
    seconds = job.finish() - start
    ranks = sum(any(step.streamed for step in job.steps(rank)) for rank in range(16))
    table.add("16 data streams at once", ranks == 16, f"{ranks} ranks done in {seconds:.0f} s")


def _planned_restart(job: Job, table: Table, fault: str, pid: int, workers: int) -> None:
    job.wait("a restart", lambda: job.steps()[-1].pid != pid)
    last = [step for step in job.steps() if step.pid == pid][-1]
    steps, seconds, first = job.recovery(last.time, last)
    finding = f"from {last.world} worker(s) to {first.world}"
    table.add(fault, steps == 0 and first.world == workers, finding, steps, seconds)
