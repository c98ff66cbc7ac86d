"""Building the network that a recipe describes."""

from torch import nn

from training.networks.backbone import Backbone
from training.networks.segmentation import SegmentationNetwork
from training.networks.unknown_head import unknown_head
from training.recipes.data_schema import NetworkSpec
from training.recipes.schema import Recipe
from uncert_seg_ros.support.errors import InputError, one_line

_LEAST_SIZE_TO_HALVE = 256  # in smaller frames, blocks of 2×2 pixels spoil too many outlines


def _backbone(spec: NetworkSpec) -> Backbone:
    # Each library takes seconds to import, so only the one in use is.
    if spec.name in ("deeplabv3", "deeplabv3plus"):
        from training.networks.deeplab import DeepLab

        return DeepLab(spec)
    if spec.name == "dinov2":
        from training.networks.dino import Dino

        return Dino(spec)
    if spec.name == "mobile":
        from training.networks.mobile import Mobile

        return Mobile(spec)
    from training.networks.pyramid import Pyramid

    return Pyramid(spec)


def build_network(recipe: Recipe, download: bool = True) -> SegmentationNetwork:
    """`download=False` skips the pretrained weights, for a checkpoint that replaces them."""
    spec = recipe.network.model_copy(update={"pretrained": recipe.network.pretrained and download})
    try:
        backbone = _backbone(spec)
    except (OSError, RuntimeError, LookupError, AttributeError) as error:
        raise InputError(f"network.encoder cannot be loaded: {one_line(error)}") from error
    if recipe.data.crop % backbone.multiple:
        raise InputError(f"data.crop must be a multiple of {backbone.multiple} for {spec.name}")
    if spec.spectral_norm:
        for layer in list(backbone.encoder.modules()):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.utils.parametrizations.spectral_norm(layer)
    last = recipe.last_stage
    network = SegmentationNetwork(backbone, spec.width, len(recipe.classes), last.scoring)
    if spec.unknown_head:
        network.unknown = unknown_head(spec.width)
    if spec.learnt_prototypes:
        network.branch.learn_prototypes()
    network.has_class_gammas = last.has_class_gammas
    network.decides_at_half_size = recipe.data.size >= _LEAST_SIZE_TO_HALVE
    if spec.frozen != "nothing":
        network.freeze(backbone.stem() if spec.frozen == "stem" else [backbone.encoder])
    return network
