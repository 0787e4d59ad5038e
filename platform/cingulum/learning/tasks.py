"""What a model is asked to predict."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from cingulum.records.settings import Settings

# Columns that PET defines. A head that predicts one never sees the PET.
PET_DERIVED = frozenset({"amyloid", "tau", "neurodegeneration", "suvr", "centiloid", "centiloids"})


def class_name(value: Any) -> str:
    """Write a class as text, so that 1, 1.0 and "1" are the same class."""
    return str(int(value)) if isinstance(value, int | float) and value == int(value) else str(value)


class Task(Settings):
    """One head. `column` holds the label, the value, or for survival the time in months."""

    kind: Literal["classification", "regression", "survival"] = "classification"
    column: str | None = None  # default: the task's name; for survival, `months_to_event`
    weight: NonNegativeFloat = 1.0
    optional: bool = False  # leave it out, and say so, where the cohorts cannot support it
    uses_pet: bool | None = None  # default: unless PET defines the column
    # Classification. Of two classes, the second is the positive one.
    classes: tuple[Annotated[str, BeforeValidator(class_name)], ...] | None = Field(
        None, min_length=2
    )
    # Survival.
    event: str = "event"
    head: Literal["cox", "discrete"] = "cox"
    landmarks: bool = False  # train on later visits too
    horizons: tuple[PositiveInt, ...] = Field((12, 24, 36), min_length=1)  # months

    def column_for(self, name: str) -> str:
        return self.column or ("months_to_event" if self.kind == "survival" else name)

    def columns(self, name: str) -> tuple[str, ...]:
        """Return every column that the task predicts."""
        column = self.column_for(name)
        return (column, self.event) if self.kind == "survival" else (column,)
