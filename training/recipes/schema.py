"""What a recipe may say. docs/recipes.md explains each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from training.recipes.vocabularies import CLASS_PRESETS
from uncert_seg_ros.perception.classes import UNCERTAIN_ID

RECIPE_FORMAT_VERSION = 1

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


class TeacherSpec(Section):
    """A DINOv2 that learns from the recipe's own source, and then labels its `taught` sets."""

    encoder: str | None = None
    pretrained: bool = True
    fine_tune: bool = False
    size: Annotated[int, Field(ge=28, le=4096)] = 364
    crop: Annotated[int, Field(ge=28, le=4096)] = 224
    steps: Count = 600
    batch_size: Count = 8


class AugmentSpec(Section):
    """Each share is of the labelled crops."""

    hardships: Share = 0
    rare_classes: list[str] = []
    rare_share: Share = 0.5
    outliers: list[SetSpec] = []
    things: Share = 0
    obstacles: Share = 0
    ground: list[str] = []
    blanks: Share = 0
    strangers: Share = 0
    turned: Share = 0

    @property
    def has_unknown(self) -> bool:
        return any((self.things, self.obstacles, self.blanks, self.strangers, self.turned))


class StageSpec(Section):
    steps: Count
    batch_size: Count = 8
    learning_rate: Positive = 5e-4
    encoder_rate_scale: Positive = 1
    weight_decay: Weight = 0.01
    schedule: Literal["constant", "one_cycle"] = "constant"
    max_class_weight: Annotated[float, Field(ge=1)] = 1
    overlap_weight: Weight = 0
    loss_stride: Count = 1
    max_gradient_norm: Positive | None = None
    exposure_weight: Weight = 0.5
    augment: AugmentSpec = AugmentSpec()
    taught: list[SetSpec] = []
    taught_batch_size: Count | None = None
    unless_init: bool = False

    @property
    def learns_gamma(self) -> bool:
        return False

    @property
    def needs_trained_network(self) -> bool:
        return False


class SupervisedStage(StageSpec):
    method: Literal["supervised"]


class FrozenHeadStage(StageSpec):
    method: Literal["frozen_head"]


class TargetStage(StageSpec):
    target: list[SetSpec] = []
    target_limit: Count | None = None
    target_batch_size: Count | None = None
    zoom: tuple[Annotated[float, Field(gt=0, le=1)], Share] = (1 / 3, 1 / 2)


class GammaSslWeights(Section):
    supervised: Weight = 1
    consistency: Weight = 1
    uniformity: Weight = 1
    spread: Weight = 1
    prototype_supervised: Weight = 0
    doubt: Weight = 0
    distillation: Weight = 1


class GammaSslStage(TargetStage):
    method: Literal["gamma_ssl"]
    weights: GammaSslWeights = GammaSslWeights()
    teacher: Path | None = None
    temperature: Positive = 0.07
    detach_head_view: bool = False
    uniformity_form: Literal["sum", "log_mean"] = "sum"
    warm_up_steps: Annotated[int, Field(ge=0)] = 0
    prototype_momentum: Annotated[float, Field(ge=0, lt=1)] = 0
    prototype_history: bool = True
    prototype_images: Count | None = None
    certainty_mask: Literal["hard", "soft", "none", "per_class"] = "hard"
    branches: Literal["unlike", "heads", "prototypes"] = "unlike"
    perturbation: Literal["zoom", "dropout"] = "zoom"

    @property
    def learns_gamma(self) -> bool:
        return self.weights.consistency > 0

    @model_validator(mode="after")
    def _needs_target(self) -> "GammaSslStage":
        if (self.weights.consistency or self.teacher) and not self.target:
            raise ValueError("the consistency loss and a teacher each need a 'target'")
        return self


class OodConStage(TargetStage):
    method: Literal["oodcon"]
    target: Annotated[list[SetSpec], Field(min_length=1)]
    objective: Literal["contrastive", "kl_uniform", "void_class"] = "contrastive"
    mixing: Literal["oodmix", "cutmix", "whole_images"] = "oodmix"
    outlier_share: Share = 0.5
    weight: Weight = 0.1
    temperature: Positive = 0.1
    rejection: Annotated[float, Field(ge=0, lt=1)] = 0.2
    sampled_pixels: Annotated[int, Field(ge=4)] = 2048


class MaskedSslStage(TargetStage):
    method: Literal["masked_ssl"]
    target: Annotated[list[SetSpec], Field(min_length=1)]
    weight: Weight = 1
    mask_share: Share = 0.5
    sharpening: Positive = 0.5
    perturbation: Literal["mask", "zoom"] = "mask"
    train_teacher: bool = False
    restart: bool = True
    warm_up_steps: Annotated[int, Field(ge=0)] = 0

    @property
    def learns_gamma(self) -> bool:
        return True

    @property
    def needs_trained_network(self) -> bool:
        return True


class DropoutDistillationStage(StageSpec):
    method: Literal["dropout_distillation"]
    samples: Count = 8

    @property
    def needs_trained_network(self) -> bool:
        return True


Stage = Annotated[
    SupervisedStage
    | FrozenHeadStage
    | GammaSslStage
    | OodConStage
    | MaskedSslStage
    | DropoutDistillationStage,
    Field(discriminator="method"),
]


class TrainerSpec(Section):
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    devices: Count = 1
    num_nodes: Count = 1
    precision: Literal["32-true", "16-mixed", "bf16-mixed"] = "32-true"
    workers: Annotated[int, Field(ge=0)] = 0
    checkpoint_every: Count = 100
    log_every: Count = 10


def _expand_preset(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value not in CLASS_PRESETS:
        raise ValueError(f"give a list of names, or one of {', '.join(CLASS_PRESETS)}")
    return list(CLASS_PRESETS[value])


class Recipe(Section):
    format_version: Literal[1] = 1
    seed: Annotated[int, Field(ge=0)] = 0
    description: str = ""
    terms: str = ""
    classes: Annotated[
        list[ClassSpec],
        BeforeValidator(_expand_preset),
        Field(min_length=2, max_length=UNCERTAIN_ID),
    ]
    init: Path | None = None
    data: DataSpec
    network: NetworkSpec = NetworkSpec()
    teacher: TeacherSpec | Path | None = None
    stages: Annotated[dict[Annotated[str, Field(pattern=r"^\w+$")], Stage], Field(min_length=1)]
    trainer: TrainerSpec = TrainerSpec()

    @property
    def class_names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    @property
    def last_stage(self) -> Stage:
        return list(self.stages.values())[-1]

    @model_validator(mode="after")
    def _network_suits_stages(self) -> "Recipe":
        for name, stage in self.stages.items():
            perturbation = getattr(stage, "perturbation", None)
            samples_dropout = perturbation == "dropout" or stage.method == "dropout_distillation"
            if samples_dropout and not self.network.dropout:
                raise ValueError(f"stage {name} needs network.dropout above 0")
            frozen_dino = (self.network.name, self.network.frozen) == ("dinov2", "encoder")
            if stage.method == "frozen_head" and not frozen_dino:
                raise ValueError(f"stage {name} needs network: {{name: dinov2, frozen: encoder}}")
            if stage.taught and not (self.teacher or getattr(stage, "teacher", None)):
                raise ValueError(f"stage {name} has 'taught' sets, so the recipe needs a 'teacher'")
            named = {*stage.augment.rare_classes, *stage.augment.ground}
            if strange := sorted(named - set(self.class_names)):
                raise ValueError(f"stage {name} augments classes that the recipe lacks: {strange}")
        return self

    @model_validator(mode="after")
    def _init_stands_in_for_stages(self) -> "Recipe":
        if self.init:
            self.stages = {name: s for name, s in self.stages.items() if not s.unless_init}
        if not self.stages:
            raise ValueError("with 'init', 'unless_init' leaves no stage")
        return self

    @model_validator(mode="after")
    def _classes_differ(self) -> "Recipe":
        ids = [index if c.id is None else c.id for index, c in enumerate(self.classes)]
        colours = [c.colour for c in self.classes if c.colour]
        for what, values in (("name", self.class_names), ("id", ids), ("colour", colours)):
            if len(set(values)) < len(values):
                raise ValueError(f"two classes have the same {what}")
        return self
