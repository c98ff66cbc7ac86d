"""Cross-entropy on labelled pixels (6.11)."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from training.losses.whole_batch import weighted_mean
from training.networks.backbone import resize
from uncert_seg_ros.perception.classes import UNCERTAIN_ID


def supervised_loss(
    logits: Tensor, labels: Tensor, class_weights: Tensor, emphasis: Tensor | float = 1
) -> Tensor:
    """Logits are upsampled to the labels. A batch of void and unknown pixels costs zero."""
    known = labels < UNCERTAIN_ID
    labels = labels.long() * known
    planes = resize(logits.float(), labels.shape[1:]).contiguous()  # a CPU's softmax wants planes
    errors = functional.cross_entropy(planes, labels, reduction="none")
    return weighted_mean(errors, class_weights[labels] * known * emphasis)


def rare_class_weights(pixels: np.ndarray, largest: float) -> np.ndarray:
    """The root of how much rarer than average each class is, from 1 up to `largest`."""
    return np.clip(np.sqrt(pixels.mean() / np.maximum(pixels, 1)), 1, largest).astype(np.float32)
