"""Well-known networks that give labels alone, with random weights: speed does not need more."""

from collections.abc import Callable
from typing import Any

import torch
from segmentation_models_pytorch import DeepLabV3Plus
from torch import Tensor, nn
from torchvision.models.segmentation import lraspp_mobilenet_v3_large
from transformers import SegformerConfig, SegformerForSemanticSegmentation

from training.deployment.deployed import at_decision_size, at_frame_size
from training.networks.backbone import resize
from training.networks.segmentation import channels_first


class LabelsAlone(nn.Module):
    """`logits` gives the network's class scores at its decoder's stride."""

    def __init__(
        self, network: nn.Module, logits: Callable[[Any, Tensor], Tensor], with_our_tail: bool
    ) -> None:
        super().__init__()
        self.network, self.logits, self.with_our_tail = network, logits, with_our_tail

    def forward(self, images: Tensor) -> Tensor:
        logits = self.logits(self.network, channels_first(images))
        if self.with_our_tail:
            labels = at_frame_size(at_decision_size(logits, images).argmax(1, keepdim=True).float())
        else:
            labels = resize(logits, images.shape[1:3]).argmax(dim=1).float()
        return labels.to(torch.uint8)


def peers(classes: int) -> dict[str, tuple[nn.Module, Callable[[Any, Tensor], Tensor]]]:
    """Each takes pixels in 0 to 255, and is stopped before its own last upsampling."""

    def normalised(pixels: Tensor) -> Tensor:
        return (pixels - 115) * (1 / 58)

    return {
        "LR-ASPP on MobileNetV3-Large": (
            lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=classes),
            lambda network, x: network.classifier(network.backbone(normalised(x))),
        ),
        "SegFormer-B0": (
            SegformerForSemanticSegmentation(SegformerConfig(num_labels=classes)),
            lambda network, x: network(normalised(x)).logits,
        ),
        "DeepLabV3+ on ResNet-18": (
            DeepLabV3Plus("resnet18", encoder_weights=None, classes=classes),
            lambda network, x: network.segmentation_head[0](
                network.decoder(network.encoder(normalised(x)))
            ),
        ),
    }
