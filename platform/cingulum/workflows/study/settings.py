"""What a study runs besides the main job's cross-validation, which `split.folds` asks for."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from cingulum.records.documents import did_you_mean
from cingulum.records.settings import Settings
from cingulum.workflows.tadpole.settings import TadpoleSettings

Kind = Literal["main", "ablation", "comparison", "plain"]
# A row's label, and its overrides of the main job. The word `off` removes an included row.
Variants = dict[str, dict[str, Any] | Literal["off"]]

MAIN = "Cingulum"
CROSS_VALIDATION = "cross-validation"
GROUPS: dict[str, Kind] = {"comparisons": "comparison", "plain": "plain", "ablations": "ablation"}


class Reach(Settings):
    """Where a variant runs. The main job runs everywhere."""

    folds: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1)  # None: all
    transfer: bool = True


class StudySettings(Settings):
    transfer: tuple[str, ...] = ()  # cohorts: each is trained on alone, and tested on the others
    ablations: Variants = {}  # noqa: RUF012
    comparisons: Variants = {}  # noqa: RUF012
    plain: Variants = {}  # noqa: RUF012
    limit: dict[str, Reach] = {}  # by a row's label, or else by its group  # noqa: RUF012
    tadpole: TadpoleSettings | None = None
    at_once: PositiveInt | None = None  # runs; None: as many as the cluster has room for

    def variants(self) -> list[tuple[Kind, str, dict[str, Any], Reach]]:
        """Return each row's kind, label, overrides and reach, the main job's first."""
        limit = {name.casefold(): reach for name, reach in self.limit.items()}
        rows: list[tuple[str, str, Any]] = [
            (group, label, change)
            for group in GROUPS
            for label, change in getattr(self, group).items()
        ]
        off = {label.casefold() for _, label, change in rows if change == "off"}
        main: tuple[Kind, str, dict[str, Any], Reach] = ("main", MAIN, {}, Reach())
        return [main] + [
            (GROUPS[group], label, change, limit.get(label.casefold(), limit.get(group, Reach())))
            for group, label, change in rows
            if label.casefold() not in off
        ]

    @field_validator(*GROUPS, mode="before")
    @classmethod
    def _rows_change_something(cls, rows: Any) -> Any:
        for label, change in rows.items() if isinstance(rows, dict) else ():
            if change != "off" and not (change and isinstance(change, dict)):
                raise ValueError(
                    f"The row {label!r} has no settings. Give those that it changes, as in "
                    "{pretrain: {steps: 0}}, or `off` to remove the row."
                )
        return rows

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        labels = [label.strip().casefold() for _, label, _, _ in self.variants()]
        if twice := {label for label in labels if labels.count(label) > 1 or not label}:
            raise ValueError(f"{min(twice)!r} cannot label a row: each needs a name of its own.")
        known = [*GROUPS, *(label for group in GROUPS for label in getattr(self, group))]
        for name in self.limit:
            if name.casefold() not in map(str.casefold, known):
                raise ValueError(
                    f"`limit` names {name!r}, which is no row or group. {did_you_mean(name, known)}"
                )
        names = {name.casefold() for name in self.transfer}
        if len(names) == 1 or len(names) < len(self.transfer):
            raise ValueError("`transfer` takes two or more different cohorts, as in [a, b].")
        return self
