"""What a job says about its cohorts, what it uses them for, and how it splits them."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cingulum.records.settings import LABEL, Settings

ANYWHERE = "any"
LOCAL = "local"
ANY_CLUSTER = "cluster"


def compute_place(text: str) -> str:
    """Return the name of a place for compute, which nodes must be able to carry as a label."""
    if not re.fullmatch(LABEL, name := text.strip().casefold()):
        raise ValueError(
            f"{text!r} cannot name a place. Use up to 63 letters, digits, - and _, as in uni-hpc."
        )
    return name


Purpose = Literal["research", "teaching", "commercial"]


class CohortChoice(Settings):
    """A registered cohort. A bare name stands for its newest version, used for training."""

    name: str
    version: str | None = None
    optional: bool = False  # leave it out, and say so, where it is absent or not permitted
    role: Literal["train", "external"] = "train"  # an external cohort is only ever scored

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class Use(Settings):
    """What the gate compares with grants, besides the user and the workspace's location."""

    project: str | None = None
    purpose: Purpose = "research"
    # This machine, or the name that grants give to a place, which its nodes carry as a label.
    compute: Annotated[str, AfterValidator(compute_place)] = LOCAL

    def on_cluster(self) -> Self:
        """Return this use for work on a Ray cluster, which the gate must not take for `local`."""
        return self.model_copy(update={"compute": ANY_CLUSTER}) if self.compute == LOCAL else self


class SplitSettings(Settings):
    """A hold-out split, or one fold of a cross-validation. Shares are of all imaged people."""

    seed: int = 0
    validation: float = Field(0.15, ge=0, lt=1)
    test: float = Field(0.2, ge=0, lt=1)
    folds: int | None = Field(None, ge=2)  # replaces `test`
    fold: int = Field(0, ge=0)  # the fold to test on, counted from 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.fold >= (self.folds or 1):
            raise ValueError("`fold` counts from 0, and needs `folds` to be larger than it.")
        if self.folds and self.test != SplitSettings.model_fields["test"].default:
            raise ValueError(
                "Give `test` or `folds`, not both: with folds, a fold is the test set."
            )
        if self.validation + (1 / self.folds if self.folds else self.test) >= 1:
            raise ValueError("Validation and test leave nobody to train on. Lower them.")
        return self
