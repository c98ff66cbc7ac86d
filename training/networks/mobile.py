"""MobileNetV3-Large under a separable feature pyramid that ends at stride 4."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.networks.backbone import Backbone, Encoded, conv_block, double
from training.recipes.data_schema import NetworkSpec

MOBILENET = "mobilenetv3_large_100.ra_in1k"


def _separable(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    spatial = conv_block(inputs, inputs, kernel, groups=inputs)
    return nn.Sequential(spatial, conv_block(inputs, outputs, 1))


class _Depthwise(nn.Conv2d):
    """It trains in FP32 on a CPU, where its backward pass in bfloat16 is five times as slow."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.is_cuda or maps.dtype != torch.bfloat16 or not maps.requires_grad:
            return super().forward(maps)
        with torch.autocast("cpu", enabled=False):
            return super().forward(maps.float()).bfloat16()


class _PooledExcitation(nn.Module):
    """timm's squeeze-and-excite with a pool for its mean, which onnxruntime runs in its layout."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.conv_reduce, self.conv_expand = original.conv_reduce, original.conv_expand

    def forward(self, maps: Tensor) -> Tensor:
        squeezed = self.conv_reduce(functional.adaptive_avg_pool2d(maps, 1)).relu()
        return maps * functional.hardsigmoid(self.conv_expand(squeezed))


class Mobile(Backbone):
    multiple = 32
    encoder: nn.ModuleList

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        whole: Any = timm.create_model(spec.encoder or MOBILENET, spec.pretrained)
        stages, width = whole.blocks, spec.width
        for block in (block for stage in stages for block in stage):
            if hasattr(getattr(block, "se", None), "conv_reduce"):
                block.se = _PooledExcitation(block.se)
        # The seventh stage only widens the features for ImageNet's classifier.
        finest = nn.Sequential(whole.conv_stem, whole.bn1, stages[0], stages[1])
        self.encoder = nn.ModuleList([finest, stages[2], nn.Sequential(*stages[3:5]), stages[5]])
        channels = [stages[index][-1].conv_pwl.out_channels for index in (1, 2, 4, 5)]
        self.laterals = nn.ModuleList(
            conv_block(inputs, outputs, 1)
            for inputs, outputs in zip(channels, (width, 96, 128, 192), strict=True)
        )
        self.whole = nn.Sequential(nn.Conv2d(channels[-1], 192, 1), nn.ReLU())
        # One for each level, so that each can be given a fixed mask.
        self.dropouts = nn.ModuleList(
            nn.Dropout2d(spec.dropout) if spec.dropout and level else nn.Identity()
            for level in range(4)
        )
        self.merges = nn.ModuleList(
            [
                _separable(width, width),
                nn.Sequential(_separable(96, 96), _separable(96, width)),
                nn.Sequential(_separable(128, 128, 5), _separable(128, 96, 5)),
                _separable(192, 128, 5),
            ]
        )
        for conv in self.modules():
            is_depthwise = type(conv) is nn.Conv2d and conv.groups > 1
            if is_depthwise and (conv.kernel_size, conv.stride) != ((3, 3), (1, 1)):
                conv.__class__ = _Depthwise

    def stem(self) -> list[nn.Module]:
        """All up to stride 4, where a backward pass costs the most."""
        return [self.encoder[0]]

    def forward(self, images: Tensor) -> Encoded:
        levels, maps = [], images
        for stage in self.encoder:
            levels.append(maps := stage(maps))
        return self.decode_levels(levels)

    def decode_levels(self, levels: list[Tensor]) -> Encoded:
        """All the dropout is in here, so MC dropout's samples can share the encoder's pass."""
        maps = levels[-1]
        scene = self.whole(functional.adaptive_avg_pool2d(maps, 1))
        maps = self.merges[3](self.laterals[3](self.dropouts[3](maps)) + scene)
        for level in (2, 1, 0):
            lateral = self.laterals[level](self.dropouts[level](levels[level]))
            maps = self.merges[level](lateral + double(maps))
        return Encoded(maps, levels)
