"""What a recipe may say. docs/recipes.md explains each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from training.recipes.data_schema import (
    AugmentSpec,
    ClassSpec,
    Count,
    DataSpec,
    NetworkSpec,
    Positive,
    Section,
    SetSpec,
    Share,
    TeacherSpec,
    Weight,
)
from training.recipes.vocabularies import CLASS_PRESETS
from uncert_seg_ros.perception.classes import UNCERTAIN_ID

RECIPE_FORMAT_VERSION = 1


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
    unknown_weight: Weight = 3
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
            named = stage.augment.named_classes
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
