"""The challenge's forecast file, and its scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cingulum.metrics import tadpole
from cingulum.metrics.bootstrap import Bootstrap, Estimate
from cingulum.metrics.weights import Measure
from cingulum.records.visits import CHALLENGE_DATE, DIAGNOSES

_DATES = pd.date_range(CHALLENGE_DATE, periods=61, freq="MS")
*_FIRSTS, _END = (_DATES - _DATES[0]).days
DAYS = np.array(_FIRSTS, dtype=float)  # from the forecast date to the first of each month
COLUMNS = {
    "diagnosis": [f"{name} relative probability" for name in DIAGNOSES],
    **{
        name.lower(): [name, f"{name} 50% CI lower", f"{name} 50% CI upper"]
        for name in ("ADAS13", "Ventricles_ICV")
    },
}
_UNITS = {"ventricles_icv": 100}  # The challenge reports its errors in % of the ICV.


def submission(rids: pd.Series, forecasts: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return `person` and the file's columns, from [people × months, 3] for each target."""
    table = pd.DataFrame(
        {
            "person": rids.index.repeat(len(DAYS)),
            "RID": rids.to_numpy().repeat(len(DAYS)),
            "Forecast Month": np.tile(np.arange(len(DAYS)) + 1, len(rids)),
            "Forecast Date": np.tile(_DATES[:-1].strftime("%Y-%m"), len(rids)),
        }
    )
    for target, names in COLUMNS.items():
        table[names] = forecasts[target].round(9)
    return table


def later_visits(observed: pd.DataFrame, people: pd.Index) -> pd.DataFrame:
    """Return the visits of `people` in the five years that are forecast."""
    return observed[observed["person"].isin(people) & observed["day"].between(0, _END, "left")]


def score(table: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Estimate]:
    """Score each value in `truth` by the forecast for the nearest first of a month."""
    owner, people = pd.factorize(truth["person"], sort=True)
    month = np.abs(truth[["day"]].to_numpy() - DAYS).argmin(axis=1) + 1
    nearest = table.set_index(["person", "Forecast Month"]).reindex(
        pd.MultiIndex.from_arrays([truth["person"], month])
    )
    measures: dict[str, Measure] = {}
    for target, names in COLUMNS.items():
        has, unit = truth[target].notna().to_numpy(), _UNITS.get(target, 1)
        values, forecast = truth[target].to_numpy()[has], nearest[names].to_numpy()[has]
        measures |= tadpole.measures(
            target, len(people), owner[has], unit * values, unit * forecast
        )
    return Bootstrap(np.zeros(len(people))).estimates(measures)
