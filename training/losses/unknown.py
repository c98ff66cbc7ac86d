"""Teaching the unknown head which pixels are none of the classes."""

from torch import Tensor
from torch.nn import functional

from training.losses.whole_batch import weighted_mean
from training.networks.backbone import resize
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID


def unknown_loss(logits: Tensor, labels: Tensor, emphasis: Tensor | float = 1) -> Tensor:
    """Binary cross-entropy of N×1×h×w logits on N×H×W labels. Void pixels cost nothing."""
    errors = functional.binary_cross_entropy_with_logits(
        resize(logits.float(), labels.shape[1:])[:, 0],
        (labels == UNCERTAIN_ID).float(),
        reduction="none",
    )
    return weighted_mean(errors, (labels != VOID_ID).float() * emphasis)
