"""Grey image and sparse depth in; a Gaussian's mean and log-variance out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.networks.backbone import add_dropout, conv_block, resize

_METRES = 10.0  # keeps inputs and outputs near 1


def gaussian_loss(mean: Tensor, log_variance: Tensor, depth: Tensor) -> Tensor:
    valid = depth > 0
    errors = (mean - depth) ** 2 * torch.exp(-log_variance) + log_variance
    return (errors * valid).sum() / valid.sum().clamp_min(1)


def filled(sparse: Tensor) -> Tensor:
    """Each pixel takes the mean of the measurements in the smallest window that has any."""
    dense = torch.full_like(sparse, 2 * _METRES)
    sums = torch.cat([sparse, (sparse > 0).float()], dim=1)
    for window in (32, 8, 2):
        pooled = resize(functional.avg_pool2d(sums, window, ceil_mode=True), sparse.shape[2:])
        dense = torch.where(
            pooled[:, 1:] > 1e-6, pooled[:, :1] / pooled[:, 1:].clamp_min(1e-6), dense
        )
    return dense


class LightDepth(nn.Module):
    """It corrects a plain interpolation, which a short schedule could not first learn."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(nn.AvgPool2d(2), conv_block(a, b), conv_block(b, b), nn.Dropout2d(p))
            for a, b, p in ((3, 16, 0), (16, 32, dropout), (32, 48, dropout))
        )
        self.up = nn.ModuleList([conv_block(80, 32), conv_block(48, 16)])
        self.out = nn.Conv2d(16, 2, 3, padding=1)

    def forward(self, grey: Tensor, sparse: Tensor) -> tuple[Tensor, Tensor]:
        rough = filled(sparse)
        maps = [torch.cat([grey / 64 - 2, (rough / _METRES).log(), 10 * (sparse > 0)], dim=1)]
        for block in self.down:
            maps.append(block(maps[-1].contiguous(memory_format=torch.channels_last)))
        top = maps.pop()
        for block, skip in zip(self.up, maps[:0:-1], strict=True):
            top = block(torch.cat([resize(top, skip.shape[2:]), skip], dim=1))
        change, log_variance = resize(self.out(top).float(), grey.shape[2:]).split(1, dim=1)
        return rough * (1 + 0.1 * change), 2 * (log_variance + (rough / _METRES).log())


class BlendingDepth(nn.Module):
    """At each pixel it blends the interpolation with the nearest and farthest depths around it.

    It sees only their ratios, so what it learns of edges holds at any range.
    """

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.fine = nn.Sequential(nn.Conv2d(7, 16, 4, 2, 1), nn.ReLU(), conv_block(16, 16))
        self.coarse = nn.Sequential(
            nn.AvgPool2d(2),
            conv_block(16, 32),
            nn.Dropout2d(dropout),
            conv_block(32, 32, dilation=2),
            conv_block(32, 16, 1),
        )
        self.out = nn.Sequential(conv_block(16, 16), nn.Conv2d(16, 7, 3, padding=1))

    def forward(self, grey: Tensor, sparse: Tensor) -> tuple[Tensor, Tensor]:
        rough, measured = filled(sparse), sparse > 0
        candidates = [rough]
        for signed in (torch.where(measured, 1 / sparse, 0), sparse):
            for window in (7, 13):
                extreme = functional.max_pool2d(signed, (window, 1), 1, (window // 2, 0))
                extreme = functional.max_pool2d(extreme, (1, window), 1, (0, window // 2))
                depth = extreme if signed is sparse else 1 / extreme
                candidates.append(torch.where(extreme > 0, depth, rough))
        stacked = torch.cat(candidates, dim=1)
        ratios = torch.cat([stacked[:, 1:], torch.where(measured, sparse, rough)], dim=1) / rough
        inputs = torch.cat([5 * ratios.log(), 3.0 * measured, grey / 128 - 1], dim=1)
        fine = self.fine(inputs.contiguous(memory_format=torch.channels_last))
        outputs = self.out(fine + resize(self.coarse(fine), fine.shape[2:])).float().contiguous()
        shares, change, log_variance = resize(outputs, grey.shape[2:]).split([5, 1, 1], dim=1)
        mean = (shares.softmax(dim=1) * stacked).sum(dim=1, keepdim=True) * (1 + 0.01 * change)
        return mean, 2 * (log_variance + (rough / _METRES).log())


class ResNetDepth(nn.Module):
    """A ResNet-34 encoder and decoder with skips, trained from scratch."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        import segmentation_models_pytorch as smp

        self.unet = smp.Unet("resnet34", encoder_weights=None, in_channels=2, classes=2)
        add_dropout(self.unet.encoder, ("layer2", "layer3", "layer4"), dropout)

    def forward(self, grey: Tensor, sparse: Tensor) -> tuple[Tensor, Tensor]:
        height, width = grey.shape[2:]
        inputs = torch.cat([grey / 64 - 2, sparse / _METRES], dim=1)
        outputs = self.unet(functional.pad(inputs, (0, -width % 32, 0, -height % 32))).float()
        mean, log_variance = outputs[..., :height, :width].split(1, dim=1)
        return _METRES * mean, log_variance
