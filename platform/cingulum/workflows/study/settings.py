"""What a study runs besides the main job's cross-validation, which `split.folds` asks for."""

from typing import Any, Literal, Self

from pydantic import NonNegativeInt, model_validator

from cingulum.records.settings import Settings

Kind = Literal["main", "ablation", "comparison", "plain"]
# A row's label, and its overrides of the main job. None removes a row that was included.
Variants = dict[str, dict[str, Any] | None]

MAIN = "Cingulum"
CROSS_VALIDATION = "cross-validation"


class Reach(Settings):
    """Where the variants of one kind run. The main job runs everywhere."""

    folds: tuple[NonNegativeInt, ...] | None = None  # None: all
    transfer: bool = True


class Limits(Settings):
    ablations: Reach = Reach()
    comparisons: Reach = Reach()
    plain: Reach = Reach()


class StudySettings(Settings):
    transfer: tuple[str, ...] = ()  # cohorts: each is trained on alone, and tested on the others
    ablations: Variants = {}  # noqa: RUF012
    comparisons: Variants = {}  # noqa: RUF012
    plain: Variants = {}  # noqa: RUF012
    limit: Limits = Limits()

    def variants(self) -> list[tuple[Kind, str, dict[str, Any], Reach]]:
        """Return each row's kind, label, overrides and reach, the main job's first."""
        groups: list[tuple[Kind, Variants, Reach]] = [
            ("main", {MAIN: {}}, Reach()),
            ("comparison", self.comparisons, self.limit.comparisons),
            ("plain", self.plain, self.limit.plain),
            ("ablation", self.ablations, self.limit.ablations),
        ]
        return [
            (kind, label, change, reach)
            for kind, variants, reach in groups
            for label, change in variants.items()
            if change is not None
        ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        labels = [label.strip().casefold() for _, label, _, _ in self.variants()]
        if twice := {label for label in labels if labels.count(label) > 1 or not label}:
            raise ValueError(f"{min(twice)!r} cannot label a row: each needs a name of its own.")
        names = {name.casefold() for name in self.transfer}
        if len(names) == 1 or len(names) < len(self.transfer):
            raise ValueError("`transfer` takes two or more different cohorts, as in [a, b].")
        return self
