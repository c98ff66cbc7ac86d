"""A teacher's labels for unlabelled sets, computed once and kept on disk.

Each pixel's label is drawn from the teacher's softmax. In expectation its losses are those of the
soft labels, and it is an ordinary mask, which every method and augmentation takes.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from training.data.image_set import ImageSet, Sample
from training.engine.checkpoints import load_checkpoint
from training.networks.backbone import resize
from training.networks.frames import device_for, frame_tensor
from training.networks.segmentation import SegmentationNetwork
from training.recipes.schema import Recipe, TeacherSpec
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import staged, write_json

LABELS_FORMAT_VERSION = 1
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
    }
    network = {
        "name": "dinov2",
        "encoder": spec.encoder,
        "pretrained": spec.pretrained,
        "frozen": "stem" if spec.fine_tune else "encoder",
        "query_decoder": False,
        "dropout": 0.1,
    }
    scales = (0.8, 1.3) if spec.fine_tune else (1, 1)
    data = recipe.data.model_dump() | {"size": spec.size, "crop": spec.crop, "scales": scales}
    changes = {"data": data, "network": network, "stages": {"teacher": stage}}
    return Recipe.model_validate(recipe.model_dump(exclude={"init", "teacher"}) | changes)


def label_name(sample: Sample) -> str:
    """By the picture's content, so that the labels outlast a move or a renaming."""
    content = sample.path.read_bytes() if sample.path else sample.read_image().tobytes()
    return f"{hashlib.sha256(content).hexdigest()[:24]}.png"


def _read_labels(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image)


@torch.no_grad()
def drawn_labels(network: SegmentationNetwork, image: np.ndarray, short_side: int) -> np.ndarray:
    frame = frame_tensor(image, network, short_side)
    logits = network.logits(frame)[:, : network.classes].float()
    chances = (
        resize(logits, tuple(side // 2 for side in frame.shape[2:]))[0].softmax(dim=0).cpu().numpy()
    )
    dice = np.random.default_rng(int(image.sum())).random(chances.shape[1:])
    return (chances.cumsum(axis=0)[:-1] < dice).sum(axis=0).astype(np.uint8)


def _label(missing: dict[Path, Sample], teacher: Path, recipe: Recipe) -> None:
    checkpoint = load_checkpoint(teacher)
    device = device_for(recipe)
    network = checkpoint.network().to(device)
    for path, sample in tqdm(missing.items(), "the teacher's labels", leave=False, disable=None):
        with torch.autocast(device.type, torch.bfloat16, recipe.trainer.precision == "bf16-mixed"):
            labels = drawn_labels(network, sample.read_image(), checkpoint.recipe.data.size)
        with staged(path) as draft:
            Image.fromarray(labels).save(draft)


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


def taught_sets(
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

    def labelled(sample: Sample) -> Sample:
        path = folder / label_name(sample)
        read = partial(_read_labels, path)
        return replace(sample, read_labels=read, mask_path=path, model_labelled=True)

    taught = [
        ImageSet(
            s.spec.model_copy(update={"rename": {}}),
            list(map(labelled, s.samples)),
            recipe.class_names,
        )
        for s in sets
    ]
    samples = (sample for s in taught for sample in s.samples)
    missing = {x.mask_path: x for x in samples if x.mask_path and not x.mask_path.exists()}
    if missing and folder == teacher:
        first = next(iter(missing.values()))
        raise InputError(
            f"{teacher} has no labels for {len(missing)} image(s), such as "
            f"{first.path or first.name}: give the teacher's run instead"
        )
    if missing:
        _label(missing, teacher, recipe)
    return taught
