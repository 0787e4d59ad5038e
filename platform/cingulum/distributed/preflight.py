"""A short job on the head, which says whether the cluster can take a submission, and how.

It reads no participant's data. The nodes that the job's labels allow are the ones that are tried.
"""

import json
import logging
import sys

from cingulum.distributed.settings import Resources
from cingulum.records.errors import CingulumError
from cingulum.store.workspace import Workspace

VERDICT = "verdict: "


def main(workspace: str, probe: str, resources: str, *others: str) -> None:
    """`others` are the resources of the job's trials and rows, which must fit too."""
    import ray

    from cingulum.distributed import nodes

    ray.init("auto", log_to_driver=False, logging_level=logging.ERROR)
    try:
        capacity = nodes.survey()
        fitted, *_ = (capacity.fit(Resources.model_validate_json(r)) for r in (resources, *others))
        nodes.refuse_unreachable(Workspace(workspace), probe, fitted.labels)
        verdict = {"resources": fitted.model_dump(), "driver": capacity.for_driver(fitted.labels)}
    except CingulumError as error:
        verdict = {"error": str(error), "kind": type(error).__name__}  # type: ignore[dict-item]
    print(VERDICT + json.dumps(verdict))


if __name__ == "__main__":
    main(*sys.argv[1:])
