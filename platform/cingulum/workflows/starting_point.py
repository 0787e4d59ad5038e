"""The earlier run that `start_from` names."""

import re

from cingulum.records.errors import InputError, Refusal
from cingulum.registry.gate import require
from cingulum.registry.leakage import refuse_leakage
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.job import Job
from cingulum.workflows.leakage import refuse_seen_scans
from cingulum.workflows.people import People

_KEY = re.compile(r"(?<![0-9a-f])[0-9a-f]{20}(?![0-9a-f])")


def starting_point(job: Job, workspace: Workspace, people: People, action: str) -> Result | None:
    """Find the result, and refuse it if its licences, its people or its network rule it out."""
    if job.start_from is None:
        return None
    keys = _KEY.findall(job.start_from)[-1:]
    named = (Result(workspace, stage, key) for stage in ("pretrain", "finetune") for key in keys)
    result = next((result for result in named if result.complete), None)
    if result is None:
        raise Refusal(
            f"`start_from` is {job.start_from}, which is no finished result of this workspace, so "
            "nothing shows whom it was trained on. Give the encoders or model that a run printed."
        )
    lineage = result.lineage()
    require(workspace, lineage, job.use, action=action)
    visits = people.visits
    testing = visits[visits["split"].isin(("test", "external"))]
    refuse_leakage(lineage, testing["person"])
    refuse_seen_scans(workspace, lineage, testing)
    from cingulum.inference.folder import read_description

    model = read_description(result.folder / "model")
    if not model.method.ours:
        raise InputError(
            f"`start_from` is a network of {model.method.title}. Give one of Cingulum's own method."
        )
    theirs = model.architecture.network.model_dump()
    ours = job.network.model_dump()
    differences = [f"network.{name}: {theirs[name]}" for name in ours if ours[name] != theirs[name]]
    if model.preprocess.voxel_mm != job.preprocess.voxel_mm:
        differences.append(f"preprocess.voxel_mm: {model.preprocess.voxel_mm}")
    trained = model.architecture.modalities
    if any(visits[m].notna().any() and m not in trained for m in job.modalities):
        differences.append(f"modalities: [{', '.join(trained)}]")
    if "pet" in trained and "pet" in job.modalities and model.tracer_family != job.tracer_family:
        differences.append(f"tracer_family: {model.tracer_family}")
    if differences:
        raise InputError(f"To start from {result.key}, set {'; '.join(differences)}.")
    return result
