"""What a recipe may say of its data, its augmentation, its network and its teacher."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

# Keys of `augment` in the first releases, which recipes and checkpoints may still hold.
RENAMED_AUGMENT_KEYS = {
    "hardships": "corruptions",
    "things": "large_outliers",
    "obstacles": "small_outliers",
    "strangers": "whole_image_outliers",
}

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Byte = Annotated[int, Field(ge=0, le=255)]
Rgb = tuple[Byte, Byte, Byte]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class ClassSpec(Section):
    name: Annotated[str, Field(min_length=1)]
    id: Annotated[int, Field(ge=0, le=65535)] | None = None
    colour: Rgb | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class SetSpec(Section):
    name: str
    split: str = "train"
    root: Path | None = None
    weight: Positive = 1
    limit: Count | None = None
    rename: dict[str, str] = {}
    trusted: list[str] = []  # the only classes that its masks tell apart; empty: all
    unknown_ids: list[int] = []  # ids in its masks that mark an unknown thing
    unknown_subject: bool = False  # for a teacher: each photo is of one unknown thing
    # Users' folders.
    images: Path | None = None
    masks: Path | None = None
    val_share: Share = 0
    void_ids: list[int] = [255]
    void_colours: list[Rgb] = []
    first_mask: Annotated[int, Field(ge=0)] | None = None
    masks_drawn_on: Literal["unset", "upright", "stored"] = "unset"
    bit_depth: Annotated[int, Field(ge=0, le=16)] = 0
    # The rendered drive.
    frames: Count = 40
    weather: str = "clear"

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            return dict(zip(("name", "split"), value.split("/", 1), strict=False))
        return value

    @property
    def title(self) -> str:
        weather = "" if self.weather == "clear" else f" ({self.weather})"
        return f"{self.name}/{self.split}{weather}"


class DataSpec(Section):
    root: Path | None = None
    source: Annotated[list[SetSpec], Field(min_length=1)]
    held_out: list[SetSpec] = []
    calibration: list[SetSpec] = []
    size: Annotated[int, Field(ge=28, le=4096)] = 224
    crop: Annotated[int, Field(ge=28, le=4096)] = 160
    scales: tuple[Positive, Positive] = (0.75, 1.5)
    jitter: Share = 0.3
    class_centred_crops: Share = 0

    @model_validator(mode="after")
    def _has_its_own_masks(self) -> "DataSpec":
        if any(spec.unknown_subject for spec in (*self.source, *self.held_out)):
            raise ValueError("'unknown_subject' needs a teacher: put that set in 'pseudo_labelled'")
        return self


class NetworkSpec(Section):
    name: Literal["pyramid", "mobile", "deeplabv3", "deeplabv3plus", "dinov2"] = "pyramid"
    encoder: str | None = None
    pretrained: bool = True
    width: Annotated[int, Field(ge=8, multiple_of=8)] = 64
    blocks: tuple[Count, Count, Count] | None = None
    query_decoder: bool = True
    frozen: Literal["nothing", "stem", "encoder"] = "nothing"
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    spectral_norm: bool = False
    learnt_prototypes: bool = False
    unknown_head: bool = False


class AugmentSpec(Section):
    """Each share is of the labelled crops."""

    strong_colours: Share = 0
    strong_student_colours: Share = 0
    strong_teacher_colours: Share = 0
    corruptions: Share = 0
    dense_fog: Share = 0
    ground: list[str] = []
    paint: Share = 0
    shadows: Share = 0
    sidesteps: Share = 0
    rare_classes: list[str] = []
    rare_share: Share = 0.5
    instances: Share = 0
    instance_classes: list[str] = []
    instance_sets: dict[str, list[SetSpec]] = {}
    outliers: list[SetSpec] = []
    large_outliers: Share = 0
    small_outliers: Share = 0
    whole_image_outliers: Share = 0
    blanks: Share = 0
    turned: Share = 0

    @model_validator(mode="before")
    @classmethod
    def _with_present_names(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {RENAMED_AUGMENT_KEYS.get(key, key): item for key, item in value.items()}
        return value

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> "AugmentSpec":
        if self.instances and not (self.instance_classes or self.instance_sets):
            raise ValueError("'instances' needs 'instance_classes' or 'instance_sets'")
        for key in ("paint", "shadows", "sidesteps"):
            if getattr(self, key) and not self.ground:
                raise ValueError(f"'{key}' needs 'ground': name the classes of flat ground there")
        return self

    @property
    def pastes_outliers(self) -> bool:
        return any((self.large_outliers, self.small_outliers, self.whole_image_outliers))

    @property
    def has_unknown(self) -> bool:
        return any((self.pastes_outliers, self.blanks, self.turned, self.dense_fog))

    @property
    def named_classes(self) -> set[str]:
        return {*self.rare_classes, *self.ground, *self.instance_classes, *self.instance_sets}

    @property
    def sets(self) -> list[SetSpec]:
        return [*self.outliers, *(spec for specs in self.instance_sets.values() for spec in specs)]


class TeacherSpec(Section):
    """A DINOv2 that learns from labelled sets, and then labels unlabelled ones."""

    source: list[SetSpec] = []  # empty: the recipe's
    encoder: str | None = None
    pretrained: bool = True
    fine_tune: bool = False
    width: Annotated[int, Field(ge=8, multiple_of=8)] = 64
    size: Annotated[int, Field(ge=28, le=4096)] = 364
    crop: Annotated[int, Field(ge=28, le=4096)] = 224
    steps: Count = 600
    batch_size: Count = 8
    augment: AugmentSpec = AugmentSpec()

    @model_validator(mode="after")
    def _sees_what_is_augmented(self) -> "TeacherSpec":
        if self.augment != AugmentSpec() and not self.fine_tune:
            raise ValueError("a frozen teacher sees each frame once, so 'augment' needs fine_tune")
        return self
