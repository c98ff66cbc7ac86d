"""A teacher's labels for unlabelled sets, computed once and kept on disk.

Each pixel's label is drawn from the teacher's softmax. In expectation its losses are those of the
soft labels, and it is an ordinary mask, which every method and augmentation takes.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.attention import SDPBackend, sdpa_kernel
from tqdm import tqdm

from training.data.image_set import ImageSet, Sample
from training.data.subjects import with_unknown_subject
from training.engine.checkpoints import load_checkpoint
from training.networks.backbone import resize
from training.networks.frames import device_for, in_precision_of
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.data_schema import TeacherSpec
from training.recipes.schema import Recipe
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID
from uncert_seg_ros.perception.scaling import network_size, scale_image, scale_nearest
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import staged, write_json

LABELS_FORMAT_VERSION = 1
_GPU_BATCH = 32
# cuDNN's attention builds a plan for each new shape, and photos come in many.
_ATTENTION_FOR_ANY_SHAPE = [
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]
_SURE = 0.7  # around an unknown subject, much is neither a class nor that subject
LABELS_INDEX = "teacher_labels.json"


def teacher_recipe(recipe: Recipe, spec: TeacherSpec) -> Recipe:
    stage = {
        "method": "supervised" if spec.fine_tune else "frozen_head",
        "steps": spec.steps,
        "batch_size": spec.batch_size,
        "learning_rate": 1e-3 if spec.fine_tune else 3e-3,
        "encoder_rate_scale": 0.03,
        "weight_decay": 0.05,
        "schedule": "one_cycle",
        "max_class_weight": 2.5,
        "overlap_weight": 0.5,
        "loss_stride": 2,
        "augment": spec.augment.model_dump(),
    }
    network = {
        "name": "dinov2",
        "encoder": spec.encoder,
        "pretrained": spec.pretrained,
        "frozen": "stem" if spec.fine_tune else "encoder",
        "query_decoder": False,
        "learnt_prototypes": False,
        "dropout": 0.1,
        "width": spec.width,
        "unknown_head": spec.augment.has_unknown,
    }
    scales = (0.8, 1.3) if spec.fine_tune else (1, 1)
    data = recipe.data.model_dump() | {"size": spec.size, "crop": spec.crop, "scales": scales}
    data["source"] = spec.source or recipe.data.source
    changes = {"data": data, "network": network, "stages": {"teacher": stage}}
    return Recipe.model_validate(recipe.model_dump(exclude={"init", "teacher"}) | changes)


def label_name(sample: Sample, unknown_subject: bool = False) -> str:
    """By the picture's content, so that the labels outlast a move or a renaming."""
    content = sample.path.read_bytes() if sample.path else sample.read_image().tobytes()
    return f"{hashlib.sha256(content).hexdigest()[:24]}{'_subject' * unknown_subject}.png"


def _read_labels(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image)


def _refined(path: Path, coarse: Sample, to_classes: np.ndarray, trusted: list[int]) -> np.ndarray:
    """Where the teacher sees one of the trusted classes, the set's own mask says which."""
    labels = _read_labels(path)
    return np.where(
        np.isin(labels, trusted), to_classes[scale_nearest(coarse.labels(), labels.shape)], labels
    )


def _only(path: Path, trusted: list[int]) -> np.ndarray:
    """A teacher of streets is sure that a lake is road, so its other classes are dropped."""
    labels = _read_labels(path)
    return np.where(np.isin(labels, [*trusted, UNCERTAIN_ID]), labels, np.uint8(VOID_ID))


@torch.no_grad()
def drawn_labels(
    network: SegmentationNetwork, frames: np.ndarray, unknown_subject: bool = False
) -> np.ndarray:
    """For N×H×W×3 frames, at half their size. A teacher with an unknown head also draws 254."""
    encoded = network.encode(channels_first(torch.tensor(frames, device=network.gamma.device)))
    size = frames.shape[1] // 2, frames.shape[2] // 2
    chances = resize(network.head(encoded)[:, : network.classes].float(), size).softmax(dim=1)
    # By the picture, so that a pass that was stopped goes on with the same labels.
    rolls = [
        np.random.default_rng(int(x[::4].sum())).random((2, *size), np.float32) for x in frames
    ]
    dice = torch.tensor(np.stack(rolls), device=chances.device)
    labels = (chances.cumsum(dim=1)[:, :-1] < dice[:, :1]).sum(dim=1).byte()
    if network.unknown is not None:
        unknown = resize(network.unknown(encoded.features).float(), size).sigmoid()[:, 0]
        labels[dice[:, 1] < unknown] = UNCERTAIN_ID
    if not unknown_subject:
        return labels.cpu().numpy()
    around = labels.masked_fill(chances.amax(dim=1) < _SURE, VOID_ID).cpu().numpy()
    return np.stack(list(map(with_unknown_subject, around, encoded.levels[-1].permute(0, 2, 3, 1))))


def _write_labels(path: Path, labels: np.ndarray) -> None:
    with staged(path) as draft:
        Image.fromarray(labels).save(draft)


def _label(
    missing: dict[Path, Sample],
    unknown_subject: bool,
    network: SegmentationNetwork,
    side: int,
    recipe: Recipe,
) -> None:
    device, paths = network.gamma.device, list(missing)
    at_once = _GPU_BATCH if device.type == "cuda" else 1

    def frame(path: Path) -> np.ndarray:
        rgb = missing[path].read_image()
        return scale_image(rgb, network_size(rgb.shape[:2], side, network.backbone.multiple))

    def label(frames: dict[Path, np.ndarray]) -> None:
        labels = drawn_labels(network, np.stack(list(frames.values())), unknown_subject)
        list(threads.map(_write_labels, frames, labels))

    mixed = in_precision_of(recipe)
    starts = range(0, len(paths), at_once)
    by_shape: dict[tuple[int, ...], dict[Path, np.ndarray]] = defaultdict(dict)
    with ThreadPoolExecutor() as threads, mixed, sdpa_kernel(_ATTENTION_FOR_ANY_SHAPE):
        for first in tqdm(starts, "the teacher's labels", leave=False, disable=None):
            some = paths[first : first + at_once]
            for path, rgb in zip(some, threads.map(frame, some), strict=True):
                by_shape[rgb.shape][path] = rgb
                if len(by_shape[rgb.shape]) == at_once:
                    label(by_shape.pop(rgb.shape))
        for frames in by_shape.values():
            label(frames)


def _labels_folder(teacher: Path, out: Path) -> Path:
    if (teacher / LABELS_INDEX).is_file():
        return teacher
    checkpoint, digest = load_checkpoint(teacher), hashlib.sha256()
    for tensor in checkpoint.weights.values():
        digest.update(tensor.numpy().tobytes())
    folder = out / "taught" / digest.hexdigest()[:16]
    index = {"format_version": LABELS_FORMAT_VERSION, "classes": checkpoint.recipe.class_names}
    write_json(folder / LABELS_INDEX, index)
    return folder


def pseudo_labelled_sets(
    sets: Sequence[ImageSet], teacher: Path, recipe: Recipe, out: Path
) -> list[ImageSet]:
    """`teacher` is a run, or the labels that one made earlier. A stopped pass resumes."""
    teacher = teacher.expanduser()
    folder = _labels_folder(teacher, out)
    index = json.loads((folder / LABELS_INDEX).read_bytes())
    if index["format_version"] > LABELS_FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer release: upgrade uncert_seg_ros")
    if index["classes"] != recipe.class_names:
        raise InputError(f"the teacher {teacher} was trained on other classes than the recipe's")

    def labelled(image_set: ImageSet) -> ImageSet:
        spec, classes, samples = image_set.spec, recipe.class_names, []
        table = image_set.to_classes(classes) if spec.trusted else None
        trusted = list(map(classes.index, spec.trusted))
        for sample in image_set.samples:
            path = folder / label_name(sample, spec.unknown_subject)
            if table is None:
                read = partial(_read_labels, path)
            elif spec.unknown_subject:
                read = partial(_only, path, trusted)
            else:
                read = partial(_refined, path, sample, table, trusted)
            samples.append(replace(sample, read_labels=read, mask_path=path, model_labelled=True))
        return ImageSet(spec.model_copy(update={"rename": {}, "trusted": []}), samples, classes)

    @cache
    def network_and_side() -> tuple[SegmentationNetwork, int]:
        checkpoint = load_checkpoint(teacher)
        return checkpoint.network().to(device_for(recipe)), checkpoint.recipe.data.size

    found = list(map(labelled, sets))
    for image_set in found:
        files = ((x.mask_path, x) for x in image_set.samples)
        missing = {path: sample for path, sample in files if path and not path.exists()}
        if missing and folder == teacher:
            first = next(iter(missing.values()))
            raise InputError(
                f"{teacher} has no labels for {len(missing)} image(s), such as "
                f"{first.path or first.name}: give the teacher's run instead"
            )
        if missing:
            _label(missing, image_set.spec.unknown_subject, *network_and_side(), recipe)
    return found
