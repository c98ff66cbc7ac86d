"""A model file as a network that can be trained, and that network's weights back in the file."""

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from training.engine.warm_start import GRAPH_PREFIX, SPARE_WEIGHTS, graph_weights
from training.networks.backbone import Encoded
from training.networks.build import build_network
from training.networks.segmentation import SegmentationNetwork
from training.recipes.reading import parse_recipe
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError

COSINE_TO_LOGIT = 10
_NEVER = -20.0  # the logit of an unknown thing, for a network without that head


def network_of(model: ModelFile) -> SegmentationNetwork:
    info = model.info
    if SPARE_WEIGHTS not in info.training:
        raise InputError(
            "this model keeps no trainable weights, because it is adopted, FP16, an ensemble or "
            "an older export: adapt an FP32 export of its run, or only calibrate it"
        )
    content = {
        "classes": info.class_names,
        "network": info.training["recipe"]["network"],
        "data": {"source": ["rendered"], "size": info.input_size, "crop": info.input_size},
        "stages": {"unused": {"method": "supervised", "steps": 1}},
    }
    network = build_network(parse_recipe(content, "the model's recipe"), download=False)
    network.scoring = "prototypes" if info.score_kind == "cosine" else "softmax"
    own = network.state_dict()
    weights = {name: x for name, x in graph_weights(model.content).items() if name in own}
    if any(x.shape != own[name].shape for name, x in weights.items()):
        raise InputError("a model with a void class cannot be adapted: train it with a recipe")
    network.load_state_dict(weights, strict=False)  # the graph lacks the branch that is not used
    network.gamma.fill_(info.gamma)
    return network.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def logits_of(network: SegmentationNetwork, encoded: Encoded) -> Tensor:
    """N×(K+1)×h×w: those of the classes, as they are deployed, and that of an unknown thing."""
    if network.scoring == "prototypes":
        classes = COSINE_TO_LOGIT * network.branch(encoded.features)
    else:
        classes = network.head(encoded)
    if network.unknown is None:
        return torch.cat([classes, torch.full_like(classes[:, :1], _NEVER)], dim=1)
    return torch.cat([classes, network.unknown(encoded.features)], dim=1)


def with_weights(model: ModelFile, network: SegmentationNetwork) -> ModelFile:
    """The graph keeps its map of the chances, which only labelled frames could fit again."""
    proto = onnx.load_from_string(model.content)
    graph, used = proto.graph, graph_weights(model.content)
    new = {GRAPH_PREFIX + name: x for name, x in network.state_dict().items() if name in used}
    for node in [node for node in graph.node if node.output[0] in new]:
        graph.node.remove(node)  # an Identity, behind which equal tensors were kept once
    for tensor in [tensor for tensor in graph.initializer if tensor.name in new]:
        graph.initializer.remove(tensor)
    graph.initializer.extend(numpy_helper.from_array(x.cpu().numpy(), n) for n, x in new.items())
    changed = model.changed(torch_program_sha256=None, other_sizes=None, calibration=None)
    return ModelFile.from_graph(proto.SerializeToString(), changed.info)
