"""What can be wrong with a job's search, or with the searches that chose its settings."""

from cingulum.records.errors import InputError
from cingulum.registry.gate import require
from cingulum.registry.leakage import refuse_leakage
from cingulum.store.workspace import Workspace
from cingulum.workflows.job import Job
from cingulum.workflows.leakage import refuse_seen_scans
from cingulum.workflows.people import People
from cingulum.workflows.search.lineage import searched_lineage
from cingulum.workflows.search.space import Space


def check_search(job: Job, workspace: Workspace, people: People, action: str) -> list[str]:
    """Raise at the first problem, and return notes."""
    visits = people.visits
    if job.searched:
        lineage = searched_lineage(job, workspace)
        require(workspace, lineage, job.use, action=action)
        testing = visits[visits["split"].isin(("test", "external"))]
        refuse_leakage(lineage, testing["person"])
        refuse_seen_scans(workspace, lineage, testing)
    if job.search is None:
        return []
    if not (visits["split"] == "validation").any():
        raise InputError("A search scores trials on validation people. Raise `split.validation`.")
    space = Space(job)
    schedule = getattr(job, space.stage)
    if job.search.early_stopping and 2 * schedule.validate_every > schedule.steps:
        return [
            "No trial can be stopped early: the first validation comes after half the steps. "
            f"Lower `{space.stage}.validate_every`."
        ]
    return []
