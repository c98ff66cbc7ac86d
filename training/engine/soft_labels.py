"""A trained network's soft labels for unlabelled images, computed once and kept on disk."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from training.data.pool import ImagePool
from training.engine.checkpoints import Checkpoint, load_checkpoint
from training.networks.backbone import resize
from training.networks.frames import best_device, frame_tensor
from training.networks.segmentation import SegmentationNetwork
from training.recipes.schema import Recipe
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import staged


def _fingerprint(teacher: Checkpoint, pool: ImagePool) -> str:
    digest = hashlib.sha256()
    for tensor in teacher.weights.values():
        digest.update(tensor.numpy().tobytes())
    for image, _ in pool:
        digest.update(image.tobytes())
    return digest.hexdigest()[:16]


def _probabilities(network: SegmentationNetwork, image: np.ndarray, short_side: int) -> Tensor:
    logits = network.logits(frame_tensor(image, network, short_side))[:, : network.classes]
    return resize(logits.float(), image.shape[:2])[0].softmax(dim=0).permute(1, 2, 0)


@torch.no_grad()
def label_with_teacher(pool: ImagePool, checkpoint: Path, recipe: Recipe, cache: Path) -> None:
    """Give `pool` the softmax of the teacher's head, in 255ths. A stopped pass resumes."""
    teacher = load_checkpoint(checkpoint)
    if teacher.recipe.class_names != recipe.class_names:
        raise InputError(f"the teacher {checkpoint} was trained on other classes than the recipe's")
    pool.soft_labels = cache / _fingerprint(teacher, pool)
    device = torch.device("cpu") if recipe.trainer.accelerator == "cpu" else best_device()
    network = teacher.network().to(device)
    in_bfloat16 = recipe.trainer.precision == "bf16-mixed"
    for index, (image, _) in enumerate(tqdm(pool, "soft labels", leave=False, disable=None)):
        path = pool.soft_labels / f"{index}.npy"
        if not path.exists():
            with torch.autocast(device.type, torch.bfloat16, enabled=in_bfloat16):
                soft = _probabilities(network, image, teacher.recipe.data.size)
            with staged(path) as draft:
                np.save(draft, (255 * soft).round().byte().contiguous().cpu().numpy())
