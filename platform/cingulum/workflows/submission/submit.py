"""Checks a job here and on the cluster, ships the code, and leaves the job running there."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import yaml

from cingulum.distributed.jobs import ACTIVE, ClusterError, JobsClient, python
from cingulum.distributed.parcel import SHIPPED, parcel, requirements
from cingulum.distributed.preflight import VERDICT
from cingulum.distributed.reach import Sources, probe
from cingulum.distributed.settings import Resources
from cingulum.records import errors
from cingulum.records.documents import parse
from cingulum.records.keys import content_key
from cingulum.records.lineage import CohortRef
from cingulum.records.progress import say
from cingulum.registry import log
from cingulum.registry.gate import clear
from cingulum.store.workspace import Workspace
from cingulum.workflows.check import check, check_storage
from cingulum.workflows.job import Job
from cingulum.workflows.job_file import load_job
from cingulum.workflows.placement import needs, sources
from cingulum.workflows.submission.follow import FORMAT, STOP_SECONDS


@dataclass(frozen=True)
class Submitted:
    """`new` is False where the same job was already on the cluster. `id` is then that one's."""

    id: str
    address: str
    new: bool
    owner: str
    resources: str


def submit(
    job: str | os.PathLike[str] | Job,
    overrides: Iterable[str] = (),
    *,
    address: str | None = None,
    workspace: str | os.PathLike[str] | Workspace | None = None,
) -> Submitted:
    """Start a job, study or search on a cluster, or continue it there. This process may then end.

    `address` is the head's dashboard, by default RAY_API_SERVER_ADDRESS. The cluster is given the
    code, the owner's name and the workspace's URI. The settings travel through the workspace.
    """
    job = load_job(job, [*overrides, "resources.address=auto"])
    workspace, client = Workspace.open(workspace), JobsClient(address)
    _require_ray(client)
    series, files = _checked(job, workspace)
    if running := _running(client, _attempts(client, series)):
        return running

    say(f"The job {job.name} passes its checks. Trying the nodes of {client.address}.")
    variables = {SHIPPED: "1", "CINGULUM_USER": log.current_user()}
    variables["RAY_JOB_STOP_WAIT_TIME_S"] = str(STOP_SECONDS)
    environment = {"working_dir": client.upload(parcel()), "env_vars": variables}
    with probe(workspace, files) as name:
        resources, driver = _preflight(client, environment, workspace, name, job)

    job = job.model_copy(update={"resources": resources})
    settings = job.model_dump(mode="json", exclude_unset=True)
    workspace.write(path := f"submissions/{content_key(settings)}.yaml", _yaml(settings))
    request = {
        "entrypoint": python(
            "-m", "cingulum", "run", workspace.path(path), "--workspace", workspace.uri
        ),
        "entrypoint_label_selector": driver,
        "runtime_env": environment,
        "metadata": {
            "cingulum": FORMAT,
            "series": series,
            "name": job.name,
            "owner": log.current_user(),
            "project": job.use.project or "",
            "resources": (stated := _stated(job)),
            "workspace": workspace.uri,
        },
    }
    while True:  # Submitters of one job choose the same id, which the cluster gives to one.
        earlier = _attempts(client, series)
        if running := _running(client, earlier):
            return running
        number = 1 + max((int(e["submission_id"].rpartition("-")[2]) for e in earlier), default=0)
        if client.submit(job_id := f"{series}-{number}", **request):
            return Submitted(job_id, client.address, True, log.current_user(), stated)


def _require_ray(client: JobsClient) -> None:
    needed = next(one for one in requirements() if one.name == "ray").specifier
    if not needed.contains(version := client.ray_version(), prereleases=True):
        raise ClusterError(
            f"The cluster runs Ray {version}, and this Cingulum needs {needed}. "
            "Build its image from cluster/Dockerfile, or install Cingulum on its nodes."
        )


def _checked(job: Job, workspace: Workspace) -> tuple[str, Sources]:
    """Return a name for the job's results, and the files for the nodes to try."""
    check_storage(workspace)
    registered = [choice for choice in job.cohorts if choice.name not in job.synthetic]
    cohorts: list[CohortRef] = []
    readable_here = True
    if not job.synthetic or not all(choice.optional for choice in registered):
        cohorts, readable_here = clear(workspace, registered, job.use, action="submit")
    if readable_here:
        for note in check(job, workspace=workspace).notes:
            say(note)
    else:
        say("The licences keep the data off this machine, so the job checks its people itself.")
    results = job.model_dump(mode="json", exclude={"name", "resources", "execution"})
    series = f"cingulum-{content_key(workspace.uri, results, cohorts)[:10]}"
    return series, sources(job, workspace) if readable_here else {}


def _attempts(client: JobsClient, series: str) -> list[dict[str, Any]]:
    return [job for job in client.jobs() if (job["metadata"] or {}).get("series") == series]


def _running(client: JobsClient, attempts: list[dict[str, Any]]) -> Submitted | None:
    for job in attempts:
        if job["status"] in ACTIVE:
            owner, resources = job["metadata"]["owner"], job["metadata"]["resources"]
            return Submitted(job["submission_id"], client.address, False, owner, resources)
    return None


def _preflight(
    client: JobsClient, environment: Any, workspace: Workspace, note: str, job: Job
) -> tuple[Resources, dict[str, str]]:
    """Return the resources with their defaults settled, and the driver's label selector."""
    arguments = workspace.uri, note, *dict.fromkeys(r.model_dump_json() for r in _runs(job))
    lines = client.on_head(python("-m", "cingulum.distributed.preflight", *arguments), environment)
    found = [json.loads(x.removeprefix(VERDICT)) for x in lines if x.startswith(VERDICT)]
    if not found:
        raise ClusterError(
            f"The head cannot run Cingulum: {lines[-1]}. On every node, the `python` on Ray's PATH "
            "needs Cingulum's dependencies. cluster/Dockerfile builds such an image."
        )
    if "error" in (verdict := found[0]):
        raise getattr(errors, verdict["kind"])(verdict["error"])
    return Resources.model_validate(verdict["resources"]), verdict["driver"]


def _runs(job: Job) -> list[Resources]:
    """Return the job's own resources, and then those of its trials and its study's rows."""
    changes = [row.get("resources") for _, _, row, _ in job.study.variants()] if job.study else []
    changes += [{"workers": job.search.workers, "min_workers": None}] if job.search else []
    own = needs(job).model_dump()
    others = [parse(Resources, own | change, job.name) for change in changes if change]
    return [needs(job), *(others if job.trains else ())]


def _stated(job: Job) -> str:
    if not (job.trains and (many := job.study or job.search)):
        return str(job.resources)
    each = job.resources if job.study else _runs(job)[-1]
    return f"{many.at_once or 'any number of'} runs at once, each on {each}"


def _yaml(settings: dict[str, Any]) -> bytes:
    return yaml.safe_dump(settings, sort_keys=False).encode()
