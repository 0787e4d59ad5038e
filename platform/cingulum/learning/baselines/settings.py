"""Which method a job trains, and what each comparison method takes from its original."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from pydantic import PositiveFloat, model_validator

from cingulum.learning.settings import Augmentation, Schedule
from cingulum.records.settings import Settings
from cingulum.records.visits import MODALITIES, Modality

Name = Literal[
    "cingulum",
    "isbi23",
    "anatcl",
    "diamond",
    "smoco",
    "radiology23",
    "covariates",
    "clinical",
    "voxels",
]
Stage = TypeVar("Stage", bound=Schedule)

_BUDGET = {"steps", "batch", "validate_every", "patience"}
_NARROW_RATE = 2e-3
_NARROW_DEGREES = 5
_NARROW_MM = 8


@dataclass(frozen=True)
class Original:
    """What is fixed about a method."""

    title: str
    reads: tuple[Modality, ...]
    optional_scans: bool = False  # whether it can do without some of those
    pretrains: bool = False
    linear: bool = False  # whether its heads are solved for, with nothing left to fine-tune
    voxel_mm: float | None = None
    learning_rate: float | None = None
    weight_decay: float = 0.0
    flip: bool = False
    rotation_degrees: float = 0.0
    shift_mm: float = 0.0
    columns: tuple[str, ...] = ()  # that it reads besides the job's covariates


ORIGINALS: dict[Name, Original] = {
    "cingulum": Original("Cingulum", MODALITIES, optional_scans=True, pretrains=True),
    "isbi23": Original(
        "ISBI'23", MODALITIES, voxel_mm=2, learning_rate=1e-4, flip=True, rotation_degrees=3
    ),
    "anatcl": Original(
        "AnatCL-style",
        ("mri",),
        pretrains=True,
        linear=True,
        voxel_mm=1.5,
        learning_rate=1e-4,
        weight_decay=5e-5,
    ),
    "diamond": Original(
        "DiaMond",
        MODALITIES,
        voxel_mm=1.5,
        learning_rate=5e-4,
        weight_decay=1e-5,
        rotation_degrees=45,
        shift_mm=12,
    ),
    "smoco": Original(
        "SMoCo",
        ("pet",),
        pretrains=True,
        voxel_mm=3,
        learning_rate=1e-4,
        weight_decay=1e-4,
        flip=True,
        rotation_degrees=45,
    ),
    "radiology23": Original(
        "Radiology'23",
        ("mri",),
        voxel_mm=1,
        learning_rate=3e-4,
        rotation_degrees=20,
        columns=("apoe4", "hippocampus", "mmse", "adas13", "diagnosis"),
    ),
    "covariates": Original("Covariates only", (), linear=True),
    "clinical": Original(
        "Linear on clinical columns", (), linear=True, columns=("apoe4", "hippocampus")
    ),
    "voxels": Original("Linear on voxels", MODALITIES, optional_scans=True, linear=True),
}


class Method(Settings):
    """`method: NAME` is short for `method: {name: NAME}`."""

    name: Name = "cingulum"
    narrow: bool = False  # shrink a comparison network until it trains on a CPU in seconds
    learning_rate: PositiveFloat | None = None  # None: the original's
    columns: tuple[str, ...] | None = None  # None: those of the original's that the cohorts have
    # AnatCL. Each pattern, such as `thickness_*`, names one measure's column for every region.
    measures: tuple[str, ...] = ()
    anatomy: Literal["local", "global"] = "local"

    @property
    def original(self) -> Original:
        return ORIGINALS[self.name]

    @property
    def kind(self) -> Literal["main", "comparison", "plain"]:
        if self.name == "cingulum":
            return "main"
        return "comparison" if self.original.learning_rate else "plain"

    @property
    def ours(self) -> bool:
        return self.kind == "main"

    @property
    def title(self) -> str:
        """The label of its row in a table."""
        size = "narrow " * self.narrow
        return self.original.title + f" ({size}reimplementation)" * (self.kind == "comparison")

    @property
    def needs(self) -> tuple[Modality, ...]:
        """The scans without which it cannot score a visit."""
        return () if self.original.optional_scans else self.original.reads

    @property
    def voxel_mm(self) -> float | None:
        """The voxel size to which finer volumes are averaged."""
        return self.original.voxel_mm and (_NARROW_MM if self.narrow else self.original.voxel_mm)

    def schedule(self, stage: Stage) -> Stage:
        """Keep the budget of one of the job's stages, and take the rest from the original."""
        if self.ours:
            return stage
        original = self.original
        view = Augmentation(
            flip=original.flip,
            rotation_degrees=min(original.rotation_degrees, _NARROW_DEGREES if self.narrow else 45),
            shift_mm=0 if self.narrow else original.shift_mm,
            blur_voxels=0,
        ).model_dump()
        own: dict[str, Any] = {"weight_decay": original.weight_decay, "mri": view, "pet": view}
        if rate := self.learning_rate or (_NARROW_RATE if self.narrow else original.learning_rate):
            own["learning_rate"] = rate
        return type(stage)(**stage.model_dump(include=_BUDGET | {"calibrate"}), **own)

    def check_job(
        self,
        *,
        workers: int,
        modalities: tuple[Modality, ...],
        pretraining_steps: int,
        partial: bool,
    ) -> None:
        """Refuse settings that a comparison cannot follow.

        A `partial` job starts from an earlier run, or ends with pretraining.
        """
        if self.ours:
            return
        if workers > 1:
            raise ValueError(
                f"{self.title} trains on one device, which holds its whole batch's statistics. "
                "Set `resources.workers: 1`."
            )
        if lacking := [modality for modality in self.needs if modality not in modalities]:
            raise ValueError(f"{self.title} needs {lacking[0].upper()}. Add it to `modalities`.")
        if self.original.pretrains and not pretraining_steps:
            raise ValueError(f"{self.title} is a way to pretrain. Raise `pretrain.steps`.")
        if partial:
            raise ValueError(
                f"{self.title} trains from scratch and is always tested. "
                "Remove `start_from` and `until: pretrain`."
            )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        for option, given, applies in (
            ("learning_rate", self.learning_rate, self.kind == "comparison"),
            ("columns", self.columns is not None, self.original.columns),
            ("measures", self.measures, self.name == "anatcl"),
            ("anatomy", self.anatomy != "local", self.name == "anatcl"),
        ):
            if given and not applies:
                raise ValueError(f"`method.{option}` does nothing for {self.name}. Remove it.")
        if self.name == "clinical" and self.columns == ():
            raise ValueError(
                "`method.columns` is empty. Name some, or use the method `covariates`."
            )
        if bad := [pattern for pattern in self.measures if pattern.count("*") != 1]:
            raise ValueError(f"Write the measure {bad[0]!r} with one * for the region's name.")
        return self
