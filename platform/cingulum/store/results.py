"""Results of stages: folders named by their inputs, which count once they are complete."""

from dataclasses import dataclass
from typing import Any

from cingulum.records.errors import StorageError
from cingulum.records.keys import content_key
from cingulum.records.lineage import Lineage
from cingulum.store.workspace import Workspace

_FORMAT = 1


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

    def begin(self, lineage: Lineage) -> None:
        self.folder.write("lineage.json", lineage.model_dump_json().encode())

    def finish(self, summary: dict[str, Any]) -> None:
        self.folder.write_json("result.json", {"format": _FORMAT, "summary": summary})

    def lineage(self) -> Lineage:
        return Lineage.model_validate(self._read("lineage.json"))

    def summary(self) -> dict[str, Any]:
        return self._read("result.json")["summary"]

    def _read(self, name: str) -> dict[str, Any]:
        record = self.folder.read_json(name)
        if record.get("format") != _FORMAT:
            raise StorageError(f"{self.folder.path(name)} needs a newer Cingulum. Upgrade it.")
        return record
