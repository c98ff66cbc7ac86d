"""What an adaptation's recipe may say."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from training.recipes.data_schema import Count, Positive, Section, Share, Weight, key
from training.recipes.reading import validated
from uncert_seg_ros.support.files import read_yaml


class AdaptationRecipe(Section):
    format_version: Literal[1] = 1
    seed: Annotated[int, Field(ge=0)] = key(0, "Seeds every random choice.")
    steps: Count = key(400, "Steps of training, unless `minutes` is set.")
    minutes: Positive | None = key(None, "Train for this long instead.")
    frames: Annotated[int, Field(ge=1, le=400)] = key(
        160, "The most unlabelled frames that the teacher labels."
    )
    batch_size: Annotated[int, Field(ge=1, le=256)] = key(2, "Frames in a step.")
    crop: Annotated[int, Field(ge=64, le=4096)] = key(
        512, "A side that has more pixels is cropped."
    )
    learning_rate: Positive = key(5e-4, "The highest rate of the decoder.")
    encoder_rate_scale: Weight = key(0.3, "The encoder's rate, as a share of that.")
    classifier_rate_scale: Weight = key(4, "The same for the layers that name the class.")
    pull: Weight = key(4, "Weight decay towards the old weights.")
    label_weight: Weight = key(0.5, "Of the labels, against the teacher.")
    unknown_weight: Weight = key(1.5, "Of the pasted things, against the teacher.")
    labelled_share: Share = key(0.3, "Of the frames in a step: with labels.")
    rehearsed_share: Share = key(0.2, "Of them: rendered streets.")
    jitter: Share = key(0.2, "The strength of the colour changes.")
    most_roll: Annotated[float, Field(ge=0, le=45)] = key(
        40, "Degrees by which the teacher may level frames."
    )
    minutes_to_replace: Weight = key(30, "Less footage only widens the ODD.")

    @classmethod
    def read(cls, path: Path | None, changes: dict[str, Any]) -> "AdaptationRecipe":
        return validated(cls, (read_yaml(path) if path else {}) | changes, str(path or "a flag"))
