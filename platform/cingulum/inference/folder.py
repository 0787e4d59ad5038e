"""The model folder: `model.json`, and the files whose checksums it holds. It needs no torch."""

import hashlib
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cingulum.inference.description import Description
from cingulum.records.errors import InputError, StorageError
from cingulum.store.workspace import Workspace

DESCRIPTION = "model.json"
CARD = "MODEL_CARD.md"  # has no checksum: testing adds to it
REFERENCE_MASK = "reference_mask.nii.gz"  # stands for `preprocess.reference_mask`
WEIGHTS = "weights.safetensors"
HARMONISER = "harmoniser.safetensors"
DOMAIN = "domain.json"

Record = TypeVar("Record", bound=BaseModel)


def read_description(folder: Workspace) -> Description:
    return read_record(Description, folder, DESCRIPTION)


def read_record(kind: type[Record], folder: Workspace, name: str) -> Record:
    try:
        return kind.model_validate_json(_read(folder, name))
    except ValidationError as error:
        raise StorageError(f"{folder.path(name)} is damaged, or needs a newer Cingulum.") from error


def copy_model(source: Workspace, target: Workspace) -> None:
    """Copy a model's own files and no other. Until the last write, the copy is no model."""
    files = checked_files(source, read_description(source))
    files |= {name: source.read(name) for name in (CARD, DESCRIPTION) if source.exists(name)}
    for name, data in files.items():
        target.write(name, data)


def checked_files(folder: Workspace, description: Description) -> dict[str, bytes]:
    listed = [name for name in (DOMAIN, REFERENCE_MASK) if name in description.sha256]
    files = {name: _read(folder, name) for name in (WEIGHTS, HARMONISER, *listed)}
    for name, data in files.items():
        if hashlib.sha256(data).hexdigest() != description.sha256.get(name):
            raise StorageError(f"{folder.path(name)} is damaged. Copy the model again.")
    return files


def _read(folder: Workspace, name: str) -> bytes:
    try:
        return folder.read(name)
    except FileNotFoundError:
        raise InputError(f"{folder.uri} is not a model folder: it has no {name}.") from None
