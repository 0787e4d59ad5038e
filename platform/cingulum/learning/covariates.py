"""The clinical covariates `c` of Eq. 8, scaled by the training people's values."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from cingulum.records.errors import InputError
from cingulum.records.settings import Settings

_DEFAULTS = ("age", "sex")
_OUTCOMES = ("event", "months_to_event", "months_to_last_mci", "censored_by")
_MOST_LEVELS = 50


class Covariate(Settings):
    """A number, given as (value - mean) / scale, or a category, given as one column per level."""

    column: str
    mean: float = 0.0
    scale: float = 1.0
    levels: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.levels) or 1

    def encode(self, values: pd.Series) -> np.ndarray:
        """Return [visits, width]. A missing number counts as the mean; a missing level as none."""
        if self.levels:
            text = values.astype("string").str.casefold().fillna("").to_numpy(dtype=object)
            return text[:, None] == np.array(self.levels, dtype=object)
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        return np.nan_to_num((numbers - self.mean) / self.scale)[:, None]


def choose_covariates(
    named: Sequence[str] | None, targets: Collection[str], training: pd.DataFrame
) -> tuple[Covariate, ...]:
    """Fit the named covariates, or by default age and sex where known and not to be predicted."""
    if named is None:
        named = [c for c in _DEFAULTS if c not in targets and training[c].notna().any()]
    for column in named:
        if column in targets or column in _OUTCOMES:
            raise InputError(
                f"{column!r} is a task's target or an outcome, so it cannot be an input as well. "
                "Remove it from `covariates`."
            )
        if column not in training or training[column].isna().all():
            raise InputError(f"No training visit has a value for the covariate {column!r}.")
    return tuple(_fit(column, training[column].dropna()) for column in named)


def encode_covariates(covariates: Sequence[Covariate], visits: pd.DataFrame) -> np.ndarray:
    """Return float32 [visits, total width]."""
    parts = [covariate.encode(visits[covariate.column]) for covariate in covariates]
    return np.hstack([np.empty((len(visits), 0)), *parts]).astype(np.float32)


def _fit(column: str, values: pd.Series) -> Covariate:
    if pd.api.types.is_numeric_dtype(values):
        scale = values.std(ddof=0) if values.nunique() > 1 else 1.0  # A constant's SD can be 1e-16.
        return Covariate(column=column, mean=values.mean(), scale=scale)
    levels = sorted(values.str.casefold().unique())
    if len(levels) > _MOST_LEVELS:
        text = values[pd.to_numeric(values, errors="coerce").isna()]
        raise InputError(
            f"The covariate {column!r} holds text, such as {[*text, levels[0]][0]!r}, with more "
            f"than {_MOST_LEVELS} different values. Make it numbers, or fewer categories."
        )
    return Covariate(column=column, levels=tuple(levels))
