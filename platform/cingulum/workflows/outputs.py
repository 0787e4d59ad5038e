"""The heads' raw outputs for every visit of the test people, as the evaluation stores them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cingulum.learning.targets import Target
from cingulum.records.errors import TrainingError
from cingulum.store.results import Result

_FILE = "outputs.parquet"
_IDS = ["person", "cohort", "visit"]


def write_outputs(
    result: Result, visits: pd.DataFrame, targets: Sequence[Target], outputs: Sequence[np.ndarray]
) -> None:
    columns: dict[str, np.ndarray] = {}
    for target, output in zip(targets, outputs, strict=True):
        if not np.isfinite(output).all():
            raise TrainingError(f"The model's {target.name} is not finite for some test people.")
        columns |= dict(zip(_names(target), output.T, strict=True))
    result.folder.write_table(_FILE, visits[_IDS].assign(**columns))
    result.finish({"visits": len(visits)})


def read_outputs(
    result: Result, visits: pd.DataFrame, targets: Sequence[Target]
) -> list[np.ndarray]:
    """Return each target's [visits, k], in the order of `visits`."""
    table = result.folder.read_table(_FILE).set_index(_IDS)
    table = table.loc[pd.MultiIndex.from_frame(visits[_IDS])]
    return [table[_names(target)].to_numpy() for target in targets]


def _names(target: Target) -> list[str]:
    return [f"{target.name}/{number}" for number in range(target.outputs)]
