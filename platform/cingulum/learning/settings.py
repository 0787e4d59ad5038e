"""Settings of the networks and of the two training stages."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cingulum.records.settings import Settings
from cingulum.records.visits import Modality

Share = Annotated[float, Field(ge=0, le=1)]


class NetworkSettings(Settings):
    backbone: Literal["resnet50", "resnet18", "resnet10", "swin", "resnet50-2d", "resnet10-2d"] = (
        "resnet50"
    )
    width: int = Field(64, ge=8, le=256, multiple_of=8)  # channels of the first stage
    stages: int = Field(4, ge=1, le=4)
    stem: int = Field(7, ge=3, le=7)  # side of a ResNet's first kernel
    stem_pool: bool = True  # a ResNet's max pooling after that kernel, which halves the map
    pool: int = Field(1, ge=1, le=8)  # cells per side that the last map is averaged into
    norm: Literal["group", "dsbn"] = "group"
    smooth_voxels: float = Field(0, ge=0, le=3)  # sigma of a Gaussian on every input
    centre: bool = True  # subtract the mean training volume, and standardise the embeddings
    embedding: int = Field(128, ge=2, le=4096)


class Architecture(Settings):
    """All that it takes to build the encoders again."""

    network: NetworkSettings
    shape: tuple[int, int, int]  # of a whole volume
    modalities: tuple[Modality, ...]
    scanners: dict[Modality, tuple[str, ...]] = {}  # noqa: RUF012 (for DSBN only)


class Augmentation(Settings):
    """How the views of one modality are made."""

    flip: bool = True
    rotation_degrees: float = Field(10, ge=0, le=45)  # the most, on half the views
    crop_mm: PositiveFloat | None = None  # side of a random cube; None keeps the whole volume
    shift_mm: NonNegativeFloat = 0  # how far the view may reach past the volume's edge
    blur_voxels: float = Field(1.0, ge=0, le=3)  # the largest Gaussian sigma, on half the views
    intensity: float = Field(0, ge=0, lt=1)  # the most that gain and offset move


class MriCrop(Augmentation):
    crop_mm: PositiveFloat | None = 128
    intensity: float = Field(0.1, ge=0, lt=1)


class PetCrop(Augmentation):
    crop_mm: PositiveFloat | None = 128


class MriWhole(Augmentation):
    shift_mm: NonNegativeFloat = 4
    intensity: float = Field(0.1, ge=0, lt=1)


class PetWhole(Augmentation):
    shift_mm: NonNegativeFloat = 4


class Schedule(Settings):
    """What the training loop needs to know about a stage."""

    steps: NonNegativeInt
    learning_rate: PositiveFloat
    validate_every: PositiveInt
    batch: int = Field(64, ge=2)  # people per step, over all workers
    weight_decay: NonNegativeFloat = 1e-4
    warmup: Share = 0.05  # share of the steps
    clip: PositiveFloat | None = 5.0  # largest gradient norm
    patience: PositiveInt | None = None  # validations without a better score before stopping


class Weights(Settings):
    """The six weights of Eq. 7."""

    intra: NonNegativeFloat = 1.0
    cross: NonNegativeFloat = 1.0
    byol: NonNegativeFloat = 0.5
    long: NonNegativeFloat = 0.5
    long_cross: NonNegativeFloat = 0.1
    site: NonNegativeFloat = 0.1


class PretrainSettings(Schedule):
    steps: NonNegativeInt = 20_000
    learning_rate: PositiveFloat = 1e-3
    validate_every: PositiveInt = 500
    weights: Weights = Weights()
    temperature: PositiveFloat = 0.1
    queue: NonNegativeInt = 8192
    momentum: Share = 0.99
    gap_months: PositiveFloat | None = 12.0  # Eq. 3 and 4 fade as exp(-gap / this); None: never
    site_knows_diagnosis: bool = True
    mri: MriCrop = MriCrop()
    pet: PetCrop = PetCrop()


class FinetuneSettings(Schedule):
    steps: PositiveInt = 3000
    learning_rate: PositiveFloat = 3e-4
    validate_every: PositiveInt = 50
    patience: PositiveInt | None = 15
    distillation: NonNegativeFloat = 0.5  # γ of Eq. 13; each task has its own weight
    weights: dict[str, NonNegativeFloat] = {}  # noqa: RUF012 (by task, in the loss alone)
    pet_dropout: Share = 0.3
    heads_read: Literal["features", "embeddings"] = "features"
    projection_rate: Share = 0.1  # the projection head's share of the learning rate
    frozen: bool = False
    calibrate: bool = True
    mri: MriWhole = MriWhole()
    pet: PetWhole = PetWhole()


class Execution(Settings):
    """How the loop runs. None of this is part of a result's key."""

    micro_batch: PositiveInt | None = None  # volumes per pass; None: as many as fit
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    activation_checkpointing: bool = False
    compile: bool = False
    checkpoint_seconds: NonNegativeFloat = 300
