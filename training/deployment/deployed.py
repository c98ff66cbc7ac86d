"""A network as it runs on the robot: frames in; labels, score, descriptor and chances out."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.networks.backbone import Encoded, resize
from training.networks.sampled import Sampled, entropy
from training.networks.segmentation import SegmentationNetwork, channels_first
from uncert_seg_ros.calibration.chances import ChanceMap

Network = SegmentationNetwork | Sampled
_COSINE_TO_LOGIT = 10  # only a start: the chance map brings its own temperature
_MAX_LOGIT = 80  # float32 holds its exponential


def members_of(network: Network) -> list[SegmentationNetwork]:
    return [module for module in network.modules() if isinstance(module, SegmentationNetwork)]


def knows_unknown(network: Network) -> bool:
    return all(m.unknown is not None or m.scoring == "void" for m in members_of(network))


def at_decision_size(maps: Tensor, images: Tensor) -> Tensor:
    """Half the frame's sides: at full size, upsampling and deciding take a fifth of the pass."""
    return resize(maps, (images.shape[1] // 2, images.shape[2] // 2))


def at_frame_size(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=2.0, mode="nearest")[:, 0]


def _encoded_by_each(members: list[SegmentationNetwork], images: Tensor) -> list[Encoded]:
    encoded, weight = [members[0].encode(images)], next(members[0].parameters())
    for member in members[1:]:
        decode = getattr(member.backbone, "decode_levels", None)
        if decode and next(member.parameters()) is weight:  # another dropout mask of the first
            encoded.append(decode(encoded[0].levels))
        else:
            encoded.append(member.encode(images))
    return encoded


def _softmax(logits: Tensor) -> Tensor:
    """Spelt out, as onnxruntime's own is four times slower over channels."""
    odds = (logits - logits.amax(dim=1, keepdim=True)).exp()
    return odds / odds.sum(dim=1, keepdim=True)


def _unknown_logit(network: SegmentationNetwork, encoded: Encoded) -> Tensor:
    if network.unknown is None:
        known, void = network.head(encoded).split([network.classes, 1], dim=1)
        return void - known.logsumexp(dim=1, keepdim=True)
    hidden, last = network.unknown.children()
    assert isinstance(last, nn.Conv2d)
    # The same as `last`, whose one output a runtime would pad to 8 or 16.
    kernels = last.weight.transpose(0, 1)
    each = functional.conv2d(hidden(encoded.features), kernels, None, 1, 1, 1, last.in_channels)
    return functional.conv2d(each, torch.ones_like(last.weight[:, :, :1, :1]), last.bias)


class Deployed(nn.Module):
    """Its labels are float. The chances sum to 1, with that of an unknown thing last."""

    chance_matrix: Tensor
    chance_bias: Tensor

    def __init__(self, network: Network, chance_map: ChanceMap | None = None) -> None:
        super().__init__()
        self.network, self.chance_map = network, chance_map or ChanceMap.identity(network.classes)
        self.by_cosine = getattr(network, "scoring", None) == "prototypes"
        self.halves = members_of(network)[0].decides_at_half_size
        matrix = self.chance_map.matrix * (_COSINE_TO_LOGIT if self.by_cosine else 1)
        self.register_buffer("chance_matrix", torch.tensor(matrix)[:, :, None, None])
        self.register_buffer("chance_bias", torch.tensor(self.chance_map.bias))

    def class_maps(self, images: Tensor) -> tuple[Tensor, list[Encoded]]:
        """At the decoder's stride: cosines, logits, or several networks' mean probabilities."""
        network, members = self.network, members_of(self.network)
        encoded = _encoded_by_each(members, channels_first(images))
        if isinstance(network, Sampled):
            logits = (m.head(e)[:, : m.classes] for m, e in zip(members, encoded, strict=True))
            first, *others = map(_softmax, logits)
            return sum(others, first) / len(members), encoded
        maps = network.branch(encoded[0].features) if self.by_cosine else network.head(encoded[0])
        return maps, encoded

    def to_decide_on(self, maps: Tensor, images: Tensor) -> Tensor:
        return at_decision_size(maps, images) if self.halves else resize(maps, images.shape[1:3])

    def to_frame(self, planes: Tensor) -> Tensor:
        return at_frame_size(planes) if self.halves else planes[:, 0]

    def decide(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """As the network's own `decide`, with the channel axis kept."""
        network, classes = self.network, self.network.classes
        if isinstance(network, Sampled):
            return maps.argmax(1, keepdim=True), 1 - entropy(maps)[:, None] / math.log(classes)
        if network.scoring == "void":
            return maps[:, :classes].argmax(1, keepdim=True), 1 - _softmax(maps)[:, classes:]
        labels = maps.argmax(1, keepdim=True)
        best = maps.gather(1, labels)
        if not self.by_cosine:
            return labels, 1 / (maps - best).exp().sum(dim=1, keepdim=True)
        if network.has_class_gammas:
            return labels, best - network.branch.gamma_offsets[labels]
        return labels, best

    def _chances(self, maps: Tensor, encoded: list[Encoded]) -> Tensor:
        network = self.network
        if isinstance(network, Sampled):
            maps = maps.clamp_min(1e-12).log()
        elif network.scoring == "void":
            maps = maps[:, : network.classes]
        logits = functional.conv2d(maps, self.chance_matrix, self.chance_bias)
        if self.by_cosine:  # these are bounded, which spares the search for the largest
            odds = logits.clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()
        else:
            odds = (logits - logits.amax(dim=1, keepdim=True)).exp()
        total = odds.sum(dim=1, keepdim=True)
        if not knows_unknown(network):
            return odds / total
        first, *others = map(_unknown_logit, members_of(network), encoded)
        slope = self.chance_map.unknown_slope / len(encoded)
        logit = sum(others, first) * slope + self.chance_map.unknown_shift
        return torch.cat([odds * ((-logit).sigmoid() / total), logit.sigmoid()], dim=1)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        images = images.float()  # in TensorRT only a cast may read uint8, or its shape
        return self.outputs(images, *self.class_maps(images))

    def outputs(self, images: Tensor, maps: Tensor, encoded: list[Encoded]) -> tuple[Tensor, ...]:
        labels, score = self.decide(self.to_decide_on(maps, images))
        planes = self.to_frame(labels.float()), self.to_frame(score)
        return *planes, encoded[0].descriptor(), self._chances(maps, encoded)
