"""Results of stages: folders named by their inputs, which count once they are complete."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from cingulum.records.errors import StorageError
from cingulum.records.keys import content_key
from cingulum.records.lineage import Lineage
from cingulum.store.checkpoints import Checkpoints
from cingulum.store.leases import require_newest
from cingulum.store.workspace import Workspace

_FORMAT = 1
_PARCEL = "publishing.zip"


@dataclass(frozen=True)
class Result:
    """The folder `results/<stage>/<key>`.

    `lineage.json` is written before any work, so that an unfinished result can be audited too.
    `result.json` is written last and marks it complete. A table about people is a Parquet or CSV
    file with a `person` column, which is how a purge finds their rows.
    """

    workspace: Workspace
    stage: str
    key: str
    attempt: int = field(default=0, compare=False)  # the number of the lease that is held on it

    @classmethod
    def of(cls, workspace: Workspace, stage: str, *inputs: Any) -> "Result":
        """Name the result of `stage` for `inputs`, which include the stage's own version."""
        return cls(workspace, stage, content_key(stage, *inputs))

    @classmethod
    def every(cls, workspace: Workspace) -> "list[Result]":
        """List the results of a workspace that have begun, complete or not."""
        parts = (name.split("/") for name in workspace.files("results"))
        return [cls(workspace, p[0], p[1]) for p in parts if p[2:] == ["lineage.json"]]

    @property
    def folder(self) -> Workspace:
        return self.workspace / f"results/{self.stage}/{self.key}"

    @property
    def complete(self) -> bool:
        return self.folder.exists("result.json")

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder, self.attempt)

    def begin(self, lineage: Lineage) -> None:
        self.folder.write("lineage.json", lineage.model_dump_json().encode())

    def finish(self, summary: dict[str, Any]) -> None:
        """Complete a result whose files are the same whoever writes them."""
        _mark_complete(self.folder, summary)

    @contextmanager
    def publishing(self, summary: dict[str, Any]) -> Iterator[Workspace]:
        """Yield an empty folder, whose files then complete the result. Checkpoints are discarded.

        Two attempts may differ by rounding, and their files must never mix. So the files travel as
        one parcel, the first parcel to arrive is the one that counts, and nothing is overwritten.
        """
        with tempfile.TemporaryDirectory(prefix="cingulum-") as folder:
            yield (draft := Workspace(folder))
            _mark_complete(draft, summary)
            parcel = _pack(draft)
        require_newest(self.folder, self.attempt)
        try:
            self._unpack(parcel if self.folder.create(_PARCEL, parcel) else None)
        except FileNotFoundError:
            if not self.complete:  # Else its sender has just unpacked it.
                raise
        self.folder.delete(_PARCEL)
        self.checkpoints.discard()

    def _unpack(self, parcel: bytes | None) -> None:
        try:
            with zipfile.ZipFile(io.BytesIO(parcel or self.folder.read(_PARCEL))) as files:
                for name in () if self.complete else files.namelist():
                    self.folder.create(name, files.read(name))
        except zipfile.BadZipFile as error:
            raise StorageError(
                f"{self.folder.path(_PARCEL)} is damaged. Delete {self.folder.uri} and run again."
            ) from error

    def lineage(self) -> Lineage:
        return Lineage.model_validate(self._read("lineage.json"))

    def summary(self) -> dict[str, Any]:
        return self._read("result.json")["summary"]

    def _read(self, name: str) -> dict[str, Any]:
        record = self.folder.read_json(name)
        if record.get("format") != _FORMAT:
            raise StorageError(f"{self.folder.path(name)} needs a newer Cingulum. Upgrade it.")
        return record


def _mark_complete(folder: Workspace, summary: dict[str, Any]) -> None:
    folder.write_json("result.json", {"format": _FORMAT, "summary": summary})


def _pack(folder: Workspace) -> bytes:
    with zipfile.ZipFile(parcel := io.BytesIO(), "w") as files:
        for name in sorted(folder.files(), key=lambda name: name == "result.json"):
            files.writestr(name, folder.read(name))
    return parcel.getvalue()
