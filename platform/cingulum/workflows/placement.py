"""Where a job may run: the nodes that its licences allow, which must all reach its data."""

from functools import partial

from cingulum.distributed.cluster import Cluster, leaves_this_machine
from cingulum.distributed.settings import COMPUTE_LABEL, Resources
from cingulum.records.errors import InputError
from cingulum.registry import log
from cingulum.registry.cohorts import load_cohort, scan_files
from cingulum.registry.settings import ANY_CLUSTER, ANYWHERE, LOCAL
from cingulum.store.workspace import Workspace
from cingulum.workflows.job import Job

_SAMPLE = 16  # scans of each cohort that every node opens


def placed(job: Job) -> Job:
    """Tell the gate the truth about `use.compute`, and hold the job to it.

    The gate permits a place by its name. Pinning all work to the nodes that carry the name as a
    label therefore meets every licence behind the job, a starting checkpoint's too.
    """
    use = job.use.on_cluster() if leaves_this_machine(job.resources) else job.use
    resources = job.resources
    if use.compute not in (LOCAL, ANY_CLUSTER, ANYWHERE):
        labels = resources.labels | {COMPUTE_LABEL: use.compute}
        resources = resources.model_copy(update={"labels": labels})
    return job.model_copy(update={"use": use, "resources": resources})


def cluster_for(job: Job, workspace: Workspace) -> Cluster:
    """Return the cluster of a `placed` job. Enter it before reading any participant's data."""
    return Cluster(needs(job), workspace, partial(sources, job, workspace))


def needs(job: Job) -> Resources:
    """Return what a job needs of a cluster. One that never trains needs no GPU."""
    if job.trains:
        return job.resources
    return job.resources.model_copy(update={"gpu": False, "workers": 1, "min_workers": None})


def sources(job: Job, workspace: Workspace) -> dict[str, list[str]]:
    """Return a spread of the files that a job reads outside the workspace, by what they are."""
    state, found = log.read_state(workspace), {}
    for choice in job.cohorts:
        if choice.name in job.synthetic:
            continue
        try:
            record = state.cohort(choice.name, choice.version)
        except InputError:  # The gate refuses it, or leaves it out.
            continue
        files = sorted(scan_files(load_cohort(workspace, record.ref, state.withdrawn).visits))
        spread = files[:: len(files) // _SAMPLE + 1] + files[-1:]
        found[f"the scans of cohort {choice.name} ({record.source})"] = spread
    if mask := job.preprocess.reference_mask:
        found[f"the reference mask {mask}"] = [mask]
    return found
