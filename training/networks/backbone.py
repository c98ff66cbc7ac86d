"""What every backbone provides."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass
class Encoded:
    features: Tensor  # N×F×h×w, one linear layer away from the logits
    levels: list[Tensor]  # the encoder's own maps, fine to coarse
    context: list[Tensor] = field(default_factory=list)  # what a query decoder attends to

    def descriptor(self) -> Tensor:
        # Unlike a mean, pooling runs in onnxruntime's own memory layout.
        pooled = [functional.adaptive_avg_pool2d(level, 1) for level in self.levels]
        return torch.cat(pooled, dim=1).flatten(1)

    def __getitem__(self, images: slice) -> "Encoded":
        levels, context = ([x[images] for x in maps] for maps in (self.levels, self.context))
        return Encoded(self.features[images], levels, context)


class Backbone(nn.Module):
    """Maps normalised images, whose sides are multiples of `multiple`, to `Encoded`."""

    encoder: nn.Module
    multiple: int

    def stem(self) -> list[nn.Module]:
        raise NotImplementedError

    def masked(self, images: Tensor, kept_patches: Tensor) -> Encoded:
        """`kept_patches` is N×1×rows×columns, with zero for each patch to hide (7.4)."""
        return self(images * functional.interpolate(kept_patches.float(), images.shape[2:]))

    @property
    def patch_size(self) -> int:
        return min(self.multiple, 16)

    def make_head(self, width: int, classes: int) -> nn.Module:
        return LinearHead(width, classes)


class LinearHead(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.classifier = nn.Conv2d(width, classes, 1)

    def forward(self, encoded: Encoded) -> Tensor:
        return self.classifier(encoded.features)


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    exporting = torch.jit.is_tracing() or torch.compiler.is_exporting()
    if not exporting and maps.shape[2:] == size:
        return maps
    return functional.interpolate(maps, size=size, mode="bilinear", align_corners=False)


def double(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0, mode="bilinear", align_corners=False)


def conv_block(
    inputs: int, outputs: int, kernel: int = 3, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    padding = dilation * (kernel // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, 1, padding, dilation, groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def add_dropout(resnet: nn.Module, stages: tuple[str, ...], share: float) -> None:
    """Whole channels, so that one mask fits any image size. No weight changes its name."""
    for stage in stages if share else ():
        resnet.get_submodule(stage).add_module("dropout", nn.Dropout2d(share))
