"""A small head for "what is that?", which the class scores cannot tell from "which class?"."""

from torch import nn

from training.networks.backbone import conv_block

_WIDTH = 16
_PRIOR_LOGIT = -3.0  # unknown pixels are rare, and an even start would swamp the other losses


def unknown_head(width: int) -> nn.Sequential:
    """N×F×h×w features to the N×1×h×w logit that a pixel is none of the classes."""
    last = nn.Conv2d(_WIDTH, 1, 3, padding=1)
    assert last.bias is not None
    nn.init.constant_(last.bias, _PRIOR_LOGIT)
    return nn.Sequential(conv_block(width, _WIDTH, 1), last)
