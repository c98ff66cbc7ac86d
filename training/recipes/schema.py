"""What a recipe may say. docs/reference.md lists the keys."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union

from pydantic import BeforeValidator, Field, model_validator

from training.recipes.data_schema import (
    ClassSpec,
    Count,
    DataSpec,
    NetworkSpec,
    Section,
    TeacherSpec,
    key,
)
from training.recipes.stages import AVERAGED, STAGES, GammaSslStage, StageSpec
from training.recipes.vocabularies import CLASS_PRESETS
from uncert_seg_ros.perception.classes import UNCERTAIN_ID

RECIPE_FORMAT_VERSION = 2

if TYPE_CHECKING:
    Stage = StageSpec
else:
    Stage = Annotated[
        Union[tuple(STAGES.values())],  # noqa: UP007
        Field(discriminator="method"),
    ]


class TrainerSpec(Section):
    accelerator: Literal["auto", "cpu", "gpu"] = key("auto", "`auto` takes a GPU if there is one")
    devices: Count = key(1, "GPUs or processes on each node")
    num_nodes: Count = key(1, "machines")
    precision: Literal["32-true", "16-mixed", "bf16-mixed"] = key("32-true", "of the arithmetic")
    workers: Annotated[int, Field(ge=0)] = key(0, "processes that draw crops")
    checkpoint_every: Count = key(100, "steps")
    log_every: Count = key(10, "steps")
    validate_every: Count | None = key(None, "steps between scores on `data.held_out`")


def _expand_preset(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value not in CLASS_PRESETS:
        raise ValueError(f"give a list of names, or one of {', '.join(CLASS_PRESETS)}")
    return list(CLASS_PRESETS[value])


class Recipe(Section):
    format_version: Literal[2] = key(2, "files of version 1 open too")
    seed: Annotated[int, Field(ge=0)] = key(0, "of every random choice")
    description: str = key("", "of the training data, for the model file")
    terms: str = key("", "of use, for the model file")
    classes: Annotated[
        list[ClassSpec],
        BeforeValidator(_expand_preset),
        Field(min_length=2, max_length=UNCERTAIN_ID),
    ] = Field(description="a list, or `street`, `cityscapes`, `idd_lite` or `suim`")
    init: Path | None = key(None, "start from a run, a model file or `street`")
    data: DataSpec = Field(description="the sets, and how they are cropped")
    network: NetworkSpec = key(NetworkSpec(), "the architecture")
    teacher: TeacherSpec | Path | None = key(
        None, "a run or its labels, or a DINOv2 to train first"
    )
    stages: Annotated[dict[Annotated[str, Field(pattern=r"^\w+$")], Stage], Field(min_length=1)] = (
        Field(description="run in order")
    )
    trainer: TrainerSpec = key(TrainerSpec(), "the hardware")

    @property
    def class_names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    @property
    def last_stage(self) -> Stage:
        return list(self.stages.values())[-1]

    @model_validator(mode="after")
    def _network_suits_stages(self) -> "Recipe":
        for name, stage in self.stages.items():
            if missing := stage.missing_from(self.network):
                raise ValueError(f"stage {name} needs {missing}")
            if stage.pseudo_labelled and not (self.teacher or stage.pseudo_labels.teacher):
                raise ValueError(
                    f"stage {name} has 'pseudo_labelled' sets, so the recipe needs a 'teacher'"
                )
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
    def _untrained_teacher_learns(self) -> "Recipe":
        first = next(iter(self.stages.values()))
        is_untrained = not self.init and isinstance(first, GammaSslStage)
        if is_untrained and "teacher_momentum" not in first.model_fields_set:
            first.teacher_momentum = AVERAGED  # type: ignore[attr-defined]
        return self

    @model_validator(mode="after")
    def _classes_differ(self) -> "Recipe":
        ids = [index if c.id is None else c.id for index, c in enumerate(self.classes)]
        colours = [c.colour for c in self.classes if c.colour]
        for what, values in (("name", self.class_names), ("id", ids), ("colour", colours)):
            if len(set(values)) < len(values):
                raise ValueError(f"two classes have the same {what}")
        return self
