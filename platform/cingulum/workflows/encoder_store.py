"""Pretrained encoders in the workspace, and starting from an earlier run's."""

import hashlib

from safetensors.torch import load, save
from torch import Tensor

from cingulum.inference.model import Model
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.state import host_copy
from cingulum.records.errors import StorageError
from cingulum.store.results import Result

_FILE = "encoders.safetensors"


def save_encoders(result: Result, encoders: Encoders) -> str:
    """Write the weights, and return the SHA-256 for the result's summary."""
    data = save(host_copy(encoders.state_dict()))
    result.folder.write(_FILE, data)
    return hashlib.sha256(data).hexdigest()


def load_encoders(result: Result, encoders: Encoders) -> None:
    """Fill `encoders` from a pretraining or fine-tuning result, which may have more modalities."""
    stored = _weights(result)
    encoders.load_state_dict({name: stored[name] for name in encoders.state_dict()})


def _weights(result: Result) -> dict[str, Tensor]:
    if result.stage == "finetune":
        return Model.load(result.folder / "model").predictor.encoders.state_dict()
    data = result.folder.read(_FILE)
    if hashlib.sha256(data).hexdigest() != result.summary()["sha256"]:
        raise StorageError(f"{result.folder.path(_FILE)} is damaged. Delete its folder, and rerun.")
    return load(data)
