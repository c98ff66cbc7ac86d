"""What a recipe may say of its data, its augmentation, its network and its teacher."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Byte = Annotated[int, Field(ge=0, le=255)]
Rgb = tuple[Byte, Byte, Byte]
Side = Annotated[int, Field(ge=28, le=4096)]
Width = Annotated[int, Field(ge=8, multiple_of=8)]


def key(default: object, description: str) -> Any:
    """A key of a recipe, with the words that docs/reference.md gives it."""
    return Field(default, description=description)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class ClassSpec(Section):
    name: Annotated[str, Field(min_length=1)] = Field(description="the class")
    id: Annotated[int, Field(ge=0, le=65535)] | None = key(
        None, "its value in grey masks; default: its place in the list"
    )
    colour: Rgb | None = key(None, "its colour in masks and pictures")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class SetSpec(Section):
    name: str = Field(description="a public set, `folder` or `rendered`")
    split: str = key("train", "such as `train`, `val` or `test`")
    root: Path | None = key(None, "its folder; default: NAME under `data.root`")
    weight: Positive = key(1, "how often each of its images is drawn")
    limit: Count | None = key(None, "use this many images, evenly spread")
    rename: dict[str, str] = key({}, "its class names to the recipe's, or to `void`")
    trusted: list[str] = key([], "the only classes that its masks tell apart")
    unknown_ids: list[int] = key([], "ids in its masks that mark an unknown thing")
    unknown_subject: bool = key(False, "pseudo-labelled: each photo is of one unknown thing")
    images: Path | None = key(None, "`folder`: the images")
    masks: Path | None = key(None, "`folder`: a folder, `.zip` or COCO `.json`")
    val_share: Share = key(0, "`folder`: hold out this share, in whole sub-folders")
    void_ids: list[int] = key([255], "`folder`: ids of unlabelled pixels")
    void_colours: list[Rgb] = key([], "`folder`: colours of unlabelled pixels")
    first_mask: Annotated[int, Field(ge=0)] | None = key(
        None, "`folder`: the number in the first frame's mask"
    )
    masks_drawn_on: Literal["unset", "upright", "stored"] = key(
        "unset", "`folder`: for images that EXIF turns"
    )
    bit_depth: Annotated[int, Field(ge=0, le=16)] = key(
        0, "`folder`: the bits that 16-bit images use"
    )
    frames: Count = key(40, "`rendered`: how many")
    near_people: Share = key(0, "`rendered`: share of frames with a near person")
    from_pavement: Share = key(0, "`rendered`: share of frames seen from the pavement")
    weather: str = key("clear", "`rendered`: `clear`, `fog`, `night`, `glare` or `dirt`")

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
    root: Path | None = key(None, "where public sets are; default: `$UNCERT_SEG_DATA`")
    source: Annotated[list[SetSpec], Field(min_length=1)] = Field(
        description="labelled sets to train on"
    )
    held_out: list[SetSpec] = key([], "labelled sets that export fits γ and the chances on")
    calibration: list[SetSpec] = key([], "more frames from inside the ODD, for export")
    size: Side = key(224, "a frame's shorter side, in pixels")
    crop: Side = key(160, "a training crop's side, in pixels")
    scales: tuple[Positive, Positive] = key((0.75, 1.5), "the range of random scaling")
    jitter: Share = key(0.3, "the strength of random colour changes")
    class_centred_crops: Share = key(0, "share of crops placed on an evenly chosen class")

    @model_validator(mode="after")
    def _has_its_own_masks(self) -> "DataSpec":
        if any(spec.unknown_subject for spec in (*self.source, *self.held_out)):
            raise ValueError("'unknown_subject' needs a teacher: put that set in 'pseudo_labelled'")
        return self


class NetworkSpec(Section):
    name: Literal["pyramid", "mobile", "deeplabv3", "deeplabv3plus", "dinov2"] = key(
        "pyramid", "the architecture"
    )
    encoder: str | None = key(None, "a timm or transformers name")
    pretrained: bool = key(True, "start from the encoder's published weights")
    width: Width = key(64, "the decoder's channels")
    blocks: tuple[Count, Count, Count] | None = key(
        None, "`pyramid`: blocks in each of its three stages"
    )
    query_decoder: bool = key(True, "`dinov2`: one query for each class, or a linear head")
    frozen: Literal["nothing", "stem", "encoder"] = key("nothing", "the part that is not trained")
    dropout: Annotated[float, Field(ge=0, lt=1)] = key(0, "share of channels dropped")
    spectral_norm: bool = key(False, "normalise the encoder's weights")
    learnt_prototypes: bool = key(True, "learn the prototypes, in place of class means")
    unknown_head: bool = key(False, "add a head for the chance of an unknown thing")


class AugmentSpec(Section):
    """Each share is of the labelled crops."""

    strong_colours: Share = key(0, "one of seven effects, and a wide turn of the hue")
    strong_student_colours: Share = key(0, "the same for the student's target view")
    strong_teacher_colours: Share = key(0, "the same for the teacher's target view")
    corruptions: Share = key(0, "haze, darkness, blur, noise and tilt")
    dense_fog: Share = key(0, "fog; what it hides is unknown")
    ground: list[str] = key([], "the classes of flat ground")
    paint: Share = key(0, "letters, arrows and stripes on the ground")
    tar: Share = key(0, "sealed cracks and patches on the ground")
    manhole_covers: Share = key(0, "lids and grates on the ground")
    shadows: Share = key(0, "broad shadows on the ground")
    dappled_shade: Share = key(0, "the shade of leaves on the ground")
    sidesteps: Share = key(0, "shear the ground, as if the camera moved sideways")
    rare_classes: list[str] = key([], "classes to paste from another crop")
    rare_share: Share = key(0.5, "share of crops that get them")
    instances: Share = key(0, "paste whole objects, with their label")
    near_instances: Share = key(0, "paste from `instance_sets`, taller than the crop")
    instance_classes: list[str] = key([], "classes whose objects are cut from the source's masks")
    instance_sets: dict[str, list[SetSpec]] = key({}, "sets of PNG cut-outs, by class")
    outliers: list[SetSpec] = key([], "photos to cut unknown things from")
    large_outliers: Share = key(0, "paste a large unknown thing")
    small_outliers: Share = key(0, "paste small unknown things")
    whole_image_outliers: Share = key(0, "replace the crop by an outlier's photo")
    blanks: Share = key(0, "cover or garble a part, which is unknown")
    turned: Share = key(0, "turn the crop over, which makes it unknown")

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> "AugmentSpec":
        if self.instances and not (self.instance_classes or self.instance_sets):
            raise ValueError("'instances' needs 'instance_classes' or 'instance_sets'")
        if self.near_instances and not any(self.instance_sets.values()):
            raise ValueError("'near_instances' needs 'instance_sets'")
        for name in ("paint", "tar", "manhole_covers", "shadows", "dappled_shade", "sidesteps"):
            if getattr(self, name) and not self.ground:
                raise ValueError(f"'{name}' needs 'ground': name the classes of flat ground there")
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

    source: list[SetSpec] = key([], "its labelled sets; default: the recipe's")
    encoder: str | None = key(None, "a transformers name; default: DINOv2-S")
    pretrained: bool = key(True, "start from the encoder's published weights")
    fine_tune: bool = key(False, "train the encoder too, which needs a GPU")
    width: Width = key(64, "the decoder's channels")
    size: Side = key(364, "a frame's shorter side, in pixels")
    crop: Side = key(224, "a training crop's side, a multiple of 14")
    steps: Count = key(600, "training steps")
    batch_size: Count = key(8, "crops in a step")
    augment: AugmentSpec = key(AugmentSpec(), "as a stage's; it needs `fine_tune`")

    @model_validator(mode="after")
    def _sees_what_is_augmented(self) -> "TeacherSpec":
        if self.augment != AugmentSpec() and not self.fine_tune:
            raise ValueError("a frozen teacher sees each frame once, so 'augment' needs fine_tune")
        return self
