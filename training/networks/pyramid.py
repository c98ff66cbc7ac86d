"""The light network: a ResNet up to stride 16 under a narrow feature pyramid."""

from typing import Any

import timm
from torch import Tensor, nn

from training.networks.backbone import Backbone, Encoded, add_dropout, conv_block, double
from training.recipes.data_schema import NetworkSpec

RESNET18 = "resnet18.a1_in1k"


class Pyramid(Backbone):
    multiple = 16

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        encoder: Any = timm.create_model(
            spec.encoder or RESNET18, spec.pretrained, features_only=True, out_indices=(1, 2, 3)
        )
        for index, blocks in enumerate(spec.blocks or (), start=1):
            encoder[f"layer{index}"] = encoder[f"layer{index}"][:blocks]
        self.encoder, width = encoder, spec.width
        add_dropout(encoder, ("layer2", "layer3"), spec.dropout)
        self.laterals = nn.ModuleList(
            conv_block(channels, width, 1) for channels in encoder.feature_info.channels()
        )
        # The encoder stops early, so dilation makes up for the field of view that it lacks.
        self.context = nn.Sequential(conv_block(width, width, 3, 2), conv_block(width, width, 3, 3))
        self.merge_middle = conv_block(width, width)
        self.merge_fine = nn.Sequential(
            conv_block(width, width, groups=width), conv_block(width, width, 1)
        )

    def stem(self) -> list[nn.Module]:
        return [self.encoder.get_submodule(name) for name in ("conv1", "bn1")]

    def forward(self, images: Tensor) -> Encoded:
        levels = self.encoder(images)
        fine, middle, coarse = (f(x) for f, x in zip(self.laterals, levels, strict=True))
        middle = self.merge_middle(middle + double(coarse + self.context(coarse)))
        return Encoded(self.merge_fine(fine + double(middle)), levels)
