"""Which files make up each of many sources, and how they stand now, without reading any."""

import os
import stat
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from cingulum.records.errors import StorageError
from cingulum.store.retries import patient
from cingulum.store.sources import filesystem, is_remote

MAX_FILES = 50_000  # in one source; a 4D PET in DICOM has some thousands
_THREADS = 16
_PAGE = 1000
_KEYS_PER_SOURCE = 50  # beyond this, a shared listing costs more than a request per source

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


class Source(NamedTuple):
    """A file or folder, and the files next to it that count as part of it if they exist."""

    uri: str
    companions: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (self.uri, *self.companions)


class File(NamedTuple):
    """A file as its storage describes it. Any edit changes `etag` or `changed_ns`."""

    uri: str
    size: int
    etag: str  # on a local disk, the modification time
    changed_ns: int = 0  # the local status-change time, which `cp -p` and `touch` cannot set back


def in_threads(function: Callable[[_Item], _Value], items: Sequence[_Item]) -> list[_Value]:
    """Map a function that mostly waits for storage."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(function, items))


def survey(sources: Iterable[Source]) -> dict[Source, list[File]]:
    """Return the files of each source: none if it is missing, and a folder's at any depth.

    A folder is followed to one file past `MAX_FILES`, without hidden files such as `.DS_Store`.
    A failure to look raises `StorageError`.
    """
    found: dict[Source, list[File]] = {}
    buckets = defaultdict(list)
    for source in dict.fromkeys(sources):
        if is_remote(source.uri):
            buckets[source.uri.split("/")[2]].append(source)
        else:
            with filesystem(source.uri):
                found[source] = _gather(source, _local_files)
    groups = list(buckets.values())
    while groups:
        crowded = []
        for group, listed in zip(groups, in_threads(_list_together, groups), strict=True):
            if listed is None:
                crowded += _split(group)
            else:
                found |= listed
        groups = crowded
    return found


def _gather(source: Source, files_at: Callable[[str], Iterator[File]]) -> list[File]:
    visible = (file for file in files_at(source.uri) if "/." not in file.uri[len(source.uri) :])
    own = sorted(islice(visible, MAX_FILES + 1))
    return own and [*own, *(file for name in source.companions for file in files_at(name))]


def _local_files(path: str) -> Iterator[File]:
    with suppress(FileNotFoundError, NotADirectoryError):
        status = os.stat(path)  # noqa: PTH116 (pathlib would triple the time of a large survey)
        if stat.S_ISDIR(status.st_mode):
            for entry in list(os.scandir(path)):
                yield from _local_files(entry.path)
        elif stat.S_ISREG(status.st_mode):
            yield File(path, status.st_size, str(status.st_mtime_ns), status.st_ctime_ns)


def _shared_prefix(group: Sequence[Source]) -> str:
    return os.path.commonprefix([name for source in group for name in source.names])  # noqa: RUF071


def _split(group: Sequence[Source]) -> list[list[Source]]:
    """Divide sources by the first folder or file in which their names differ."""
    start = len(os.path.commonprefix([source.uri for source in group]))  # noqa: RUF071
    parts = defaultdict(list)
    for source in group:
        parts[source.uri[start:].partition("/")[0]].append(source)
    return list(parts.values()) if len(parts) > 1 else [[source] for source in group]


@patient
def _list_together(group: Sequence[Source]) -> dict[Source, list[File]] | None:
    """List sources of one bucket by their shared prefix, or give None if it holds too much else."""
    bucket, _, prefix = _shared_prefix(group).removeprefix("s3://").partition("/")
    with filesystem(group[0].uri) as fs:
        if len(group) == 1:
            files = list(_objects(fs, bucket, prefix))
        else:
            budget = _PAGE - 1 + _KEYS_PER_SOURCE * len(group)
            try:
                files = list(islice(_objects(fs, bucket, prefix), budget))
            except PermissionError:  # a policy may allow the listing of narrower prefixes only
                return None
            if len(files) == budget:
                return None
    files.sort()
    uris = [file.uri for file in files]

    def files_at(name: str) -> Iterator[File]:
        at = bisect_left(uris, name)
        if uris[at : at + 1] == [name]:
            return iter([files[at]])
        return iter(files[bisect_left(uris, f"{name}/") : bisect_left(uris, f"{name}0")])

    return {source: _gather(source, files_at) for source in group}


def _objects(fs: Any, bucket: str, prefix: str) -> Iterator[File]:
    request = {"Bucket": bucket, "Prefix": prefix, "MaxKeys": _PAGE}
    while True:
        try:
            page = fs.call_s3("list_objects_v2", **request)
        except FileNotFoundError:
            raise StorageError(f"There is no bucket s3://{bucket}. Check its name.") from None
        for item in page.get("Contents", ()):
            if not item["Key"].endswith("/"):
                yield File(f"s3://{bucket}/{item['Key']}", item["Size"], item["ETag"])
        if not page.get("IsTruncated"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]
