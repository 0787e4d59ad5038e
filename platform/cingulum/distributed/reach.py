"""What a node can read, and whether all nodes agree. A folder of one name may differ on each."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version

from packaging.requirements import Requirement

from cingulum.distributed.parcel import requirements, unmet
from cingulum.records.errors import InputError, StorageError
from cingulum.store.sources import filesystem, is_remote
from cingulum.store.workspace import Workspace

Sources = Mapping[str, list[str]]  # some files of each thing that a job reads, by its description
_SHARE = (
    "Use a folder that every node mounts at the same path, or s3://…. Nodes use their own AWS "
    "credentials and AWS_ENDPOINT_URL; yours are never sent."
)


@dataclass(frozen=True)
class View:
    """One node's findings: a `problem`, or the positions of the source files that it can open."""

    problem: str = ""
    opened: dict[str, list[int]] = field(default_factory=dict)


@contextmanager
def probe(workspace: Workspace, sources: Sources) -> Iterator[str]:
    """Leave a note for the nodes, and yield its name. Only the workspace sees the scans' paths."""
    name = f"scratch/{uuid.uuid4().hex}"
    note = {
        "requirements": [f"cingulum=={version('cingulum')}", *map(str, requirements())],
        "sources": sources,
        "opened": _opened(sources),
    }
    workspace.write_json(name, note)
    try:
        yield name
    finally:
        workspace.delete(name)


def look(workspace: Workspace, name: str) -> View:
    """Run on a node: find the note, write beside it, and try what it lists."""
    try:
        note = workspace.read_json(name)
        workspace.write(reply := f"{name}-{uuid.uuid4().hex}", b"reply")
        workspace.delete(reply)
    except FileNotFoundError:
        return View(f"does not see the workspace {workspace.uri}. {_SHARE}")
    except StorageError as error:
        return View(f"cannot use the workspace. {error} {_SHARE}")
    if lacking := unmet(list(map(Requirement, note["requirements"]))):
        return View(f"lacks what Cingulum needs: {'; '.join(lacking)}. Install that there.")
    opened = _opened(note["sources"])
    for source, found in opened.items():
        if not found or set(note["opened"][source]) - set(found):
            return View(f"cannot read {source}. {_SHARE}")
    return View(opened=opened)


def refuse_unequal(views: Mapping[str, View]) -> None:
    """Raise unless every node passed and saw the same. A file that nobody has is only missing."""
    for node, view in views.items():
        if view.problem:
            alike = sum(other.problem == view.problem for other in views.values()) - 1
            others = f", like {alike} more," if alike else ""
            raise InputError(f"The node {node}{others} {view.problem}")
    for node, view in views.items():
        for source, found in view.opened.items():
            if any(set(other.opened[source]) - set(found) for other in views.values()):
                raise InputError(f"The node {node} cannot read all of {source}. {_SHARE}")


def _opened(sources: Sources) -> dict[str, list[int]]:
    return {
        source: [at for at, uri in enumerate(files) if _can_read(uri)]
        for source, files in sources.items()
    }


def _can_read(uri: str) -> bool:
    if not is_remote(uri):
        return os.access(uri, os.R_OK)
    with suppress(StorageError, FileNotFoundError), filesystem(uri) as fs:
        return bool(fs.info(uri))
    return False
