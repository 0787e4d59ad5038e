"""The main job's folds as one model."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from cingulum.registry.gate import require
from cingulum.store.results import Result
from cingulum.workflows.experiment import Experiment
from cingulum.workflows.export import write_ensemble

_VERSION = 1


def write_folds_model(folds: Sequence[Experiment]) -> str:
    """Store the ensemble as a result with every fold's lineage, and return its folder."""
    members = [fold.results["finetune"] for fold in folds]
    workspace = members[0].workspace
    result = Result.of(workspace, "ensemble", _VERSION, [member.key for member in members])
    lineage = reduce(or_, (member.lineage() for member in members))
    require(workspace, lineage, folds[0].job.use, action="run")
    if not result.complete:
        result.begin(lineage)
        write_ensemble([member.folder / "model" for member in members], result.folder / "model")
        result.finish({"models": len(members)})
    return result.folder.path("model")
