"""What the stages do otherwise for a comparison method: its network, objectives and outputs."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from cingulum.imaging.template import grid, template_map
from cingulum.inference.fitting import fit_heads, rows_to_fit
from cingulum.inference.heads import Head
from cingulum.inference.model import Model
from cingulum.learning.baselines.anatcl import AnatCL, measure_scans
from cingulum.learning.baselines.inputs import as_read_by, can_score, measure_columns
from cingulum.learning.baselines.network import Comparator
from cingulum.learning.baselines.smoco import SMoCo
from cingulum.learning.feed import Feed
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.objective import Objective
from cingulum.learning.targets import Target
from cingulum.learning.views import MRI, PET, scans_present
from cingulum.workflows.experiment import Experiment
from cingulum.workflows.outputs import outputs_table


def comparator(experiment: Experiment, with_heads: bool) -> Comparator:
    job, supervision = experiment.job, experiment.supervision
    return Comparator(
        job.method,
        experiment.architecture,
        job.preprocess.voxel_mm,
        supervision.targets if with_heads else (),
        supervision.covariates if with_heads else (),
        supervision.withheld,
    )


def pretraining(
    experiment: Experiment,
    encoders: Encoders,
    feed: Feed,
    visits: pd.DataFrame,
    targets: Sequence[Target],
) -> Objective:
    job, method = experiment.job, experiment.job.method
    shared = encoders, visits, targets, method.schedule(job.pretrain), job.seed
    if method.name == "smoco":
        return SMoCo(*shared, method.narrow)
    if columns := measure_columns(method.measures, visits[visits["split"] == "train"], ()):
        measures = np.stack([visits[its].to_numpy(dtype=float) for its in columns], axis=1)
    else:
        voxel_mm = job.preprocess.voxel_mm
        grey = template_map("gm").at_resolution(voxel_mm).on_grid(*grid(voxel_mm))
        measures = measure_scans(feed, visits, grey)
    return AnatCL(*shared, measures, method.anatomy == "local")


def calibrated_heads(
    experiment: Experiment, network: Comparator, feed: Feed, visits: pd.DataFrame
) -> tuple[list[Head], list[str]]:
    """Fit the heads as ours are. A method that reads no PET has one temperature for everyone."""
    rows = np.unique(np.concatenate([rows_to_fit(target, visits) for target in network.targets]))
    heads, notes = fit_heads(
        network,
        experiment.supervision.covariates,
        network.features_at(feed, visits, rows),
        visits,
        experiment.job.finetune.calibrate,
    )
    if "pet" not in network.method.original.reads:
        heads = [h.model_copy(update={"temperature_pet": h.temperature_mri}) for h in heads]
    return heads, notes


def comparison_outputs(model: Model, feed: Feed, visits: pd.DataFrame) -> pd.DataFrame:
    """Predict the visits that the method can score, which leaves the others NaN."""
    network, method = cast(Comparator, model.predictor), model.description.method
    rows = np.flatnonzero(can_score(method, visits))
    features = network.features_at(feed, as_read_by(method, visits), rows)
    from_mri = "mri" in method.original.reads and "pet" not in method.needs
    alone = features.at(rows[scans_present(visits)[rows, MRI] & from_mri]).without(PET)
    return outputs_table(model, visits, features, alone)
