"""The model folder: `model.json`, and safetensors files of the weights and the harmoniser."""

import hashlib
from dataclasses import dataclass

from pydantic import ValidationError
from safetensors.torch import load, save

from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.inference.description import Description
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.state import host_copy
from cingulum.records.errors import InputError, StorageError
from cingulum.store.workspace import Workspace

_DESCRIPTION = "model.json"
_WEIGHTS = "weights.safetensors"
_HARMONISER = "harmoniser.safetensors"


@dataclass(frozen=True)
class Model:
    description: Description
    predictor: Predictor
    harmoniser: Harmoniser

    def save(self, folder: Workspace) -> None:
        files = {
            _WEIGHTS: save(host_copy(self.predictor.state_dict())),
            _HARMONISER: self.harmoniser.to_bytes(),
        }
        for name, data in files.items():
            folder.write(name, data)
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        description = self.description.model_copy(update={"sha256": digests})
        folder.write(_DESCRIPTION, description.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, folder: Workspace) -> "Model":
        """Open a model on the CPU. Nothing in the folder is ever run as code."""
        description = read_description(folder)
        files = {name: _read(folder, name) for name in (_WEIGHTS, _HARMONISER)}
        for name, data in files.items():
            if hashlib.sha256(data).hexdigest() != description.sha256.get(name):
                raise StorageError(f"{folder.path(name)} is damaged. Copy the model again.")
        targets = [head.target for head in description.heads]
        predictor = Predictor(
            description.architecture, targets, description.covariates, description.heads_read
        )
        predictor.load_state_dict(load(files[_WEIGHTS]))
        return cls(description, predictor.eval(), Harmoniser.from_bytes(files[_HARMONISER]))


def read_description(folder: Workspace) -> Description:
    try:
        return Description.model_validate_json(_read(folder, _DESCRIPTION))
    except ValidationError as error:
        raise StorageError(
            f"{folder.path(_DESCRIPTION)} is damaged, or needs a newer Cingulum."
        ) from error


def _read(folder: Workspace, name: str) -> bytes:
    try:
        return folder.read(name)
    except FileNotFoundError:
        raise InputError(f"{folder.uri} is not a model folder: it has no {name}.") from None
