"""The published networks: DeepLabV3+ (the thesis, §6.7) and DeepLabV3, on a ResNet."""

import segmentation_models_pytorch as smp
from torch import Tensor, nn

from training.networks.backbone import Backbone, Encoded, add_dropout
from training.networks.pyramid import RESNET18
from training.recipes.data_schema import NetworkSpec


class DeepLab(Backbone):
    multiple = 16

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        architecture = smp.DeepLabV3 if spec.name == "deeplabv3" else smp.DeepLabV3Plus
        model = architecture(
            f"tu-{spec.encoder or RESNET18}",
            encoder_weights="imagenet" if spec.pretrained else None,
            decoder_channels=spec.width,
        )
        self.encoder, self.decoder = model.encoder, model.decoder
        add_dropout(self.encoder, ("model.layer2", "model.layer3", "model.layer4"), spec.dropout)

    def stem(self) -> list[nn.Module]:
        return [self.encoder.get_submodule(name) for name in ("model.conv1", "model.bn1")]

    def forward(self, images: Tensor) -> Encoded:
        levels = self.encoder(images)
        return Encoded(self.decoder(levels), levels[2:5])
