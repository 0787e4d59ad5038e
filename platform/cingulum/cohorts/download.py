"""A downloaded folder, local or on S3: listed once, with its tables found by name or header."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import pandas as pd

from cingulum.cohorts.columns import chosen, typed
from cingulum.cohorts.findings import Findings, stacked
from cingulum.cohorts.layout import Layout, Table
from cingulum.records.errors import InputError
from cingulum.records.sheets import find_header, read_sheet
from cingulum.store.sources import filesystem, is_remote

_HEAD_BYTES = 200_000


class Download:
    """`files` are the sorted paths under `root`, relative to it, without hidden ones."""

    def __init__(self, root: str, layout: Layout, found: Findings) -> None:
        self.root, self.layout, self.found = root, layout, found
        self.files = list_files(root)
        if not self.files:
            raise InputError(f"{root} is no folder, or an empty one. Name the download's folder.")

    def uri(self, file: str) -> str:
        return f"{self.root}/{file}"

    def contents(self, files: list[str]) -> dict[str, bytes]:
        """Fetch small files, from S3 many at a time."""
        with filesystem(self.root) as fs:
            contents = fs.cat_ranges(list(map(self.uri, files)), None, None) if files else []
            for file, content in zip(files, contents, strict=True):
                if isinstance(content, FileNotFoundError):
                    raise InputError(f"{self.uri(file)} has no content. Fetch or remove it.")
                if isinstance(content, Exception):
                    raise content
        return dict(zip(files, contents, strict=True))

    def table(self, name: str) -> pd.DataFrame:
        """Return the rows of all files that are the layout's table `name`, under our names.

        Columns that the files lack are empty. `item` names each row's file and line.
        """
        spec = self.layout.tables[name]
        nothing = pd.Series([], dtype="string")
        blank = {ours: typed(ours, nothing, self.layout) for ours in spec.columns}
        parts = [self._read(file, name, spec) for file in self._files_of(spec)]
        return stacked([pd.DataFrame({**blank, "item": nothing}), *parts])

    def lacks(self, *names: str) -> InputError:
        """Return the error for a download that has none of these tables."""
        specs = {name: self.layout.tables[name] for name in names}
        wanted = " or ".join(f"{name} (named like {spec.file})" for name, spec in specs.items())
        return InputError(
            f"{self.root} holds no rows of the table {wanted}. Put that CSV file in the folder, "
            "check --format, or give the file's name in a mapping file."
        )

    def _files_of(self, spec: Table) -> list[str]:
        if spec.file is not None:
            pattern = re.compile(spec.file, re.IGNORECASE)
            return [file for file in self._sheets if pattern.fullmatch(Path(file).stem)]
        spellings = [name for names in spec.columns.values() for name in names]
        headers = {file: find_header(head, spellings).found for file, head in self._heads.items()}
        return [
            file
            for file, names in headers.items()
            if all(names.intersection(spec.columns[ours]) for ours in spec.required)
        ]

    @cached_property
    def _sheets(self) -> list[str]:
        sheets = [file for file in self.files if file.lower().endswith((".csv", ".tsv"))]
        self.found.unread.update(sheets)
        return sheets

    @cached_property
    def _heads(self) -> dict[str, str]:
        with filesystem(self.root) as fs:
            return {
                file: fs.head(self.uri(file), _HEAD_BYTES).decode("utf-8-sig", errors="replace")
                for file in self._sheets
            }

    def _read(self, file: str, name: str, spec: Table) -> pd.DataFrame:
        spellings = [name for names in spec.columns.values() for name in names]
        sheet = read_sheet(self.uri(file), expect=spellings, ragged=spec.ragged, others=False)
        names = chosen(sheet, spec.columns)
        for ours in spec.required:
            if ours not in names:
                raise InputError(
                    f"{self.uri(file)} has no column {' or '.join(spec.columns[ours])}. If it is "
                    f"named otherwise, give `tables: {name}: columns: {ours}:` in a mapping file."
                )
        self.found.unread.discard(file)
        self.found.notes.append(f"Read {len(sheet)} rows of {file}.")
        columns = {ours: typed(ours, sheet[theirs], self.layout) for ours, theirs in names.items()}
        return pd.DataFrame(columns).assign(item=f"{file}, line " + sheet.index.astype("string"))


def list_files(root: str) -> list[str]:
    """Return the files under a folder in one pass, following links to folders once each."""
    with filesystem(root) as fs:
        if is_remote(root):
            start = len(root.removeprefix("s3://")) + 1
            names = [key[start:] for key in fs.find(root)]
            return sorted(n for n in names if n and not n.endswith("/") and "/." not in f"/{n}")
        if not Path(root).is_dir():
            return []
        files, seen = [], set()
        for folder, folders, names in os.walk(root, onerror=_raise, followlinks=True):
            status = Path(folder).stat()
            if (status.st_dev, status.st_ino) in seen:
                folders.clear()
                continue
            seen.add((status.st_dev, status.st_ino))
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            prefix = f"{folder}/"[len(root) + 1 :]
            files += [prefix + name for name in names if not name.startswith(".")]
        return sorted(files)


def absent(uris: Collection[str]) -> set[str]:
    """Return those files or folders that do not exist. Each bucket is listed once."""
    missing, buckets = set(), defaultdict(list)
    for uri in uris:
        if is_remote(uri):
            buckets[uri.split("/")[2]].append(uri.removeprefix("s3://"))
        elif not os.path.exists(uri):  # noqa: PTH110 (a Path for each of 100,000 files is slow)
            missing.add(uri)
    for keys in buckets.values():
        root = "s3://" + os.path.commonpath([key.rpartition("/")[0] or key for key in keys])
        present = {root}
        for file in list_files(root):
            path = f"{root}/{file}"
            while path not in present:  # the file, then the folders above it
                present.add(path)
                path = path.rpartition("/")[0]
        missing.update(uri for key in keys if (uri := f"s3://{key}") not in present)
    return missing


def _raise(error: OSError) -> None:
    raise error
