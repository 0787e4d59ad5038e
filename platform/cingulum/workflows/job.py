"""A job's settings: those of each part, composed."""

import re
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from cingulum.cohorts.synthetic.settings import SyntheticSettings
from cingulum.distributed.settings import Resources
from cingulum.harmonize.settings import HarmoniseSettings
from cingulum.imaging.settings import PreprocessSettings
from cingulum.learning.baselines.settings import Method
from cingulum.learning.settings import (
    Execution,
    FinetuneSettings,
    NetworkSettings,
    PretrainSettings,
)
from cingulum.learning.tasks import Task
from cingulum.records.documents import did_you_mean
from cingulum.records.settings import Settings
from cingulum.records.tracers import Family
from cingulum.records.visits import MODALITIES, Modality
from cingulum.registry.settings import CohortChoice, SplitSettings, Use
from cingulum.workflows.quality_settings import QualitySettings
from cingulum.workflows.search.settings import SearchSettings
from cingulum.workflows.study.settings import StudySettings

DEFAULT_TASKS = {"diagnosis": Task(), "conversion": Task(kind="survival")}
_TASK_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_RESERVED = ("cohort", "subject", "person", "visit", "test_set", "flags", "problem")


def turned_off(tasks: Any) -> set[str]:
    """An empty line such as `mmse:` is no removal, so only the word `off` is one."""
    named = tasks.items() if isinstance(tasks, dict) else ()
    return {name.casefold() for name, task in named if str(task).casefold() == "off"}


class Job(Settings):
    name: str = "job"
    until: Literal["preprocess", "pretrain", "evaluate"] = "evaluate"
    seed: NonNegativeInt = 0

    cohorts: tuple[CohortChoice, ...] = Field(min_length=1)
    synthetic: dict[str, SyntheticSettings] = {}  # cohorts to generate, by name  # noqa: RUF012
    use: Use = Use()
    split: SplitSettings = SplitSettings()
    modalities: tuple[Modality, ...] = Field(MODALITIES, min_length=1)
    tracer_family: Family = "amyloid"
    preprocess: PreprocessSettings = PreprocessSettings()
    quality: QualitySettings = QualitySettings()
    harmonise: HarmoniseSettings = HarmoniseSettings()

    tasks: dict[str, Task] | None = None  # None: those of DEFAULT_TASKS that the cohorts support
    covariates: tuple[str, ...] | None = None  # None: age and sex, unless a task predicts them
    labels: float = Field(1, gt=0, le=1)  # share of the training people whose labels are used
    method: Method = Method()  # ours, or one to compare it with
    network: NetworkSettings = NetworkSettings()
    start_from: str | None = None  # an earlier run's encoders or model, in this workspace
    pretrain_on: tuple[str, ...] | None = Field(None, min_length=1)  # None: every training cohort
    pretrain: PretrainSettings = PretrainSettings()
    finetune: FinetuneSettings = FinetuneSettings()

    search: SearchSettings | None = None
    # The searches that chose settings: key, then job name. Included files add theirs.
    searched: dict[str, str] = {}  # noqa: RUF012
    study: StudySettings | None = None

    resources: Resources = Resources()
    execution: Execution = Execution()

    @property
    def trains(self) -> bool:
        return self.until != "preprocess" and not self.quality.pilot

    @property
    def most_workers(self) -> int:
        """DSBN's statistics are those of one device, and a worker needs a person to work on."""
        stages = [self.pretrain] if self.pretrain.steps else []
        batches = [stage.batch for stage in (*stages, self.finetune)]
        return 1 if self.network.norm == "dsbn" or not self.method.ours else min(batches)

    @field_validator("tasks", mode="before")
    @classmethod
    def _off_removes_a_task(cls, tasks: Any) -> Any:
        if not isinstance(tasks, dict):
            return tasks
        off = turned_off(tasks)
        return {name: task for name, task in tasks.items() if name.casefold() not in off}

    @model_validator(mode="before")
    @classmethod
    def _weights_name_tasks(cls, job: Any) -> Any:
        """Spell each weight as its task is spelled. A task that is off takes its weight along."""
        match job:
            case {"finetune": {"weights": dict(weights)} as finetune}:
                tasks = job.get("tasks") if isinstance(job.get("tasks"), dict) else DEFAULT_TASKS
                names, off = {name.casefold(): name for name in tasks}, turned_off(tasks)
                kept = {
                    names.get(name.casefold(), name): weight
                    for name, weight in weights.items()
                    if name.casefold() not in off
                }
                return job | {"finetune": finetune | {"weights": kept}}
        return job

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for name in self.tasks or ():
            if not _TASK_NAME.fullmatch(name) or name.lower() in _RESERVED:
                raise ValueError(
                    f"{name!r} cannot name a task. Use letters, digits, - and _, avoid "
                    f"{', '.join(_RESERVED)}, and give the table's own name as `column`."
                )
        tasks = DEFAULT_TASKS if self.tasks is None else self.tasks
        for name in tasks:
            if len(twins := [other for other in tasks if other.lower() == name.lower()]) > 1:
                raise ValueError(f"The tasks {' and '.join(twins)} differ only in case. Use one.")
        if name := min(set(self.finetune.weights) - set(tasks), default=""):
            raise ValueError(
                f"`finetune.weights` names {name}, which is no task. {did_you_mean(name, tasks)}"
            )
        if unused := set(self.synthetic) - {cohort.name for cohort in self.cohorts}:
            raise ValueError(f"`synthetic` makes {min(unused)}, which `cohorts` does not list.")
        training = {cohort.name.casefold() for cohort in self.cohorts if cohort.role == "train"}
        for name in self.pretrain_on or ():
            if name.casefold() not in training:
                raise ValueError(f"`pretrain_on` names {name}, which is no training cohort.")
        if all(cohort.role != "train" for cohort in self.cohorts):
            raise ValueError("Every cohort is external. Name at least one to train on.")
        return self

    @model_validator(mode="after")
    def _study_fits_the_job(self) -> Self:
        if self.study is None:
            return self
        folds = self.split.folds
        if not folds or self.split.fold:
            raise ValueError(
                "A study cross-validates on every fold. Set `split.folds`, and no `split.fold`."
            )
        if self.until == "pretrain":
            raise ValueError("A study tests its models. Remove `until`, or set `study: null`.")
        for name, reach in self.study.limit.items():
            if max(reach.folds or [0]) >= folds:
                raise ValueError(f"`study.limit.{name}`: the folds are 0 to {folds - 1}.")
        needed = {cohort.name.casefold() for cohort in self.cohorts if not cohort.optional}
        for name in self.study.transfer:
            if name.casefold() not in needed:
                raise ValueError(
                    f"`study.transfer` names {name}. List it under `cohorts`, and not as optional."
                )
        return self

    @model_validator(mode="after")
    def _last_stage_runs(self) -> Self:
        if self.until == "pretrain" and not self.pretrain.steps:
            raise ValueError("`until: pretrain` has nothing to do. Raise `pretrain.steps`.")
        return self

    @model_validator(mode="after")
    def _method_can_follow(self) -> Self:
        self.method.check_job(
            workers=self.resources.workers or 1,
            modalities=self.modalities,
            pretraining_steps=self.pretrain.steps,
            partial=self.start_from is not None or self.until == "pretrain",
        )
        return self

    @model_validator(mode="after")
    def _result_is_independent_of_execution(self) -> Self:
        workers, execution = self.resources.workers or 1, self.execution
        if self.network.norm == "dsbn":
            if self.network.backbone == "swin":
                raise ValueError("Swin has LayerNorm, and no DSBN. Remove `network.norm`.")
            if workers > 1 or execution.micro_batch or execution.activation_checkpointing:
                raise ValueError(
                    "DSBN takes its statistics from the whole batch in one pass. Use one worker, "
                    "without `micro_batch` or `activation_checkpointing`, or `network.norm: group`."
                )
        if workers > self.most_workers:
            raise ValueError(
                f"There are {workers} workers for a batch of {self.most_workers} people. "
                "Raise `batch`, or lower `resources.workers`."
            )
        return self
