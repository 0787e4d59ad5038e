"""Lists, follows and stops the jobs that were submitted to a cluster."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cingulum.distributed.jobs import ACTIVE, ClusterError, JobsClient
from cingulum.records.documents import did_you_mean
from cingulum.records.errors import InputError, TrainingError
from cingulum.records.progress import say
from cingulum.registry.log import current_user

FORMAT = "1"  # of a job's metadata
STOP_SECONDS = 270  # for a last checkpoint, before the driver is killed
_AGAIN = "Submitting it again continues it."


@dataclass(frozen=True)
class ClusterJob:
    """`state` is waiting, running, succeeded, failed or stopped. `note` says why, or how far."""

    id: str
    name: str
    owner: str
    project: str | None
    resources: str
    workspace: str
    submitted: datetime
    state: str
    note: str


def list_jobs(*, address: str | None = None) -> list[ClusterJob]:
    """Return everyone's Cingulum jobs on a cluster, oldest first."""
    client = JobsClient(address)
    return [_described(client, job) for job in _ours(client)]


def job_logs(job: str, *, address: str | None = None, follow: bool = False) -> Iterator[str]:
    """Yield a job's log. With `follow`, go on until the job ends, and raise unless it succeeded."""
    client = JobsClient(address)
    details = _find(client, job)
    if not follow:
        yield client.logs(job)
        return
    shown = 0
    if details["status"] == "PENDING":
        say(_described(client, details).note)
    while (details := client.job(job))["status"] in ACTIVE:
        at = 0  # A proxy may cut the stream, which then starts from the top.
        for text in client.follow(job) if details["status"] == "RUNNING" else ():
            if fresh := text[max(shown - at, 0) :]:
                yield fresh
            shown = max(shown, at := at + len(text))
        time.sleep(1)
    with suppress(ClusterError):  # The log is lost with the driver's node.
        yield client.logs(job)[shown:]
    if details["status"] == "STOPPED":
        raise TrainingError(f"The job {job} was stopped. {_AGAIN}")
    if details["status"] == "FAILED":
        raise TrainingError(f"The job {job} failed. {_failure(details)}")


def stop_job(job: str, *, address: str | None = None, any_owner: bool = False) -> ClusterJob:
    """Have a job save a checkpoint and end, and wait for that. Submitting it again continues it."""
    client = JobsClient(address)
    details = _find(client, job)
    if details["status"] in ACTIVE:
        owner = details["metadata"]["owner"]
        if not any_owner and owner.casefold() != current_user().casefold():
            raise InputError(f"The job {job} is {owner}'s. To stop it anyway, add --any-owner.")
        client.stop(job)
        details = client.wait(job, STOP_SECONDS + 60)
    return _described(client, details)


def _ours(client: JobsClient) -> list[dict[str, Any]]:
    ours = [job for job in client.jobs() if (job["metadata"] or {}).get("cingulum") == FORMAT]
    return sorted(ours, key=lambda job: job["start_time"])


def _find(client: JobsClient, job: str) -> dict[str, Any]:
    known = {details["submission_id"]: details for details in _ours(client)}
    if job not in known:
        hint = did_you_mean(job, list(known)[-10:])
        raise InputError(f"The cluster at {client.address} has no job {job}. {hint}")
    return known[job]


def _described(client: JobsClient, job: dict[str, Any]) -> ClusterJob:
    about, state, note = job["metadata"], job["status"].lower(), ""
    if state == "pending":
        state, note = "waiting", "Waiting for a node to start on."
    elif state == "running":
        with suppress(ClusterError):  # One lost node must not hide everybody's jobs.
            note = _demand(client, job["job_id"]) or _last_line(client.logs(job["submission_id"]))
        state = "waiting" if note.startswith("Waiting") else state
    elif state == "failed":
        note = _failure(job)
    return ClusterJob(
        job["submission_id"],
        about["name"],
        about["owner"],
        about["project"] or None,
        about["resources"],
        about["workspace"],
        datetime.fromtimestamp(job["start_time"] // 1000, UTC),
        state,
        note,
    )


def _demand(client: JobsClient, driver: str | None) -> str:
    """Say what a job waits for, if none of its work holds any of the cluster."""
    if not driver:
        return ""
    groups = client.state("placement_groups", creator_job_id=driver, state="PENDING")
    wanted = [bundle["unit_resources"] for group in groups for bundle in group["bundles"]]
    if not wanted:
        tasks = client.state("tasks", job_id=driver, state="PENDING_NODE_ASSIGNMENT")
        wanted = [task["required_resources"] for task in tasks[:1]]
    total: Counter[str] = Counter()
    for resources in wanted:
        total.update({name: resources[name] for name in ("GPU", "CPU") if name in resources})
    if not +total or _holds_resources(client, driver):
        return ""
    amounts = " and ".join(f"{amount:g} {name}(s)" for name, amount in (+total).items())
    return f"Waiting for {amounts}: other jobs hold them, or nodes are starting."


def _holds_resources(client: JobsClient, driver: str) -> bool:
    tasks = client.state("tasks", job_id=driver, state="RUNNING")
    busy = any((task["required_resources"] or {}).get("CPU") for task in tasks)
    return busy or bool(client.state("placement_groups", creator_job_id=driver, state="CREATED"))


def _failure(job: dict[str, Any]) -> str:
    message = job["message"] or ""
    if job["error_type"] == "JOB_SUPERVISOR_ACTOR_START_TIMEOUT":
        return "No node with its labels came up in time. Submit it again."
    _, found, error = message.rpartition("\nError: ")
    if found or job["driver_exit_code"] == 1:
        return error.strip().partition("\n")[0] if found else _last_line(message)
    return f"Its driver was killed or lost its node. {_AGAIN}"


def _last_line(log: str) -> str:
    line = log.strip().rpartition("\n")[2]
    return "Starting." if line.startswith("Running entrypoint") else line
