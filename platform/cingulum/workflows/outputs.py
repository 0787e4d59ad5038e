"""The heads' raw outputs for every visit of the test and validation people."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cingulum.inference.fitting import head_outputs
from cingulum.inference.model import Model
from cingulum.learning.features import VisitFeatures
from cingulum.learning.targets import Target
from cingulum.records.errors import TrainingError
from cingulum.store.results import Result

_FILE = "outputs.parquet"
_IDS = ["person", "cohort", "visit"]


def outputs_table(
    model: Model, visits: pd.DataFrame, as_scanned: VisitFeatures, alone: VisitFeatures
) -> pd.DataFrame:
    """Run the heads on all scans, and on the MRI `alone`. A visit without features is NaN."""
    table, predictor = visits[_IDS].reset_index(drop=True), model.predictor
    for mri_alone, features in ((False, as_scanned), (True, alone)):
        outputs = head_outputs(predictor, model.description.covariates, features, visits)
        for target, output in zip(predictor.targets, outputs, strict=True):
            if not np.isfinite(output).all():
                raise TrainingError(f"The model's {target.name} is not finite for some people.")
            table = table.join(pd.DataFrame(output, features.rows, _names(target, mri_alone)))
    return table


def write_outputs(result: Result, tables: Sequence[pd.DataFrame]) -> None:
    table = pd.concat(tables, ignore_index=True)
    with result.publishing({"visits": len(table)}) as folder:
        folder.write_table(_FILE, table)


def read_outputs(
    result: Result, visits: pd.DataFrame, targets: Sequence[Target], mri_alone: bool = False
) -> list[np.ndarray]:
    """Return each target's [visits, k], in the order of `visits`.

    A row is NaN where the visit lacks a scan that the method needs. With `mri_alone`, the heads
    are not given the PET; a method that needs it, or that reads no scan, is then NaN throughout.
    """
    table = result.folder.read_table(_FILE)
    place = {ids: row for row, ids in enumerate(_ids(table))}
    rows = [place[ids] for ids in _ids(visits)]
    return [table[_names(target, mri_alone)].to_numpy(dtype=float)[rows] for target in targets]


def _ids(visits: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    return zip(*(visits[column].tolist() for column in _IDS), strict=True)


def _names(target: Target, mri_alone: bool) -> list[str]:
    return [f"{target.name}/{number}{'/mri' * mri_alone}" for number in range(target.outputs)]
