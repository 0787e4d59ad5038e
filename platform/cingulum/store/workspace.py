"""A workspace: one folder or `s3://` prefix, in which every write is atomic."""

import io
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cingulum.records.errors import InputError, StorageError
from cingulum.store.retries import note_answer, patient, s3_reply
from cingulum.store.sources import absolute, filesystem, is_remote

if TYPE_CHECKING:
    import pandas as pd

_PARTIAL = ".partial"


@dataclass(frozen=True)
class Workspace:
    """A place to read and write by relative, slash-separated names. It can be sent to workers."""

    uri: str

    @classmethod
    def open(cls, uri: "str | os.PathLike[str] | Workspace | None" = None) -> "Workspace":
        """Name a workspace: `uri`, else `CINGULUM_WORKSPACE`, else `./workspace`."""
        if isinstance(uri, Workspace):
            return uri
        workspace = cls(absolute(uri or os.environ.get("CINGULUM_WORKSPACE") or "workspace"))
        if not is_remote(workspace.uri) and Path(workspace.uri).is_file():
            raise InputError(f"The workspace {workspace.uri} is a file. Name a folder or s3://….")
        return workspace

    def __setstate__(self, state: dict[str, str]) -> None:
        """Whoever sent a workspace here has reached it, so an outage is worth waiting out."""
        self.__dict__.update(state)
        if is_remote(self.uri):
            note_answer()

    def __truediv__(self, name: str) -> "Workspace":
        return Workspace(self.path(name))

    def path(self, name: str) -> str:
        """Return the absolute path or URI of `name`."""
        return f"{self.uri}/{name}".rstrip("/")

    @patient
    def exists(self, name: str) -> bool:
        with self._access(name) as (fs, path):
            if is_remote(path):
                return bool(fs.exists(path))
            with suppress(FileNotFoundError, NotADirectoryError):  # fsspec hides every other error.
                return bool(Path(path).stat())
            return False

    @patient
    def read(self, name: str) -> bytes:
        """Return a file's bytes, or raise `FileNotFoundError`."""
        with self._access(name) as (fs, path):
            return fs.cat_file(path, max_concurrency=1)  # Else s3fs first asks for the size.

    @patient
    def write(self, name: str, data: bytes) -> None:
        """Replace a file. Readers see the old bytes or the new ones, never a part."""
        with self._access(name) as (fs, path):
            if is_remote(path):
                fs.pipe_file(path, data)
            else:
                _publish(Path(path), data, os.replace)

    def create(self, name: str, data: bytes) -> bool:
        """Write a file unless it exists. Of racing writers, exactly one gets True."""
        return self._create(name, data, writer=uuid.uuid4().hex)

    @patient
    def files(self, folder: str = "") -> list[str]:
        """List the files under `folder` at any depth, sorted and relative to it."""
        with self._access(folder) as (fs, path):
            start = len(fs._strip_protocol(path)) + 1
            found = [name[start:] for name in (fs.find if is_remote(path) else _walk)(path)]
        # Some servers list an emptied folder as a file, and consoles add `folder/` markers.
        return sorted(name for name in found if name and not name.endswith((_PARTIAL, "/")))

    @patient
    def children(self, folder: str = "") -> list[str]:
        """List the names of the files and folders directly in `folder`, sorted."""
        found: list[str] = []
        with self._access(folder) as (fs, path), suppress(FileNotFoundError):
            found = fs.ls(path, detail=False)
        return sorted(name.rsplit("/", 1)[-1] for name in found if not name.endswith(_PARTIAL))

    @patient
    def delete(self, name: str) -> None:
        """Remove a file or a folder, if it is there."""
        with self._access(name) as (fs, path), suppress(FileNotFoundError):
            if is_remote(path):  # There, `rm` would read `[`, `*` and `?` as a pattern.
                for found in sorted(fs.find(path, withdirs=True), reverse=True):
                    fs.rm_file(found)
            else:
                fs.rm(path, recursive=True)

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name))
        except ValueError as error:
            raise StorageError(f"{self.path(name)} is damaged: {error}") from error

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=1, allow_nan=False).encode())

    def read_table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_parquet(io.BytesIO(self.read(name)))

    def write_table(self, name: str, table: "pd.DataFrame") -> None:
        self.write(name, table.to_parquet(index=False))

    @patient
    def _create(self, name: str, data: bytes, writer: str) -> bool:
        with self._access(name) as (fs, path):
            try:
                if is_remote(path):
                    fs.pipe_file(path, data, mode="create", Metadata={"writer": writer})
                else:
                    _publish(Path(path), data, os.link)
            except OSError as error:
                # Servers other than AWS's word the refusal so that s3fs does not recognise it.
                code = s3_reply(error).get("Error", {}).get("Code")
                if not (isinstance(error, FileExistsError) or code == "PreconditionFailed"):
                    raise
                with suppress(FileNotFoundError):  # Only the answer to an earlier try may be lost.
                    return is_remote(path) and fs.metadata(path).get("writer") == writer
                return False
        return True

    @contextmanager
    def _access(self, name: str) -> Iterator[tuple[Any, str]]:
        path = self.path(name)
        with filesystem(path) as fs:
            yield fs, path


def _walk(folder: str) -> list[str]:
    """List a folder's files. fsspec would leave out a subfolder that cannot be read."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise error

    return [f"{at}/{name}" for at, _, names in os.walk(folder, onerror=fail) for name in names]


def _publish(path: Path, data: bytes, place: Callable[[Path, Path], None]) -> None:
    with suppress(FileExistsError):  # A file in the way fails below, and not as a lost race.
        path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        place(partial, path)
    finally:
        partial.unlink(missing_ok=True)
