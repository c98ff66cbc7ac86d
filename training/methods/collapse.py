"""Noticing that self-supervision has stopped looking at the image (§6.5.4)."""

import torch
from torch import Tensor, nn

_RATE = 0.03
_STEPS_BEFORE_VERDICT = 50


class CollapseWatch(nn.Module):
    """Running shares of the target's predicted classes and of its certain pixels."""

    class_shares: Tensor
    certain_share: Tensor
    steps: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("class_shares", torch.zeros(classes))
        self.register_buffer("certain_share", torch.zeros(()))
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def observe(self, labels: Tensor, certain: Tensor) -> None:
        self.steps += 1
        rate, flat = (1 / self.steps).clamp_min(_RATE), labels.flatten()
        counts = torch.zeros_like(self.class_shares).index_add_(
            0, flat, torch.ones_like(flat).float()
        )
        self.class_shares.lerp_(counts / labels.numel(), rate)
        self.certain_share.lerp_(certain.float().mean(), rate)

    def verdict(self) -> str | None:
        if self.steps < _STEPS_BEFORE_VERDICT:
            return None
        if self.class_shares.max() > 0.9:
            return f"one class takes {float(self.class_shares.max()):.0%} of the target's pixels"
        if self.certain_share < 0.05:
            return f"only {float(self.certain_share):.0%} of the target's pixels are certain"
        return None
