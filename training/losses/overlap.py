"""One less the soft IoU, in which a small class counts as much as a large one."""

import torch
from torch import Tensor

from training.losses.whole_batch import sum_over_ranks
from uncert_seg_ros.perception.classes import UNCERTAIN_ID


def overlap_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over the classes in the batch, for N×K×H×W logits and N×H×W labels."""
    classes = torch.arange(logits.shape[1], device=labels.device)
    truth = (labels[:, None] == classes[:, None, None]).float()
    predicted = logits.contiguous().softmax(dim=1) * (labels < UNCERTAIN_ID)[:, None]
    sums = torch.stack([x.sum(dim=(0, 2, 3)) for x in (predicted * truth, predicted, truth)])
    shared, predicted_area, true_area = sum_over_ranks(sums)
    iou = shared / (predicted_area + true_area - shared).clamp_min(1e-6)
    present = true_area > 0
    return ((1 - iou) * present).sum() / present.sum().clamp_min(1)
