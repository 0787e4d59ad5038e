"""`cingulum embed`, and the encoders for use in one's own code."""

import pandas as pd
from torch import Tensor

from cingulum.inference.answers import Features, features_of
from cingulum.inference.encoder import Encoder
from cingulum.records.errors import InputError
from cingulum.records.progress import say
from cingulum.records.visits import Modality
from cingulum.store.sources import Location, absolute
from cingulum.store.workspace import Workspace
from cingulum.workflows.application import Application, Options
from cingulum.workflows.model_access import open_models, stated_use
from cingulum.workflows.prediction_input import Visit

_FORMAT = 1


def embed(
    model: Location,
    visit: Visit | None = None,
    *,
    table: Location | None = None,
    out: Location | None = None,
    options: Options | None = None,
) -> pd.DataFrame:
    """Return each visit's `mri_features` and `pet_features`, and write them to a new Parquet file.

    No covariate is needed, but ComBat reads age and sex where they are given.
    """
    if out:
        place, _, name = absolute(out).rpartition("/")
        if Workspace(place).exists(name):
            raise InputError(f"{out} exists. Remove it, or give --out another name.")
    application = Application.of(model, visit, table, options, "embed")
    ensemble = application.request.ensemble
    ensemble.only_folder()
    outcomes, description = application.run(features_of), ensemble.descriptions[0]
    values = {
        f"{m}_features": [o.features.get(m) if isinstance(o, Features) else None for o in outcomes]
        for m in description.architecture.modalities
    }
    features = application.table(outcomes, pd.DataFrame(values))
    features.attrs = {"format": _FORMAT, "model": ensemble.keys[0], "synthetic": ensemble.synthetic}
    if ensemble.synthetic:
        say(ensemble.notes[0])
    if out:
        Workspace(place).write_table(name, features)
    return features


def load_encoder(
    model: Location,
    modality: Modality = "mri",
    *,
    scanner: str | None = None,
    project: str | None = None,
    purpose: str = "research",
) -> Encoder:
    """Return an encoder as a `torch.nn.Module` on the CPU. `encoder_input` gives what it reads."""
    ensemble, _ = open_models([model], stated_use(project, purpose), "load encoder")
    return Encoder(ensemble.only_folder(), modality, scanner)


def encoder_input(
    model: Location, visit: Visit, *, options: Options | None = None
) -> dict[Modality, Tensor]:
    """Return a visit's scans as the encoders read them: prepared and harmonised, [1, X, Y, Z]."""
    application = Application.of(model, visit, None, options, "embed")
    application.request.ensemble.only_folder()
    ((its,),) = application.run(list)
    for flag in its.flags:
        say(flag)
    return its.volumes
