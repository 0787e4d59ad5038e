"""A model folder with random weights, for what does not depend on training."""

import torch

from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.imaging.settings import PreprocessSettings
from cingulum.imaging.template import grid
from cingulum.inference.description import Description, Provenance
from cingulum.inference.heads import Head
from cingulum.inference.model import Model
from cingulum.learning.covariates import Covariate
from cingulum.learning.networks.fusion import Predictor
from cingulum.learning.settings import Architecture, NetworkSettings
from cingulum.learning.targets import Target
from cingulum.store.workspace import Workspace
from cingulum.workflows.model_writing import save_model

SMALL = {"backbone": "resnet10", "width": 8, "stages": 2, "stem": 3, "pool": 2}
DIAGNOSIS = Head(
    target=Target(name="dx", kind="classification", columns=("diagnosis",), classes=("CN", "AD")),
    log_prior=(0, 0),
    thresholds=(0.5, 0.5),
)
AGE_AND_SEX = Covariate(column="age", mean=70, scale=8), Covariate(column="sex", levels=("f", "m"))


def untrained_model(
    folder,
    voxel_mm=1,
    *,
    heads=(DIAGNOSIS,),
    covariates=AGE_AND_SEX,
    modalities=("mri", "pet"),
    terms=(),
    scanners=(),
    seed=0,
    **network,
):
    """By default it has the default network, at the default voxel size."""
    architecture = Architecture(
        network=NetworkSettings(**network),
        shape=grid(voxel_mm)[0],
        modalities=modalities,
        scanners=dict(scanners),
    )
    description = Description(
        architecture=architecture,
        heads_read="features",
        heads=heads,
        covariates=covariates,
        preprocess=PreprocessSettings(voxel_mm=voxel_mm),
        tracer_family="amyloid",
        provenance=Provenance(lineage="", cohorts=(), people={}, terms=dict(terms)),
    )
    torch.manual_seed(seed)
    predictor = Predictor(architecture, [head.target for head in heads], covariates, "features")
    save_model(Model(description, predictor, Harmoniser()), Workspace(str(folder)))
    return folder
