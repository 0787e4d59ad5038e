"""A trained model in memory, to and from its folder."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache

from safetensors.torch import load, save

from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.inference.description import Description
from cingulum.inference.domain import Domain
from cingulum.inference.ensemble import Ensemble
from cingulum.inference.folder import (
    DESCRIPTION,
    DOMAIN,
    HARMONISER,
    REFERENCE_MASK,
    WEIGHTS,
    checked_files,
    read_description,
    read_record,
)
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.state import host_copy
from cingulum.records.errors import StorageError
from cingulum.store.workspace import Workspace


@dataclass(frozen=True)
class Model:
    description: Description
    predictor: Predictor
    harmoniser: Harmoniser
    domain: Domain = field(default_factory=Domain)
    reference_mask: bytes | None = None  # a NIfTI file

    def save(self, folder: Workspace) -> None:
        files = {
            WEIGHTS: save(host_copy(self.predictor.state_dict())),
            HARMONISER: self.harmoniser.to_bytes(),
            DOMAIN: self.domain.model_dump_json().encode(),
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
        files = checked_files(folder, description)
        predictor = _untrained(description)
        try:
            predictor.load_state_dict(load(files[WEIGHTS]))
        except RuntimeError as error:
            raise StorageError(
                f"The weights in {folder.uri} do not fit its {DESCRIPTION}. Copy the model again, "
                "or use the version of Cingulum that trained it."
            ) from error
        return cls(
            description,
            predictor.eval(),
            Harmoniser.from_bytes(files[HARMONISER]),
            read_domain(folder),
            files.get(REFERENCE_MASK),
        )


@lru_cache(maxsize=1)
def loaded(ensemble: Ensemble) -> tuple[Model, ...]:
    """Return the models, which a process reads only once. Do not change them."""
    models = tuple(map(Model.load, ensemble.folders))
    for model in models:
        model.predictor.requires_grad_(False)
    return models


def read_domain(folder: Workspace) -> Domain:
    listed = DOMAIN in read_description(folder).sha256
    return read_record(Domain, folder, DOMAIN) if listed else Domain()


def _untrained(description: Description) -> Predictor:
    method, architecture = description.method, description.architecture
    tasks = [head.target for head in description.heads], description.covariates
    if method.ours:
        return Predictor(architecture, *tasks, description.heads_read)
    from cingulum.learning.baselines.network import Comparator  # which prediction never needs

    return Comparator(method, architecture, description.preprocess.voxel_mm, *tasks)
