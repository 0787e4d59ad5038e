"""One variant's figures for one seed, kept in the workspace under its model's key."""

import io

import numpy as np

from benchmarks.evidence.age import age_errors
from benchmarks.evidence.measures import Figures, of_model, of_pretraining
from benchmarks.evidence.runs import SYNTHETIC, trained
from benchmarks.evidence.table import AGE_VARIANTS, SHUFFLED, SYNTHETIC_VARIANTS
from cingulum.store.workspace import Workspace


def figures_of(workspace: Workspace, variant: str, seed: int) -> Figures:
    """The seed sets the split as well as the training."""
    seeds = (f"seed={seed}", f"split.seed={seed}")
    if variant in AGE_VARIANTS:
        return age_errors(workspace, (*AGE_VARIANTS[variant], *seeds))
    overrides = (*SYNTHETIC_VARIANTS[variant], *seeds)
    stages = trained(workspace, SYNTHETIC, overrides, shuffled=variant == SHUFFLED)
    results = stages.experiment.results
    name = f"evidence/{results['finetune'].key}.npz"
    if not workspace.exists(name):
        figures = of_model(stages) | (of_pretraining(stages) if "pretrain" in results else {})
        np.savez(buffer := io.BytesIO(), **figures)
        workspace.write(name, buffer.getvalue())
    return dict(np.load(io.BytesIO(workspace.read(name))))
