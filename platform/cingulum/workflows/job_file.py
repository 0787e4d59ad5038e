"""Reads a job file with the pieces that it includes, and applies `KEY=VALUE` overrides."""

import os
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cingulum.records.documents import did_you_mean, parse, read_document, read_value, respell
from cingulum.records.errors import InputError
from cingulum.records.shipped import shipped
from cingulum.store.sources import absolute, is_remote
from cingulum.workflows.job import Job, turned_off
from cingulum.workflows.placement import placed
from cingulum.workflows.study.settings import GROUPS

_DEEPEST = 10


def load_job(job: str | os.PathLike[str] | Job, overrides: Iterable[str] = ()) -> Job:
    """Return the settings of a job file, or of a shipped job such as `demo`."""
    if isinstance(job, Job):
        source, document = job.name, _document(job)
    else:
        source = _locate(os.fspath(job), os.getcwd(), "jobs")  # noqa: PTH109
        document = {"name": Path(source).stem} | _read(source, _DEEPEST)
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"Write {override!r} as KEY=VALUE, as in pretrain.steps=100.")
        change = read_value(value, override)
        for name in reversed(key.split(".")):
            change = {name: change}
        change = _spelled(change, override, os.getcwd(), _DEEPEST)  # noqa: PTH109
        document = _changed(document, change, override)
    return placed(parse(Job, document, source))


def overridden(job: Job, change: dict[str, Any], source: str) -> Job:
    """Return `job` with the nested settings of `change`. Errors name `source`."""
    return parse(Job, _changed(_document(job), respell(Job, change, source), source), source)


def _changed(base: dict[str, Any], change: dict[str, Any], source: str) -> dict[str, Any]:
    """Merge, and refuse to drop a task that is not there: a misspelt one would stay in."""
    tasks = base.get("tasks")
    known = [name.casefold() for name in tasks] if isinstance(tasks, dict) else []
    if name := min(turned_off(change.get("tasks")).difference(known), default=""):
        raise InputError(f"{source} drops {name}, which is no task. {did_you_mean(name, known)}")
    return merge(base, change)


def merge(base: Mapping[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    """Merge groups of settings key by key. A list, a value or an empty group replaces the old."""
    merged = dict(base)
    for key, value in change.items():
        old = merged.get(key)
        nested = value and isinstance(value, dict) and isinstance(old, dict)
        merged[key] = merge(old, value) if nested else value  # type: ignore[arg-type]
    return merged


def _document(job: Job) -> dict[str, Any]:
    return job.model_dump(mode="json", exclude_unset=True)


def _read(uri: str, depth: int) -> dict[str, Any]:
    if not depth:
        raise InputError(f"{uri} includes itself. Remove it from `include`.")
    return _with_includes(read_document(uri), uri, posixpath.dirname(uri), depth)


def _with_includes(
    document: dict[str, Any], source: str, folder: str, depth: int, *, row: bool = False
) -> dict[str, Any]:
    document = dict(document)
    merged: dict[str, Any] = {}

    def add(change: dict[str, Any], origin: str) -> dict[str, Any]:
        """A study's row, and a piece that has no tasks yet, drop those of the job around them."""
        alone = "tasks" in merged and not row
        return _changed(merged, change, origin) if alone else merge(merged, change)

    for key in [key for key in document if key.strip().lower() == "include"]:
        names = document.pop(key) or []
        for name in names if isinstance(names, list) else [names]:
            piece = _locate(str(name), folder, "configs", "jobs")
            merged = add(_read(piece, depth - 1), piece)
    merged.pop("name", None)
    document = _spelled(document, source, folder, depth)
    preprocess = document.get("preprocess")
    if isinstance(preprocess, dict) and isinstance(mask := preprocess.get("reference_mask"), str):
        preprocess["reference_mask"] = _beside(folder, mask)
    return add(document, source)


def _spelled(document: dict[str, Any], source: str, folder: str, depth: int) -> dict[str, Any]:
    """Respell settings. A study's variants are settings too, and may include pieces."""
    document = respell(Job, document, source)
    study = document.get("study")
    for rows in map(study.get, GROUPS) if isinstance(study, dict) else ():
        if not isinstance(rows, dict):
            continue
        for label, change in rows.items():
            if isinstance(change, dict):
                where = f"{source}, row {label!r}"
                rows[label] = _with_includes(change, where, folder, depth, row=True)
    return document


def _locate(name: str, folder: str, *shelves: str) -> str:
    """Find a file beside `folder`, or else one that ships with Cingulum, named without `.yaml`."""
    uri = _beside(folder, name)
    if is_remote(name) or Path(uri).is_file():
        return uri
    known = {
        path.relative_to(shipped(shelf)).with_suffix("").as_posix(): str(path)
        for shelf in shelves
        for path in sorted(shipped(shelf).rglob("*.yaml"))
        if path.parent.name not in ("licences", "cohorts")
    }
    if found := known.get(name.removeprefix(f"{shelves[0]}/").removesuffix(".yaml")):
        return found
    if is_remote(uri):
        return uri
    raise InputError(
        f"There is no file {uri}, and none ships as {name}. {did_you_mean(name, known)}"
    )


def _beside(folder: str, name: str) -> str:
    return absolute(name if "://" in name or name.startswith("~") else posixpath.join(folder, name))
