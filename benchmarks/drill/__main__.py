"""Runs the drill. It needs root, gcc, iproute2, util-linux and SeaweedFS's `weed`."""

import argparse
import shutil
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from tests.support.namespace import namespace

from benchmarks.drill import crashes, sharing
from benchmarks.drill.jobs import Job
from benchmarks.drill.monitoring import Watch
from benchmarks.drill.network import ROOT, Site
from benchmarks.drill.table import Table
from cingulum.records.progress import say

_SHORT = [
    "until=pretrain",
    "pretrain={steps: 30, validate_every: 5}",
    "synthetic.synthetic.subjects=20",
]
_TOOLS = ("weed", "gcc", "ip", "unshare", "nsenter", "mount")
# Of the weights' norm, and of any step's loss. In one process, micro-batches alone move a loss by
# 0.4%, and another batch moves it by 9%.
_ROUNDING, _EXACT = (2e-3, 1e-2), (0, 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drill", description=__doc__)
    parser.add_argument("--short", action="store_true", help="tokens, S3, one crash and Prometheus")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS))
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        return _drill(options.inside, options.short, options.only)
    if missing := [tool for tool in _TOOLS if not shutil.which(tool)]:
        parser.error(f"put {', '.join(missing)} on PATH")
    folder = Path(tempfile.mkdtemp(prefix="drill-", dir="/tmp"))  # Socket paths must be short.
    # When the first process of this namespace ends, the kernel ends all the others.
    alone = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; exit $?', "sh"]
    inner = [sys.executable, "-m", "benchmarks.drill", *sys.argv[1:], "--inside", folder]
    with namespace(folder / "laptop") as laptop:
        status = laptop.start([*alone, *inner], cwd=ROOT).wait()
    if status:
        print(f"The drill failed. The nodes' logs are in {folder}.", file=sys.stderr)
    else:
        shutil.rmtree(folder)
    return status


def _drill(folder: Path, short: bool, parts: list[str]) -> int:
    start, table = time.time(), Table()
    with Site(folder) as site, ExitStack() as watching:
        site.open()
        site.add_workers(1, 1)
        watch = None
        if shutil.which("prometheus"):
            # The links above the session's folder lead into the head's own mounts.
            places = next(site.head.home.glob("ray/session_2*")), folder / "prometheus"
            watch = watching.enter_context(Watch(*places, site.token, site.head.enter))
        changes = _SHORT * short
        calm = Job(site, "calm", changes)
        calm.submit()
        sharing.refuse_strangers(calm, table)
        calm.finish()
        crashes.count_fetches(calm, table)
        if short:
            _short(Job(site, "rough", changes).take_scans_of(calm), calm, table)
        for part in () if short else parts:
            try:
                _PARTS[part](site, calm, table)
            except Exception:
                table.add(f"The part `{part}`", False, traceback.format_exc())
                for job in calm.client.jobs():
                    if job["submission_id"]:
                        calm.client.stop(job["submission_id"])
            say(f"The part `{part}` ended at {time.time() - start:.0f} s.")
        if watch:
            problems = watch.check(restarts=1 if short else 2 * ("crashes" in parts))
            table.add("Prometheus scraping all this", not problems, " ".join(problems))
        tried = {c for node in site.nodes for c in node.inside.connections() if c[0] != "local"}
        table.add("No other address contacted", not tried, ", ".join(map(str, tried)))
    print(f"The drill took {time.time() - start:.0f} s, on synthetic data.")
    return table.failed


def _short(job: Job, calm: Job, table: Table) -> None:
    with job.journal.slowly():
        job.submit()
        crashes.damage_checkpoint(job, table)
        crashes.cut_off_s3(job, table, 5)
    _compare(job, calm, table, _EXACT)


def _crashes(site: Site, calm: Job, table: Table) -> None:
    job = Job(site, "rough")
    with job.journal.slowly():
        crashes.kill_during_preprocessing(job, table, calm)
        crashes.kill_worker(job, table)
        crashes.kill_driver(job, table)
        crashes.twin_and_outage(job, table)
        crashes.kill_during_upload(job, table)
        crashes.damage_checkpoint(job, table)
    _compare(job, calm, table, _EXACT)


def _nodes(site: Site, calm: Job, table: Table) -> None:
    job = Job(site, "elastic").take_scans_of(calm)
    with job.journal.slowly():
        job.submit()
        sharing.lose_node(job, table)
        sharing.add_node(job, table)
        sharing.warn_of_preemption(job, table)
        sharing.stop_and_submit(job, table)
    _compare(job, calm, table, _ROUNDING)


def _users(site: Site, calm: Job, table: Table) -> None:
    brief = [
        "until=pretrain",
        "pretrain={steps: 50, validate_every: 10}",
    ]  # for the dashboard's score
    first, second = (Job(site, name, brief).take_scans_of(calm) for name in ("ada", "grace"))
    sharing.two_users(first, second, table)


def _streams(site: Site, calm: Job, table: Table) -> None:
    wide = ["until=pretrain", "pretrain={steps: 70, batch: 16}", "finetune.batch=16"]
    wide += ["resources={workers: 16, cache_gb: 0}"]
    sharing.many_streams(Job(site, "wide", wide).take_scans_of(calm), table)


def _compare(job: Job, calm: Job, table: Table, tolerance: tuple[float, float]) -> None:
    job.finish()
    ours, theirs = job.weights(), calm.weights()
    distance = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    losses = np.abs(job.losses() / calm.losses() - 1).max()
    finding = f"they differ by {distance:.1e} of their norm, and a step's loss by {losses:.1e}"
    finding = finding if distance or losses else "bit-identical"
    holds = distance <= tolerance[0] and losses <= tolerance[1] and not job.stored(".ckpt")
    table.add("  That job's weights, against the undisturbed", holds, finding)


_PARTS = {"crashes": _crashes, "nodes": _nodes, "users": _users, "streams": _streams}
sys.exit(main())
