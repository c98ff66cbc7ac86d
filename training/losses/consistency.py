"""Cross-entropy between two segmentations of the same pixels (6.10, 7.3)."""

from torch import Tensor

from training.losses.whole_batch import weighted_mean


def consistency_loss(teacher: Tensor, student_logits: Tensor, certain: Tensor) -> Tensor:
    """`teacher` is N×K×H×W probabilities; `certain` weighs each pixel and gets no gradient."""
    errors = -(teacher * student_logits.log_softmax(dim=1)).sum(dim=1)
    return weighted_mean(errors, certain.detach().float())


def sharpened(logits: Tensor, temperature: float) -> Tensor:
    """Probabilities raised to 1 / temperature and normalised again: ρ in equation 7.3."""
    return (logits / temperature).softmax(dim=1)
