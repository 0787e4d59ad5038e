"""`cingulum export`: a model leaves its workspace, if the licences allow."""

import os
from collections.abc import Sequence
from pathlib import Path

from cingulum.inference.ensemble import MEMBERS, Members
from cingulum.inference.folder import CARD, copy_model
from cingulum.records.errors import InputError
from cingulum.records.visits import Modality
from cingulum.store.sources import Location, absolute, is_remote
from cingulum.store.workspace import Workspace
from cingulum.workflows.model_access import open_models, stated_use


def export_model(
    models: Location | Sequence[Location],
    out: Location,
    *,
    onnx: bool = False,
    project: str | None = None,
    purpose: str = "research",
) -> str:
    """Copy a model, or several as an ensemble, into the new folder `out`, and return its path.

    `onnx` adds each encoder as `mri_encoder.onnx` or `pet_encoder.onnx`.
    """
    folder = empty_folder(out)
    locations = [models] if isinstance(models, str | os.PathLike) else models
    if not locations:
        raise InputError("There is nothing to export. Name a model.")
    ensemble, _ = open_models(locations, stated_use(project, purpose), "export")
    modalities = ensemble.descriptions[0].architecture.modalities
    write_ensemble(ensemble.folders, folder, modalities if onnx else ())
    return folder.uri


def write_ensemble(
    sources: Sequence[Workspace], folder: Workspace, onnx: Sequence[Modality] = ()
) -> None:
    """Copy one model into `folder`, or several into folders of it, with the encoders of `onnx`."""
    names = [f"model-{number}" for number in range(len(sources))]
    targets = [folder / name for name in names] if len(sources) > 1 else [folder]
    for source, target in zip(sources, targets, strict=True):
        graphs = {f"{m}_encoder.onnx": _onnx(source, m) for m in onnx}
        if target is not folder:  # first, so that an interrupted export is no smaller ensemble
            from cingulum.report.model_card import ensemble_card

            folder.write(MEMBERS, Members(models=len(sources)).model_dump_json().encode())
            folder.write(CARD, ensemble_card(names).encode())
        copy_model(source, target)
        for name, data in graphs.items():
            target.write(name, data)


def _onnx(model: Workspace, modality: Modality) -> bytes:
    from cingulum.inference.encoder import Encoder, onnx_bytes  # which takes seconds, for torch

    return onnx_bytes(Encoder(model, modality))


def empty_folder(location: Location) -> Workspace:
    """Name a folder to write into. Nothing in it may be lost, or be mistaken for the new files."""
    folder = Workspace(absolute(location))
    if (not is_remote(folder.uri) and Path(folder.uri).is_file()) or folder.children():
        raise InputError(f"{folder.uri} is in use. Name a new or empty folder.")
    return folder
