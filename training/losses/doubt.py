"""Teaching the best cosine to predict whether its label is right.

γ-SSL reads certainty as agreement; where labels exist, this makes that a training signal.
"""

from torch import Tensor
from torch.nn import functional

from training.losses.whole_batch import weighted_mean
from uncert_seg_ros.perception.classes import VOID_ID

_EVEN_ODDS, _SLOPE = 0.5, 0.08


def cosine_log_odds(best: Tensor) -> Tensor:
    """The log-odds of being right that a best cosine is trained to stand for."""
    return (best - _EVEN_ODDS) / _SLOPE


def doubt_loss(cosines: Tensor, labels: Tensor, emphasis: Tensor | float = 1) -> Tensor:
    """For N×K×H×W cosines and N×H×W labels. No class is right on an unknown pixel."""
    best, chosen = cosines.max(dim=1)
    errors = functional.binary_cross_entropy_with_logits(
        cosine_log_odds(best), (chosen == labels).float(), reduction="none"
    )
    return weighted_mean(errors, (labels != VOID_ID).float() * emphasis)
