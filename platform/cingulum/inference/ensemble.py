"""One model folder, or a folder of them that answer together."""

import os
from dataclasses import dataclass, field
from typing import Any, Literal

from cingulum.imaging.settings import PreprocessSettings
from cingulum.inference.description import Description
from cingulum.inference.folder import DESCRIPTION, REFERENCE_MASK, read_description, read_record
from cingulum.records.errors import InputError
from cingulum.records.keys import content_key
from cingulum.records.settings import Settings
from cingulum.store.sources import absolute
from cingulum.store.workspace import Workspace

MEMBERS = "ensemble.json"


class Members(Settings):
    """`ensemble.json`, by which a copy that lacks a model is noticed."""

    format: Literal[1] = 1
    models: int


@dataclass(frozen=True)
class Ensemble:
    """Models that read scans alike and have the same tasks. It holds no weights, so it travels."""

    folders: tuple[Workspace, ...]
    keys: tuple[str, ...]  # of the descriptions, which hold the other files' checksums
    descriptions: tuple[Description, ...] = field(compare=False)

    @classmethod
    def open(cls, *locations: str | os.PathLike[str]) -> "Ensemble":
        """Take the models at `locations`, each a model folder or a folder of them."""
        folders = tuple(
            f for place in locations for f in _model_folders(Workspace(absolute(place)))
        )
        descriptions = tuple(map(read_description, folders))
        keys = tuple(map(content_key, descriptions))
        for at, (folder, description) in enumerate(zip(folders, descriptions, strict=True)):
            if not description.method.ours:
                raise InputError(
                    f"{folder.uri} is a model of {description.method.title}, which only serves "
                    "for comparison. To score more people with it, give its job an external cohort."
                )
            if keys[at] in keys[:at]:
                raise InputError(f"{folder.uri} repeats another model. Give each one once.")
            first = _shared(descriptions[0])
            if unlike := [name for name, its in _shared(description).items() if its != first[name]]:
                raise InputError(
                    f"{folder.uri} and {folders[0].uri} differ in their {' and '.join(unlike)}, "
                    "so they cannot be an ensemble. Give the folds of one job."
                )
        return cls(folders, keys, descriptions)

    @property
    def synthetic(self) -> bool:
        return any(c.synthetic for d in self.descriptions for c in d.provenance.cohorts)

    @property
    def notes(self) -> list[str]:
        """What whoever reads the answers must know."""
        notes = ["The model was trained on synthetic data."] * self.synthetic
        if len(self.folders) > 1:
            notes.append(f"Each answer is the mean of {len(self.folders)} models.")
        return notes + list(dict.fromkeys(note for d in self.descriptions for note in d.notes))

    def preprocessing(self, assume_axes: str | None) -> PreprocessSettings:
        """Return training's settings. Its `assume_axes` was a fact about its own files alone."""
        description = self.descriptions[0]
        mask = (
            self.folders[0].path(REFERENCE_MASK) if REFERENCE_MASK in description.sha256 else None
        )
        return description.preprocess.model_copy(
            update={"reference_mask": mask, "assume_axes": assume_axes}
        )

    def only_folder(self) -> Workspace:
        if len(self.folders) > 1:
            raise InputError(
                f"The features of {len(self.folders)} models cannot be combined. Name one of them, "
                f"such as {self.folders[0].uri}."
            )
        return self.folders[0]


def _model_folders(folder: Workspace) -> list[Workspace]:
    if folder.exists(DESCRIPTION):
        return [folder]
    found = [folder / name for name in folder.children() if folder.exists(f"{name}/{DESCRIPTION}")]
    if folder.exists(MEMBERS):
        expected = read_record(Members, folder, MEMBERS).models
        if len(found) != expected:
            raise InputError(
                f"{folder.uri} holds {len(found)} models, but its ensemble has {expected}. "
                "Copy or export it again."
            )
    if not found:
        raise InputError(
            f"{folder.uri} is not a model folder: neither it nor a folder in it has a "
            f"{DESCRIPTION}. Give the model that `cingulum run` printed, or an exported one."
        )
    return found


def _shared(description: Description) -> dict[str, Any]:
    targets = [head.target for head in description.heads]
    return {
        "preprocessing": (description.preprocess, description.sha256.get(REFERENCE_MASK)),
        "modalities": (description.architecture.modalities, description.tracer_family),
        "tasks": [(t.name, t.kind, t.columns, t.classes, t.horizons, t.uses_pet) for t in targets],
        "covariates": [(c.column, bool(c.levels)) for c in description.covariates],
    }
