"""What source files hold, as hashes that are worked out once and remembered in the workspace.

A *stamp* describes a source from the outside: names, sizes, and times or ETags. A *fingerprint*
hashes its bytes. While the stamp stays the same, the remembered fingerprint stands. A touched or
moved file is read again and gets the fingerprint that it had; an edited one gets a new one.
"""

import hashlib
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from cingulum.records.errors import StorageError
from cingulum.records.keys import content_key
from cingulum.records.mapper import Mapper
from cingulum.records.progress import progress
from cingulum.store.listing import MAX_FILES, File, Source, in_threads, survey
from cingulum.store.retries import patient
from cingulum.store.sources import filesystem
from cingulum.store.workspace import Workspace

MAX_BYTES = 16 << 30  # in one source
_MEMORY = "fingerprints/v1"  # holds hashes of hashes: no name, path or person
_REMEMBER_EVERY = 1000
_COST_OF_A_FILE = 1 << 17  # opening one takes about as long as reading this many bytes
_WORTH_SPREADING = 1 << 28


class Fingerprint(NamedTuple):
    whole: str  # everything that reading the source may use
    image: str  # the same without JSON sidecars


class Unusable(NamedTuple):
    """Why a source has no fingerprint today. This is never remembered."""

    reason: str


def fingerprint_all(
    workspace: Workspace, sources: Iterable[Source], mapper: Mapper
) -> dict[Source, Fingerprint | Unusable]:
    """Fingerprint sources, reading only those whose stamp is new. Much reading goes to `mapper`."""
    memory = workspace / _MEMORY
    known = {
        stamp: Fingerprint(*value)
        for batch in in_threads(memory.read_json, memory.children())
        for stamp, value in batch.items()
    }
    found: dict[Source, Fingerprint | Unusable] = {}
    unread, cost = [], 0
    for source, files in survey(sources).items():
        if value := _unusable(source, files) or known.get(_stamp(files)):
            found[source] = value
        else:
            unread.append(source)
            cost += sum(file.size + _COST_OF_A_FILE for file in files)
    if not unread:
        return found
    spread = mapper if cost > _WORTH_SPREADING else map
    fresh: dict[str, Fingerprint] = {}
    try:
        with progress("Reading new files", len(unread)) as update:
            for done, (source, stamp, value) in enumerate(spread(_read_source, unread), 1):
                found[source] = fresh[stamp] = value
                if len(fresh) == _REMEMBER_EVERY:
                    memory.write_json(f"{content_key(fresh)}.json", fresh)
                    fresh = {}
                update(done)
    finally:
        if fresh:
            memory.write_json(f"{content_key(fresh)}.json", fresh)
    return found


@contextmanager
def snapshot(source: Source, expected: Fingerprint) -> Iterator[str]:
    """Yield the path of a private copy of a source, with its companions next to it.

    The copy is checked against `expected`. So whatever is made from it belongs to that fingerprint,
    and what then goes wrong is the fault of the content, not of the storage.
    """
    files = survey([source])[source]
    if any(".." in file.uri.split("/") for file in files):
        raise StorageError(f"{source.uri} holds a name with '..' in it. Rename that object.")
    with tempfile.TemporaryDirectory(prefix="cingulum-") as folder:

        def place(uri: str) -> Path:
            return Path(folder, *uri.removeprefix("s3:").split("/"))

        digests = in_threads(lambda file: _digest(file, place(file.uri)), files)
        if _combine(files, digests) != expected:
            raise _changed(source.uri)
        yield str(place(source.uri))


def _unusable(source: Source, files: Sequence[File]) -> Unusable | None:
    if not files:
        return Unusable(f"Missing file: there is nothing at {source.uri}")
    if len(files) > MAX_FILES or sum(file.size for file in files) > MAX_BYTES:
        limit = f"{MAX_FILES:,} files or {MAX_BYTES >> 30} GiB"
        return Unusable(f"Too large for one scan: {source.uri} holds over {limit}")
    return None


def _stamp(files: Sequence[File]) -> str:
    text = repr([tuple(file) for file in files])
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _read_source(source: Source) -> tuple[Source, str, Fingerprint]:
    files = survey([source])[source]
    _let_settle(max((file.changed_ns for file in files), default=0))
    value = _combine(files, in_threads(_digest, files))
    if not files or survey([source])[source] != files:
        raise _changed(source.uri)
    return source, _stamp(files), value


def _let_settle(changed_ns: int) -> None:
    """Wait out the clock tick of the last change: a further edit within it would leave no trace."""
    tick = 0.02 if changed_ns % 10**9 else 2.0
    time.sleep(min(tick, max(0.0, changed_ns / 1e9 + tick - time.time())))


@patient
def _digest(file: File, copy: Path | None = None) -> str:
    """Hash a file's bytes, by way of a copy if one is wanted."""
    try:
        with filesystem(file.uri) as fs:
            if copy:
                copy.parent.mkdir(parents=True, exist_ok=True)
                fs.get_file(file.uri, str(copy))
            with copy.open("rb") if copy else fs.open(file.uri, "rb") as stream:
                digest = hashlib.sha256()
                while chunk := stream.read(1 << 24):
                    digest.update(chunk)
    except FileNotFoundError:
        raise _changed(file.uri) from None
    return digest.hexdigest()


def _combine(files: Sequence[File], digests: Sequence[str]) -> Fingerprint:
    """Of a file's name only the ending counts, since it says how the bytes are read."""
    parts = sorted((_ending(f.uri), digest) for f, digest in zip(files, digests, strict=True))
    return Fingerprint(content_key(parts), content_key([d for end, d in parts if end != ".json"]))


def _ending(uri: str) -> str:
    endings = PurePosixPath(uri.lower()).suffixes
    return "".join(endings[-2:] if endings[-1:] == [".gz"] else endings[-1:])


def _changed(uri: str) -> StorageError:
    return StorageError(f"{uri} changed while the job was reading it. Run the job again.")
