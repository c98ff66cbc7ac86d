"""Cross-entropy on labelled pixels (6.11)."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from training.losses.whole_batch import weighted_mean
from training.networks.backbone import resize
from uncert_seg_ros.perception.classes import VOID_ID


def supervised_loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """Logits are upsampled to the labels. An all-void batch costs zero."""
    labels, known = labels.long(), labels != VOID_ID
    errors = functional.cross_entropy(
        resize(logits.float(), labels.shape[1:]), labels, ignore_index=VOID_ID, reduction="none"
    )
    return weighted_mean(errors, class_weights[labels * known] * known)


def rare_class_weights(pixels: np.ndarray, largest: float) -> np.ndarray:
    """The root of how much rarer than average each class is, from 1 up to `largest`."""
    return np.clip(np.sqrt(pixels.mean() / np.maximum(pixels, 1)), 1, largest).astype(np.float32)
