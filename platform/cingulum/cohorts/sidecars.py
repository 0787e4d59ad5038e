"""The JSON files that describe images, with BIDS inheritance."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from cingulum.cohorts.download import Download
from cingulum.cohorts.series import scanner_names
from cingulum.records.errors import InputError

_FIELDS = {
    "Manufacturer": "manufacturer",
    "ManufacturersModelName": "model",
    "MagneticFieldStrength": "tesla",
    "TracerName": "tracer",
}


def inherited(files: Iterable[str], images: pd.Series) -> pd.Series:
    """Return the sidecars of each image, from the most general to its own.

    One applies if it lies in the image's folder or above, and each part of its name, such as
    `trc-PIB` or `pet`, is a part of the image's.
    """
    by_folder = defaultdict(list)
    for file in files:
        if file.endswith(".json"):
            by_folder[file.rpartition("/")[0]].append((_parts(file), file))

    def chain(image: str) -> list[str]:
        folders, parts = image.split("/")[:-1], _parts(image)
        return [
            file
            for depth in range(len(folders) + 1)
            for own, file in sorted(by_folder["/".join(folders[:depth])], key=lambda s: len(s[0]))
            if own <= parts
        ]

    return pd.Series([chain(image) for image in images], index=images.index, dtype=object)


def scanners_of(download: Download, chains: pd.Series) -> pd.DataFrame:
    """Return the `scanner` and `tracer` that each list of sidecars gives; later files overrule."""
    contents = download.contents(sorted({file for chain in chains for file in chain}))
    fields = {file: _fields(download.uri(file), content) for file, content in contents.items()}
    merged = [{k: v for file in chain for k, v in fields[file].items()} for chain in chains]
    table = pd.DataFrame(merged, index=chains.index, columns=list(_FIELDS.values()), dtype="string")
    return table[["tracer"]].assign(scanner=scanner_names(table))


def _parts(file: str) -> frozenset[str]:
    return frozenset(file.rpartition("/")[2].partition(".")[0].split("_"))


def _fields(uri: str, content: bytes) -> dict[str, Any]:
    try:
        sidecar = json.loads(content, strict=False)
    except ValueError as error:
        raise InputError(f"{uri} is not valid JSON: {error}. Correct or remove it.") from None
    if not isinstance(sidecar, dict):
        raise InputError(f"{uri} holds no JSON object. Correct or remove it.")
    stated = {ours: sidecar.get(theirs) for theirs, ours in _FIELDS.items()}
    return {ours: str(value) for ours, value in stated.items() if value not in (None, "", "n/a")}
