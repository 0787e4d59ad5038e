"""Writes a model folder that stands alone, and its card."""

from dataclasses import replace

import numpy as np

from cingulum.inference.folder import CARD, read_description
from cingulum.inference.model import Model, read_domain
from cingulum.report.contents import RunReport
from cingulum.report.model_card import model_card
from cingulum.store.workspace import Workspace


def save_model(model: Model, folder: Workspace) -> None:
    """Store a model. A user's reference mask goes with it, without its path or its header."""
    settings = model.description.preprocess
    if settings.reference_mask and "pet" in model.description.architecture.modalities:
        from cingulum.imaging.pet import own_reference
        from cingulum.workflows.prepare import nifti_bytes

        mask = own_reference(settings.reference_mask, settings.assume_axes)
        model = replace(
            model, reference_mask=nifti_bytes(mask.data.astype(np.uint8), mask.affine, "mni")
        )
    model.save(folder)
    write_card(folder)


def write_card(folder: Workspace, report: RunReport | None = None) -> None:
    """Write the card of the model in `folder`, with the performance that `report` measured.

    A comparison method's model is never deployed, and has none.
    """
    if (description := read_description(folder)).method.ours:
        folder.write(CARD, model_card(description, read_domain(folder), report).encode())
