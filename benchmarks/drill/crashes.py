"""Faults after which a job goes on with the same workers, and must end bit-identical."""

import itertools
import os
import re
import signal
import threading
import time
from collections import Counter
from typing import Any

from benchmarks.drill.jobs import CINGULUM, Job
from benchmarks.drill.network import GCS, wait_for
from benchmarks.drill.table import Table

_SCAN_FILE = re.compile(r"(.*/volumes/.*)\.(cgv|json)")
_OUTAGE_SECONDS = 40  # longer than a lease


def kill_during_preprocessing(job: Job, table: Table, calm: Job) -> None:
    """Kill a task's process after a third of the scans, and the driver after two thirds."""

    def written() -> list[tuple[str, str]]:
        puts = (
            r.path for r in job.site.s3.requests[start:] if (r.method, r.status) == ("PUT", 200)
        )
        return [match.groups() for path in puts if (match := _SCAN_FILE.fullmatch(path))]

    def finished() -> int:
        return sum(kind == "json" for _, kind in written())

    start, scans = len(job.site.s3.requests), calm.stored(".cgv")
    job.submit()
    job.wait("a third of the scans", lambda: finished() > len(scans) / 3)
    job.wait("a task", lambda: [p.kill() for n in job.site.nodes for p in n.running("MapBatches")])
    job.wait("two thirds of the scans", lambda: finished() > 2 * len(scans) / 3)
    killed = time.time()
    job.kill_driver()
    job.submit()
    done = finished()
    job.wait("the next scan", lambda: finished() > done)
    seconds = time.time() - killed
    job.wait("training", job.steps)
    complete, redone = set(), set()
    for name, kind in written():
        redone |= {name} & complete
        complete |= {name} if kind == "json" else set()
    lost = set(scans) - set(job.stored(".cgv"))
    finding = f"at {done} of {len(scans)} scans: {len(redone)} redone, {len(lost)} lost"
    holds = done < len(scans) and not redone and not lost
    table.add("Tasks, then the driver, killed in preprocessing", holds, finding, None, seconds)


def kill_worker(job: Job, table: Table) -> None:
    job.train(6)
    start, before = time.time(), job.steps()[-1]
    os.kill(job.steps(rank=1)[-1].pid, signal.SIGKILL)
    steps, seconds, first = job.recovery(start, before)
    holds = seconds < 60 and first.step > 1
    table.add("A worker killed", holds, "the limit is 60 s", steps, seconds)


def kill_driver(job: Job, table: Table) -> None:
    job.train(6)
    start, before = time.time(), job.steps()[-1]
    job.kill_driver()
    job.submit()
    steps, seconds, first = job.recovery(start, before)
    holds = seconds < 120 and first.step > 1
    table.add(
        "The driver killed, the job submitted again", holds, "the limit is 120 s", steps, seconds
    )


def twin_and_outage(job: Job, table: Table) -> None:
    """The twin is there to take the lease, if it mistakes the outage for its holder's death."""
    head, workers = job.site.head, job.steps()[-1].pid
    twin = head.start("twin", *CINGULUM, "run", *job.words, "--address", GCS)
    with job.journal.slowly(2):
        is_new = job.submit("grace")
        wait_for("the twin", lambda: "Waiting for pretrain" in head.said("twin") or twin.poll())
    cut_off_s3(job, table, _OUTAGE_SECONDS)
    job.train(6)
    twin.send_signal(signal.SIGUSR1)
    status, said = twin.wait(60), head.said("twin")
    holds = (
        not is_new and status == 75 and "Starting" not in said and job.steps()[-1].pid == workers
    )
    finding = f"`submit` names the first; `run --address` waits, and ends with {status} on SIGUSR1"
    table.add("The same job twice, through that outage", holds, finding if holds else said)


def cut_off_s3(job: Job, table: Table, seconds: float) -> None:
    count = len(job.steps())
    job.site.s3.fault = lambda request: "down"
    time.sleep(seconds)
    job.site.s3.fault = lambda request: None
    job.train(2)
    steps = job.steps()[count - 1 :]
    pause = max(after.time - before.time for before, after in itertools.pairwise(steps))
    holds = len({step.pid for step in steps}) == 1
    redone = len(steps) - len({step.step for step in steps})
    table.add(f"S3 down for {seconds} s", holds, "no restart", redone, pause)


def kill_during_upload(job: Job, table: Table) -> None:
    def kill() -> None:
        os.kill(before.pid, signal.SIGKILL)
        killed.set()

    def halfway(request: Any) -> Any:
        if request.method == "PUT" and request.path.endswith(".ckpt") and not cut:
            cut.append(request)
            return kill
        return None

    job.train(6)
    before, cut, killed = job.steps()[-1], [], threading.Event()
    job.site.s3.fault = halfway
    job.wait("an upload", killed.is_set)
    steps, seconds, first = job.recovery(cut[0].time, before)
    finding = f"cut at step {_step_of(cut[0].path)}, went on from {first.step - 1}"
    holds = 0 < first.step - 1 < _step_of(cut[0].path)
    table.add("A kill halfway through a checkpoint's upload", holds, finding, steps, seconds)


def damage_checkpoint(job: Job, table: Table) -> None:
    job.train(10)
    job.wait("two checkpoints", lambda: len(job.stored(".ckpt")) > 1)
    start, before = time.time(), job.steps()[-1]
    os.kill(before.pid, signal.SIGKILL)
    time.sleep(1)  # for an upload that was already with the server
    *_, good, newest = job.stored(".ckpt")
    data = bytearray(job.workspace.read(newest))
    data[len(data) // 2] ^= 1
    job.workspace.write(newest, bytes(data))
    steps, seconds, first = job.recovery(start, before)
    job.train(2)
    holds = first.step - 1 == _step_of(good) and "Skipping the damaged checkpoint" in job.log()
    finding = f"a bit flipped at step {_step_of(newest)}, went on from {first.step - 1}"
    table.add("A worker killed, the newest checkpoint damaged", holds, finding, steps, seconds)


def count_fetches(job: Job, table: Table) -> None:
    hosts = {step.host for rank in (0, 1) for step in job.steps(rank)}
    begun = next(r.time for r in job.site.s3.requests if f"/{job.name}/results/pretrain" in r.path)
    fetches = Counter(
        (r.client, r.path)
        for r in job.site.s3.requests
        if r.method == "GET" and r.path.endswith(".cgv") and r.client in hosts and r.time > begun
    )
    twice = sum(count > 1 for count in fetches.values())
    finding = f"{len(fetches)} volumes fetched by {len(hosts)} nodes, {twice} of them twice"
    table.add(f"None, for {len(job.steps())} steps", fetches and not twice, finding)


def _step_of(checkpoint: str) -> int:
    return int(checkpoint.removesuffix(".ckpt").rpartition("-")[2])
