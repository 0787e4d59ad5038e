"""The people behind settings that a search chose."""

import re

from cingulum.records.errors import Refusal
from cingulum.records.lineage import Lineage
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace
from cingulum.workflows.job import Job

DESCRIPTION = "search.json"


def searched_lineage(job: Job, workspace: Workspace, *, pretraining: bool = False) -> Lineage:
    """Return the lineage of the searches in `job.searched`.

    With `pretraining`, those that varied nothing before fine-tuning are left out: pretraining
    owes them nothing, and so is shared with jobs that do not use them.
    """
    lineage = Lineage()
    for key in job.searched:
        result = Result(workspace, "search", key)
        if not (re.fullmatch(r"[0-9a-f]{20}", key) and result.folder.exists(DESCRIPTION)):
            raise Refusal(
                f"`searched` names {key}, which is no search of this workspace, so nothing shows "
                "on whom its settings were chosen. Run the job in the workspace of that search."
            )
        if not pretraining or result.folder.read_json(DESCRIPTION)["varies_pretraining"]:
            lineage |= result.lineage()
    return lineage
