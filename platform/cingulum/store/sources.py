"""Files named by a local path or an `s3://` URI."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cingulum.records.errors import InputError, StorageError
from cingulum.store.retries import Unavailable, may_pass, note_answer, patient

Location = str | os.PathLike[str]


def is_remote(uri: str) -> bool:
    return uri.startswith("s3://")


def absolute(location: Location) -> str:
    """Return an absolute path or `s3://` URI without a trailing slash."""
    text = os.fspath(location)
    scheme, separator, rest = text.partition("://")
    if not separator:
        return os.path.abspath(Path(text).expanduser())  # noqa: PTH100 (keeps symbolic links)
    if "@" in rest.split("/")[0] or "?" in rest:
        raise InputError(
            "A storage address must not hold credentials or options. Give s3://BUCKET/PREFIX, "
            "and set the usual AWS variables."
        )
    if scheme.lower() != "s3" or not rest.strip("/"):
        raise InputError(f"Cannot use {text}: give a local path or s3://BUCKET/PREFIX.")
    return f"s3://{rest.rstrip('/')}"


@contextmanager
def filesystem(uri: str) -> Iterator[Any]:
    """Yield the fsspec file system of `uri`, and turn its failures into `StorageError`.

    `FileNotFoundError` passes through. Listings are not cached, since other processes write too.
    """
    import fsspec

    failures: tuple[type[Exception], ...] = (OSError,)
    if is_remote(uri):
        from aiohttp import ClientError
        from botocore.exceptions import BotoCoreError

        failures += (BotoCoreError, ClientError)
        fs = fsspec.filesystem("s3", use_listings_cache=False)
        remedy = "Check the bucket, AWS_ENDPOINT_URL and your AWS credentials."
    else:
        fs = fsspec.filesystem("file")
        remedy = "Check the path, its permissions and the free space."
    try:
        yield fs
    except FileNotFoundError:
        raise
    except failures as error:
        kind = Unavailable if may_pass(error, is_remote(uri)) else StorageError
        raise kind(f"Cannot access {uri}: {error}. {remedy}") from error
    if is_remote(uri):
        note_answer()


@contextmanager
def local_copy(uri: str, companions: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a local path to a file or folder, which is downloaded only if it is remote.

    Those of `companions` that exist, such as a sidecar, are downloaded next to it.
    """
    if not is_remote(uri):
        yield Path(uri)
        return
    with tempfile.TemporaryDirectory(prefix="cingulum-") as folder:
        _download(uri, companions, folder)
        yield Path(folder, uri.rsplit("/", 1)[-1])


@patient
def _download(uri: str, companions: Sequence[str], folder: str) -> None:
    with filesystem(uri) as fs:
        for name in (uri, *filter(fs.exists, companions)):
            target = Path(folder, name.rsplit("/", 1)[-1])
            if fs.isdir(name):
                _download_folder(fs, name, target)
            else:
                fs.get_file(name, str(target))


def _download_folder(fs: Any, uri: str, target: Path) -> None:
    """List the files first: given the folder itself, fsspec reads `[`, `*` and `?` as a pattern."""
    files = [name for name in fs.find(uri) if not name.endswith("/")]
    copies = [target / name[len(fs._strip_protocol(uri)) :].lstrip("/") for name in files]
    if any(".." in copy.relative_to(target).parts for copy in copies):
        raise InputError(f"A file under {uri} has `..` in its path. Rename or remove it.")
    target.mkdir(exist_ok=True)
    fs.get(files, list(map(str, copies)))
