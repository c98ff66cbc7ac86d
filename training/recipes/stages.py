"""The keys of each method's stage, and all that the engine needs to know about that method."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import Field, field_validator, model_validator

from training.recipes.data_schema import (
    AugmentSpec,
    Count,
    NetworkSpec,
    Positive,
    Section,
    SetSpec,
    Share,
    Weight,
    key,
)

Steps = Annotated[int, Field(ge=0)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Zoom = tuple[Annotated[float, Field(gt=0, le=1)], Share]
AVERAGED = 0.99  # a teacher's momentum


class PseudoLabels(NamedTuple):
    sets: list[SetSpec]
    batch_size: int
    weight: float = 1
    teacher: Path | None = None  # in place of the recipe's


class StageSpec(Section):
    """A subclass with a literal `method` is a method that recipes can name."""

    method: str = Field(description="the training method")
    steps: Count = Field(description="steps of AdamW")
    batch_size: Count = key(8, "source crops in a step")
    learning_rate: Positive = key(5e-4, "the highest rate")
    encoder_rate_scale: Positive = key(1, "the encoder's rate, as a share of that")
    weight_decay: Weight = key(0.01, "AdamW's")
    schedule: Literal["constant", "one_cycle"] = key("constant", "of the learning rate")
    max_class_weight: Annotated[float, Field(ge=1)] = key(
        1, "the most that a rare class is weighted"
    )
    overlap_weight: Weight = key(0, "of a soft-IoU loss")
    loss_stride: Count = key(1, "take losses at every nth pixel")
    max_gradient_norm: Positive | None = key(None, "clip the gradient to this")
    exposure_weight: Weight = key(0.5, "of a flat softmax on unknown pixels")
    unknown_weight: Weight = key(3, "of the unknown head's loss")
    augment: AugmentSpec = key(AugmentSpec(), "changes to the crops")
    pseudo_labelled: list[SetSpec] = key([], "unlabelled sets that the `teacher` labels")
    pseudo_labelled_batch_size: Count | None = key(None, "their crops in a step")
    unless_init: bool = key(False, "skip this stage if there is an `init`")
    average_last: Share = key(0, "keep the mean weights of this last share of steps")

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
    target: list[SetSpec] = key([], "unlabelled sets")
    target_limit: Count | None = key(None, "use this many images of each")
    target_batch_size: Count | None = key(None, "their crops in a step")
    zoom: Zoom = key((1 / 3, 1 / 2), "the zoomed view's side, as shares of the crop's")

    @property
    def target_sets(self) -> list[SetSpec]:
        return [s.model_copy(update={"limit": self.target_limit or s.limit}) for s in self.target]

    @property
    def crops_a_step(self) -> float:
        views = 2 * (self.target_batch_size or self.batch_size)
        return super().crops_a_step + views * bool(self.target)


class BranchWeights(Section):
    supervised: Weight = key(1, "labels, for the head")
    prototype_supervised: Weight = key(1, "labels, for the prototype branch")
    spread: Weight = key(1, "keeps prototypes apart")
    doubt: Weight = key(1, "the best cosine learns whether its label is right")
    distillation: Weight = key(1, "the pseudo-labelled crops")


class BranchStage(StageSpec):
    """It trains the prototype branch beside the head."""

    weights: BranchWeights = key(BranchWeights(), "of the losses")
    temperature: Positive = key(0.1, "of the cosines")
    prototype_momentum: BelowOne = key(0, "class means: the earlier mean's share")
    prototype_history: bool = key(True, "class means: an absent class keeps its last")
    prototype_images: Count | None = key(None, "class means: from this many crops")

    @property
    def scoring(self) -> Literal["prototypes", "softmax"]:
        return "prototypes"

    @property
    def pseudo_labels(self) -> PseudoLabels:
        return super().pseudo_labels._replace(weight=self.weights.distillation)


class TeachingStage(BranchStage, TargetStage):
    """A teacher's view of the target teaches a student's."""

    zoom: Zoom = key((0.6, 0.9), "the zoomed view's side, as shares of the crop's")
    augment: AugmentSpec = key(
        AugmentSpec(strong_student_colours=1), "`strong_student_colours` is 1 here"
    )
    teacher_momentum: Share = key(
        AVERAGED, "the teacher's weights: 0 the student's, 1 frozen, else averaged"
    )
    class_mix: BelowOne = key(0, "share of target crops with source classes pasted in")
    warm_up_steps: Steps = key(100, "the target's losses rise over these steps")

    @field_validator("augment", mode="before")
    @classmethod
    def _strong_student_colours(cls, given: Any) -> Any:
        return {"strong_student_colours": 1} | given if isinstance(given, dict) else given

    @property
    def has_slow_copy(self) -> bool:
        return self.teacher_momentum > 0

    @property
    def has_frozen_teacher(self) -> bool:
        return self.has_slow_copy and self.teacher_momentum == 1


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
    consistency: Weight = key(1, "the branch follows the head on certain pixels")
    agreement: Weight = key(
        2, "the best cosine learns whether the head agrees; twice `consistency`"
    )
    uniformity: Weight = key(0, "spreads the target's features")

    @model_validator(mode="after")
    def _agreement_follows(self) -> "GammaSslWeights":
        if "agreement" not in self.model_fields_set:
            self.agreement = 2 * self.consistency
        return self


class GammaSslStage(TeachingStage):
    method: Literal["gamma_ssl"]
    weights: GammaSslWeights = key(GammaSslWeights(), "of the losses")
    teacher_momentum: Share = key(
        1, f"1 freezes the teacher; {AVERAGED} by default in a first stage without `init`"
    )
    teacher: Path | None = key(None, "a run that pseudo-labels the target")
    detach_head_view: bool = key(
        True, "false: the head's view trains the encoder, and is the student's own"
    )
    uniformity_form: Literal["sum", "log_mean"] = key("log_mean", "`sum` is the printed equation")
    sharpening: Positive = key(1, "the temperature of the head's softmax")
    certainty_mask: Literal["hard", "soft", "none", "per_class"] = key(
        "hard", "which pixels the consistency loss takes"
    )
    branches: Literal["unlike", "heads", "prototypes"] = key("unlike", "the two that are compared")
    perturbation: Literal["zoom", "dropout"] = key("zoom", "how the two views differ")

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
    self_training: Weight = key(1, "the teacher's confident labels")


class SelfTrainingStage(TeachingStage):
    method: Literal["self_training"]
    target: Annotated[list[SetSpec], Field(min_length=1)] = Field(description="unlabelled sets")
    weights: SelfTrainingWeights = key(SelfTrainingWeights(), "of the losses")
    threshold: BelowOne = key(0.9, "the softmax from which a label is used")

    @property
    def needs_trained_network(self) -> bool:
        return True


class OodConStage(TargetStage):
    method: Literal["oodcon"]
    target: Annotated[list[SetSpec], Field(min_length=1)] = Field(description="outlier photos")
    objective: Literal["contrastive", "kl_uniform", "void_class"] = key(
        "contrastive", "the loss on outliers"
    )
    mixing: Literal["oodmix", "cutmix", "whole_images"] = key("oodmix", "how outliers are pasted")
    outlier_share: Share = key(0.5, "the chance that a crop is an outlier's")
    weight: Weight = key(0.1, "of the objective")
    temperature: Positive = key(0.1, "of the contrastive loss")
    rejection: BelowOne = key(0.2, "share of outliers dropped as label noise")
    sampled_pixels: Annotated[int, Field(ge=4)] = key(2048, "for the contrastive loss")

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
    target: Annotated[list[SetSpec], Field(min_length=1)] = Field(description="unlabelled sets")
    weight: Weight = key(1, "of the consistency loss")
    mask_share: Share = key(0.5, "of the patches")
    sharpening: Positive = key(0.5, "the temperature of the teacher's softmax")
    perturbation: Literal["mask", "zoom"] = key("mask", "how the student's view differs")
    train_teacher: bool = key(False, "false: the teacher is frozen")
    restart: bool = key(True, "the student begins from the foundation weights")
    warm_up_steps: Steps = key(0, "the consistency loss rises over these steps")

    @property
    def learns_gamma(self) -> bool:
        return True

    @property
    def needs_trained_network(self) -> bool:
        return True


class DropoutDistillationStage(StageSpec):
    method: Literal["dropout_distillation"]
    samples: Count = key(8, "dropout samples in the mean")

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
