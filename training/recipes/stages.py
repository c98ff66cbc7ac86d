"""The keys of each method's stage, and all that the engine needs to know about that method."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import Field, model_validator

from training.recipes.data_schema import (
    AugmentSpec,
    Count,
    NetworkSpec,
    Positive,
    Section,
    SetSpec,
    Share,
    Weight,
)

Steps = Annotated[int, Field(ge=0)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]


class PseudoLabels(NamedTuple):
    sets: list[SetSpec]
    batch_size: int
    weight: float = 1
    teacher: Path | None = None  # in place of the recipe's


class StageSpec(Section):
    """A subclass with a literal `method` is a method that recipes can name."""

    method: str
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
    pseudo_labelled: list[SetSpec] = []
    pseudo_labelled_batch_size: Count | None = None
    unless_init: bool = False
    average_last: Share = 0

    @property
    def scoring(self) -> Literal["prototypes", "softmax", "void"]:
        return "softmax"

    @property
    def learns_gamma(self) -> bool:
        return False

    @property
    def has_class_gammas(self) -> bool:
        return False

    @property
    def needs_trained_network(self) -> bool:
        return False

    @property
    def target_sets(self) -> list[SetSpec]:
        return []

    @property
    def unlabelled_domain(self) -> list[SetSpec]:
        """The unlabelled sets that show where the model will run."""
        return [*self.pseudo_labelled, *self.target_sets]

    @property
    def pseudo_labels(self) -> PseudoLabels:
        count = self.pseudo_labelled_batch_size or self.batch_size
        return PseudoLabels(self.pseudo_labelled, count)

    @property
    def crops_a_step(self) -> float:
        """What a step costs, in crops that pass forwards and backwards."""
        return self.batch_size + self.pseudo_labels.batch_size * bool(self.pseudo_labels.sets)

    def missing_from(self, network: NetworkSpec) -> str | None:
        """What the stage needs and this network lacks."""
        return None


class TargetStage(StageSpec):
    target: list[SetSpec] = []
    target_limit: Count | None = None
    target_batch_size: Count | None = None
    zoom: tuple[Annotated[float, Field(gt=0, le=1)], Share] = (1 / 3, 1 / 2)

    @property
    def target_sets(self) -> list[SetSpec]:
        return [s.model_copy(update={"limit": self.target_limit or s.limit}) for s in self.target]

    @property
    def crops_a_step(self) -> float:
        views = 2 * (self.target_batch_size or self.batch_size)
        return super().crops_a_step + views * bool(self.target)


class BranchWeights(Section):
    supervised: Weight = 1
    prototype_supervised: Weight = 1
    spread: Weight = 1
    doubt: Weight = 0
    distillation: Weight = 1


class BranchStage(StageSpec):
    """It trains the prototype branch beside the head."""

    weights: BranchWeights = BranchWeights()
    temperature: Positive = 0.07
    prototype_momentum: BelowOne = 0
    prototype_history: bool = True
    prototype_images: Count | None = None

    @property
    def scoring(self) -> Literal["prototypes", "softmax"]:
        return "prototypes"

    @property
    def pseudo_labels(self) -> PseudoLabels:
        return super().pseudo_labels._replace(weight=self.weights.distillation)


class TeachingStage(BranchStage, TargetStage):
    """A teacher's view of the target teaches a student's."""

    teacher_momentum: Share = 0
    class_mix: BelowOne = 0
    warm_up_steps: Steps = 0

    @property
    def has_slow_copy(self) -> bool:
        return self.teacher_momentum > 0


class SupervisedStage(StageSpec):
    method: Literal["supervised"]


class FrozenHeadStage(StageSpec):
    method: Literal["frozen_head"]

    @property
    def crops_a_step(self) -> float:
        return self.batch_size / 200  # only a small head is trained, on stored tokens

    def missing_from(self, network: NetworkSpec) -> str | None:
        is_frozen_dino = (network.name, network.frozen) == ("dinov2", "encoder")
        return None if is_frozen_dino else "network: {name: dinov2, frozen: encoder}"


class DistillationStage(BranchStage):
    method: Literal["distillation"]


class GammaSslWeights(BranchWeights):
    prototype_supervised: Weight = 0
    consistency: Weight = 1
    agreement: Weight = 0
    uniformity: Weight = 1


class GammaSslStage(TeachingStage):
    method: Literal["gamma_ssl"]
    weights: GammaSslWeights = GammaSslWeights()
    teacher: Path | None = None
    detach_head_view: bool = False
    uniformity_form: Literal["sum", "log_mean"] = "sum"
    sharpening: Positive = 1
    certainty_mask: Literal["hard", "soft", "none", "per_class"] = "hard"
    branches: Literal["unlike", "heads", "prototypes"] = "unlike"
    perturbation: Literal["zoom", "dropout"] = "zoom"

    @property
    def scoring(self) -> Literal["prototypes", "softmax"]:
        return "softmax" if self.branches == "heads" else "prototypes"

    @property
    def learns_gamma(self) -> bool:
        return bool(self.weights.consistency or self.weights.agreement)

    @property
    def has_slow_copy(self) -> bool:
        return super().has_slow_copy and self.detach_head_view and self.learns_gamma

    @property
    def has_class_gammas(self) -> bool:
        return self.certainty_mask == "per_class"

    @property
    def pseudo_labels(self) -> PseudoLabels:
        """A teacher of the stage's own labels its target, unless other sets are named."""
        sets = self.pseudo_labelled or (self.target_sets if self.teacher else [])
        count = self.pseudo_labelled_batch_size or self.target_batch_size or self.batch_size
        return PseudoLabels(sets, count, self.weights.distillation, self.teacher)

    def missing_from(self, network: NetworkSpec) -> str | None:
        lacks_dropout = self.perturbation == "dropout" and not network.dropout
        return "network.dropout above 0" if lacks_dropout else None

    @model_validator(mode="after")
    def _needs_target(self) -> "GammaSslStage":
        if (self.learns_gamma or self.teacher) and not self.target:
            raise ValueError("consistency, agreement and a teacher each need a 'target'")
        return self


class SelfTrainingWeights(BranchWeights):
    self_training: Weight = 1


class SelfTrainingStage(TeachingStage):
    method: Literal["self_training"]
    target: Annotated[list[SetSpec], Field(min_length=1)]
    weights: SelfTrainingWeights = SelfTrainingWeights()
    threshold: BelowOne = 0.9

    @property
    def needs_trained_network(self) -> bool:
        return True


class OodConStage(TargetStage):
    method: Literal["oodcon"]
    target: Annotated[list[SetSpec], Field(min_length=1)]
    objective: Literal["contrastive", "kl_uniform", "void_class"] = "contrastive"
    mixing: Literal["oodmix", "cutmix", "whole_images"] = "oodmix"
    outlier_share: Share = 0.5
    weight: Weight = 0.1
    temperature: Positive = 0.1
    rejection: BelowOne = 0.2
    sampled_pixels: Annotated[int, Field(ge=4)] = 2048

    @property
    def scoring(self) -> Literal["softmax", "void"]:
        return "void" if self.objective == "void_class" else "softmax"

    @property
    def unlabelled_domain(self) -> list[SetSpec]:
        return []  # its target is the outliers

    @property
    def crops_a_step(self) -> float:
        return super(TargetStage, self).crops_a_step  # the outliers are mixed into the crops


class MaskedSslStage(TargetStage):
    method: Literal["masked_ssl"]
    target: Annotated[list[SetSpec], Field(min_length=1)]
    weight: Weight = 1
    mask_share: Share = 0.5
    sharpening: Positive = 0.5
    perturbation: Literal["mask", "zoom"] = "mask"
    train_teacher: bool = False
    restart: bool = True
    warm_up_steps: Steps = 0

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

    def missing_from(self, network: NetworkSpec) -> str | None:
        return None if network.dropout else "network.dropout above 0"


def _by_method(kind: type[StageSpec]) -> dict[str, type[StageSpec]]:
    found = dict.fromkeys(get_args(kind.model_fields["method"].annotation), kind)
    for subclass in kind.__subclasses__():
        found |= _by_method(subclass)
    return found


STAGES = _by_method(StageSpec)
