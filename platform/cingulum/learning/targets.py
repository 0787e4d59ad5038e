"""Tasks bound to the training people's labels, and the visit at which each person is scored."""

from typing import Literal

import numpy as np
import pandas as pd

from cingulum.learning.tasks import PET_DERIVED, Task, class_name
from cingulum.records.errors import InputError
from cingulum.records.settings import Settings

_MOST_CLASSES = 50
_MOST_MONTHS = 1200
_HAZARD_INTERVALS = 10


class Target(Settings):
    """A task with every default filled in. It holds nothing about any one person."""

    name: str
    kind: Literal["classification", "regression", "cox", "discrete"]
    columns: tuple[str, ...]
    weight: float = 1.0
    uses_pet: bool = True
    classes: tuple[str, ...] = ()
    mean: float = 0.0  # regression heads predict (value - mean) / scale
    scale: float = 1.0
    landmarks: bool = False
    horizons: tuple[int, ...] = ()
    cuts: tuple[int, ...] = ()  # months at which the discrete head's intervals end

    @property
    def survival(self) -> bool:
        return self.kind in ("cox", "discrete")

    @property
    def outputs(self) -> int:
        return len(self.classes) or len(self.cuts) or 1

    def values(self, visits: pd.DataFrame) -> np.ndarray:
        """Return [visits, columns]: a class index, a value, or months and event. NaN if unknown."""
        if self.kind != "classification":
            return visits[list(self.columns)].to_numpy(dtype=float, na_value=np.nan)
        codes = {name.casefold(): code for code, name in enumerate(self.classes)}
        rows, names = _class_names(visits[self.columns[0]])
        return np.array([*(codes.get(name.casefold(), np.nan) for name in names), np.nan])[
            rows, None
        ]

    def recorded(self, visits: pd.DataFrame) -> np.ndarray:
        """Mark the visits with a record in the task's columns, and a scan that its head can see."""
        mri, pet, *own = (
            pd.notna(visits[column].array) for column in ("mri_volume", "pet_volume", *self.columns)
        )
        return (mri | (pet & self.uses_pet)) & np.all(own, axis=0)

    def labelled(self, visits: pd.DataFrame) -> np.ndarray:
        return self.recorded(visits) & np.isfinite(self.values(visits)).all(axis=1)

    def index_rows(self, visits: pd.DataFrame) -> np.ndarray:
        """Return the position of each person's first imaged visit with a record.

        Where that record is none of the classes, the person is left out. Taking a later visit
        would choose people by their outcome, such as those with MCI who go on to AD.
        """
        rows = np.flatnonzero(self.recorded(visits))
        rows = rows[np.argsort(visits["days"].to_numpy(dtype=float)[rows], kind="stable")]
        first = np.sort(rows[~visits["person"].iloc[rows].duplicated().to_numpy()])
        return first[self.labelled(visits)[first]]


def bind(name: str, task: Task, training: pd.DataFrame) -> Target:
    """Fill in a task from the training visits, or say why they cannot support it."""
    columns = task.columns(name)
    for column in columns:
        if column not in training or training[column].isna().all():
            raise InputError(
                f"Task {name!r} needs the column {column!r}, which no training visit has a value "
                "for. Add it to the cohort's table, or name another column."
            )
        if task.kind != "classification":
            _require_numbers(name, training, column)
    from_pet = columns[0].casefold() in PET_DERIVED
    if from_pet and task.uses_pet:
        raise InputError(f"Task {name!r} cannot use PET, which defines {columns[0]!r}.")
    target = Target(
        name=name,
        kind=task.head if task.kind == "survival" else task.kind,
        columns=columns,
        weight=task.weight,
        uses_pet=not from_pet if task.uses_pet is None else task.uses_pet,
        classes=_classes(name, task, training) if task.kind == "classification" else (),
    )
    values = target.values(training)[target.index_rows(training)]
    if task.kind == "classification":
        absent = [c for code, c in enumerate(target.classes) if code not in values]
        if absent:
            found = sorted(set(_class_names(training[columns[0]])[1]))[:_MOST_CLASSES]
            raise InputError(
                f"Task {name!r}: no training person is {absent[0]!r} at their first imaged visit. "
                f"The column holds {', '.join(found)}. Set `classes`, or add such people."
            )
        return target
    if task.kind == "regression":
        if len(np.unique(values)) < 2:
            raise InputError(f"Task {name!r}: {columns[0]!r} does not vary among training people.")
        return target.model_copy(update={"mean": values.mean(), "scale": values.std()})
    return _bind_survival(target, task, training, values)


def _bind_survival(target: Target, task: Task, visits: pd.DataFrame, index: np.ndarray) -> Target:
    months, event = target.values(visits).T
    wrong = (months < 0) | (months > _MOST_MONTHS) | ~(np.isin(event, (0, 1)) | np.isnan(event))
    if wrong.any():
        raise InputError(
            f"Task {target.name!r}: {target.columns[0]!r} must be 0 to {_MOST_MONTHS} months and "
            f"{task.event!r} must be 0 or 1, unlike those of {visits['subject'][wrong].iloc[0]}."
        )
    months, event = index.T
    if not event.any():
        raise InputError(f"Task {target.name!r}: no training person has the event.")
    cuts: tuple[int, ...] = ()
    if target.kind == "discrete":
        ends = np.quantile(months[event == 1], np.arange(1, _HAZARD_INTERVALS) / _HAZARD_INTERVALS)
        cuts = tuple(sorted({max(int(np.ceil(end)), 1) for end in (*ends, months.max())}))
    return target.model_copy(
        update={"landmarks": task.landmarks, "horizons": tuple(sorted(task.horizons)), "cuts": cuts}
    )


def _classes(name: str, task: Task, training: pd.DataFrame) -> tuple[str, ...]:
    column = task.column_for(name)
    if task.classes:
        return task.classes
    if column == "diagnosis":
        return ("CN", "AD")
    names = sorted(_class_names(training[column])[1], reverse=True)  # The first spelling wins.
    found = tuple(sorted({name.casefold(): name for name in names}.values(), key=str.lower))
    if pd.api.types.is_float_dtype(training[column]):
        found = tuple(sorted(found, key=float))
    if not 2 <= len(found) <= _MOST_CLASSES:
        raise InputError(
            f"Task {name!r}: {column!r} has {len(found)} different values, and classification "
            f"needs 2 to {_MOST_CLASSES}. For a quantity, set `kind: regression`."
        )
    return found


def _class_names(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's place among the names, which is -1 for a missing value, and the names."""
    rows, values = pd.factorize(column)
    return rows, [class_name(value) for value in values.tolist()]


def _require_numbers(name: str, visits: pd.DataFrame, column: str) -> None:
    if not pd.api.types.is_numeric_dtype(visits[column]):
        text = visits[column][pd.to_numeric(visits[column], errors="coerce").isna()].dropna()
        example = f", such as {text.iloc[0]!r}" if len(text) else ""
        raise InputError(f"Task {name!r} needs numbers, but {column!r} holds text{example}.")
