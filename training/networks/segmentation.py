"""The network that every method trains, and how it turns images into labels and a score."""

from typing import Literal

import torch
from torch import Tensor, nn

from training.networks.backbone import Backbone, Encoded, resize
from training.networks.prototypes import PrototypeBranch

Scoring = Literal["prototypes", "softmax", "void"]


class SegmentationNetwork(nn.Module):
    """Images are N×3×H×W RGB in 0 to 255. `gamma` is NaN until a method learns it."""

    gamma: Tensor
    pixel_mean: Tensor
    pixel_scale: Tensor

    def __init__(self, backbone: Backbone, width: int, classes: int, scoring: Scoring) -> None:
        super().__init__()
        self.backbone, self.classes, self.scoring = backbone, classes, scoring
        self.head = backbone.make_head(width, classes + (scoring == "void"))
        self.branch = PrototypeBranch(width, classes)
        self.unknown: nn.Module | None = None
        self.has_class_gammas = False
        self.decides_at_half_size = False  # once it is exported
        self.frozen: list[nn.Module] = []
        self.register_buffer("gamma", torch.tensor(float("nan")))
        imagenet = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
        self.register_buffer("pixel_mean", imagenet[0].view(1, 3, 1, 1), persistent=False)
        self.register_buffer("pixel_scale", 1 / imagenet[1].view(1, 3, 1, 1), persistent=False)

    def freeze(self, modules: list[nn.Module]) -> None:
        self.frozen += [module.requires_grad_(False) for module in modules]

    def forget_gamma(self) -> None:
        self.gamma.fill_(torch.nan)
        self.branch.gamma_offsets.zero_()

    def train(self, mode: bool = True) -> "SegmentationNetwork":
        super().train(mode)
        for module in self.frozen:
            module.eval()
        return self

    def normalised(self, images: Tensor) -> Tensor:
        return (images - self.pixel_mean) * self.pixel_scale

    def encode(self, images: Tensor, kept_patches: Tensor | None = None) -> Encoded:
        if kept_patches is None:
            return self.backbone(self.normalised(images))
        return self.backbone.masked(self.normalised(images), kept_patches)

    def logits(self, images: Tensor) -> Tensor:
        return self.head(self.encode(images))

    def decide(
        self, encoded: Encoded, size: tuple[int, ...], scoring: Scoring | None = None
    ) -> tuple[Tensor, Tensor]:
        """N×H×W labels and scores; a higher score is more confident."""
        scoring = scoring or self.scoring
        if scoring == "prototypes":
            score, labels = resize(self.branch(encoded.features), size).max(dim=1)
            if self.has_class_gammas:
                score = score - self.branch.gamma_offsets[labels]
            return labels, score
        logits = resize(self.head(encoded).float(), size)
        known = logits[:, : self.classes]
        if scoring == "void":
            return known.argmax(dim=1), 1 - logits.softmax(dim=1)[:, self.classes]
        return known.argmax(dim=1), known.softmax(dim=1).amax(dim=1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        encoded = self.encode(images)
        return *self.decide(encoded, images.shape[2:]), encoded.descriptor()


def channels_first(images: Tensor) -> Tensor:
    """N×H×W×3 uint8 to the network's input; the memory stays channels-last, which is faster."""
    return images.float().permute(0, 3, 1, 2)
