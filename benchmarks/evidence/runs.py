"""Trains one variant of a job through the product's own stages, in this process."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from cingulum.learning.ranks import Ranks
from cingulum.store.cache import VolumeReader
from cingulum.store.workspace import Workspace
from cingulum.workflows.experiment import plan_experiment
from cingulum.workflows.job_file import load_job
from cingulum.workflows.launch import train_here
from cingulum.workflows.run import prepare_job
from cingulum.workflows.stages import Stages

SYNTHETIC = str(Path(__file__).with_name("synthetic.yaml"))
_LABELS = ["diagnosis", "amyloid", "event", "months_to_event"]


def trained(
    workspace: Workspace, job_file: str, overrides: tuple[str, ...], shuffled: bool = False
) -> Stages:
    """Return the job's stages, once pretraining and fine-tuning are complete."""
    job = load_job(job_file, overrides)
    splitting = tuple(override for override in overrides if override.startswith("split."))
    people, prepared, _ = _prepared(workspace, job_file, splitting)
    if shuffled:
        prepared = replace(prepared, visits=_shuffled(prepared.visits, job.seed))
    experiment = plan_experiment(job, people, prepared, None, map)
    training = {stage: r for stage, r in experiment.results.items() if stage != "evaluate"}
    train_here(replace(experiment, results=training), workspace)
    fetch = partial(map, VolumeReader(workspace))
    return Stages(experiment, fetch, Ranks.current(job.resources.gpu))


@cache
def _prepared(workspace: Workspace, job_file: str, splitting: tuple[str, ...]) -> tuple:
    return prepare_job(load_job(job_file, splitting), workspace, map)


def _shuffled(visits: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Give each training and validation person the first-visit labels of another."""
    visits, seen = visits.copy(), visits["split"].isin(("train", "validation"))
    labels = visits[seen].drop_duplicates("person").set_index("person")[_LABELS]
    labels.index = np.random.default_rng(seed).permutation(labels.index)
    visits.loc[seen, _LABELS] = labels.loc[visits["person"][seen]].set_axis(visits.index[seen])
    return visits
