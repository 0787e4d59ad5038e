"""The code that travels to a cluster: the package, its shipped YAML files, and nothing else."""

import io
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from cingulum.records.shipped import shipped

SHIPPED = "CINGULUM_SHIPPED"  # is set for a driver whose workers already get its code


def parcel() -> bytes:
    """Return a zip archive to put on the Python path. Equal code gives equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(dict(_files()).items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def requirements() -> list[Requirement]:
    """Return what must be installed beside the package."""
    every = map(Requirement, metadata.requires("cingulum") or ())
    return [one for one in every if not one.marker or one.marker.evaluate({"extra": ""})]


def unmet(needed: list[Requirement]) -> list[str]:
    """Describe the requirements that this Python does not meet."""
    problems = []
    for one in needed:
        try:
            version = metadata.version(one.name)
        except metadata.PackageNotFoundError:
            problems.append(f"{one.name} is missing")
        else:
            if not one.specifier.contains(version, prereleases=True):
                problems.append(f"{one.name} is {version}, not {one.specifier}")
    return problems


def _files() -> Iterator[tuple[str, bytes]]:
    package = Path(__file__).resolve().parents[1]
    for path in _visible(package, "*"):
        yield f"cingulum/{path.as_posix()}", (package / path).read_bytes()
    for shelf in ("jobs", "configs"):  # In a checkout, people keep tables and keys there too.
        for path in _visible(shipped(shelf), "*.yaml"):
            data = (shipped(shelf) / path).read_bytes()
            yield f"cingulum/shipped/{shelf}/{path.as_posix()}", data
    own = metadata.distribution("cingulum")
    lines = ["Metadata-Version: 2.1", "Name: cingulum", f"Version: {own.version}"]
    lines += [f"Requires-Dist: {one}" for one in own.requires or ()]
    yield f"cingulum-{own.version}.dist-info/METADATA", "\n".join(lines).encode()


def _visible(folder: Path, pattern: str) -> Iterator[Path]:
    for path in folder.rglob(pattern):
        relative = path.relative_to(folder)
        if path.is_file() and not any(p.startswith((".", "__pycache__")) for p in relative.parts):
            yield relative
