"""What an adaptation's recipe may say."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from training.recipes.data_schema import Count, Positive, Section, Share, Weight
from training.recipes.reading import validated
from uncert_seg_ros.support.files import read_yaml


class AdaptationRecipe(Section):
    format_version: Literal[1] = 1
    seed: Annotated[int, Field(ge=0)] = Field(0, description="Seeds every random choice.")
    steps: Count = Field(300, description="Steps of training, unless `minutes` is set.")
    minutes: Positive | None = Field(None, description="Train for this long instead.")
    frames: Annotated[int, Field(ge=1, le=400)] = Field(
        120, description="The most unlabelled frames that the teacher labels."
    )
    batch_size: Annotated[int, Field(ge=2, le=256)] = Field(4, description="Crops in a step.")
    crop: Annotated[int, Field(ge=64, le=1024)] = Field(224, description="Their side in pixels.")
    learning_rate: Positive = Field(1e-3, description="The highest rate of the decoder.")
    encoder_rate_scale: Weight = Field(0.3, description="The encoder's rate, as a share of that.")
    pull: Weight = Field(10, description="Weight decay towards the old weights, and not to zero.")
    label_weight: Weight = Field(0.5, description="Of the labels, against the teacher.")
    unknown_weight: Weight = Field(1.5, description="Of the pasted things, against the teacher.")
    labelled_share: Share = Field(0.3, description="Of the crops: from frames with labels.")
    rehearsed_share: Share = Field(0.2, description="Of the crops: from rendered streets.")
    jitter: Share = Field(0.2, description="The strength of the colour changes.")
    most_roll: Annotated[float, Field(ge=0, le=45)] = Field(
        40, description="Degrees by which the teacher may turn a drive's frames level."
    )
    minutes_to_replace: Weight = Field(
        30, description="From this much footage on, the ODD is replaced and not widened."
    )
    own_track: bool = Field(False, description="Ground that the robot drove over is drivable.")

    @classmethod
    def read(cls, path: Path | None, changes: dict[str, Any]) -> "AdaptationRecipe":
        return validated(cls, (read_yaml(path) if path else {}) | changes, str(path or "a flag"))
