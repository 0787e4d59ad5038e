"""The model folder: `model.json`, and the files whose checksums it holds."""

import hashlib
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from safetensors.torch import load, save

from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.inference.description import Description
from cingulum.inference.domain import Domain
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.state import host_copy
from cingulum.records.errors import InputError, StorageError
from cingulum.store.workspace import Workspace

DESCRIPTION = "model.json"
CARD = "MODEL_CARD.md"  # has no checksum: testing adds to it
REFERENCE_MASK = "reference_mask.nii.gz"  # stands for `preprocess.reference_mask`
_WEIGHTS = "weights.safetensors"
_HARMONISER = "harmoniser.safetensors"
_DOMAIN = "domain.json"

Record = TypeVar("Record", bound=BaseModel)


@dataclass(frozen=True)
class Model:
    description: Description
    predictor: Predictor
    harmoniser: Harmoniser
    domain: Domain = field(default_factory=Domain)
    reference_mask: bytes | None = None  # a NIfTI file

    def save(self, folder: Workspace) -> None:
        files = {
            _WEIGHTS: save(host_copy(self.predictor.state_dict())),
            _HARMONISER: self.harmoniser.to_bytes(),
            _DOMAIN: self.domain.model_dump_json().encode(),
            **({REFERENCE_MASK: self.reference_mask} if self.reference_mask else {}),
        }
        for name, data in files.items():
            folder.write(name, data)
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        preprocess = self.description.preprocess.model_copy(update={"reference_mask": None})
        description = self.description.model_copy(
            update={"sha256": digests, "preprocess": preprocess}
        )
        folder.write(DESCRIPTION, description.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, folder: Workspace) -> "Model":
        """Open a model on the CPU. Nothing in the folder is ever run as code."""
        description = read_description(folder)
        files = _checked_files(folder, description)
        predictor = _untrained(description)
        try:
            predictor.load_state_dict(load(files[_WEIGHTS]))
        except RuntimeError as error:
            raise StorageError(
                f"The weights in {folder.uri} do not fit its {DESCRIPTION}. Copy the model again, "
                "or use the version of Cingulum that trained it."
            ) from error
        return cls(
            description,
            predictor.eval(),
            Harmoniser.from_bytes(files[_HARMONISER]),
            read_domain(folder),
            files.get(REFERENCE_MASK),
        )


def read_description(folder: Workspace) -> Description:
    return read_record(Description, folder, DESCRIPTION)


def read_domain(folder: Workspace) -> Domain:
    listed = _DOMAIN in read_description(folder).sha256
    return read_record(Domain, folder, _DOMAIN) if listed else Domain()


def read_record(kind: type[Record], folder: Workspace, name: str) -> Record:
    try:
        return kind.model_validate_json(_read(folder, name))
    except ValidationError as error:
        raise StorageError(f"{folder.path(name)} is damaged, or needs a newer Cingulum.") from error


def copy_model(source: Workspace, target: Workspace) -> None:
    """Copy a model's own files and no other. Until the last write, the copy is no model."""
    files = _checked_files(source, read_description(source))
    files |= {name: source.read(name) for name in (CARD, DESCRIPTION) if source.exists(name)}
    for name, data in files.items():
        target.write(name, data)


def _untrained(description: Description) -> Predictor:
    method, architecture = description.method, description.architecture
    tasks = [head.target for head in description.heads], description.covariates
    if method.ours:
        return Predictor(architecture, *tasks, description.heads_read)
    from cingulum.learning.baselines.network import Comparator  # which prediction never needs

    return Comparator(method, architecture, description.preprocess.voxel_mm, *tasks)


def _checked_files(folder: Workspace, description: Description) -> dict[str, bytes]:
    listed = [name for name in (_DOMAIN, REFERENCE_MASK) if name in description.sha256]
    files = {name: _read(folder, name) for name in (_WEIGHTS, _HARMONISER, *listed)}
    for name, data in files.items():
        if hashlib.sha256(data).hexdigest() != description.sha256.get(name):
            raise StorageError(f"{folder.path(name)} is damaged. Copy the model again.")
    return files


def _read(folder: Workspace, name: str) -> bytes:
    try:
        return folder.read(name)
    except FileNotFoundError:
        raise InputError(f"{folder.uri} is not a model folder: it has no {name}.") from None
