"""Finding a foreign graph's class scores, and inner maps for the descriptor."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any, Literal

import numpy as np

from uncert_seg_ros.adoption.loading import load_graph
from uncert_seg_ros.adoption.trial import Map, Trial, working_trial
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)
_STRIDES = (4, 8, 16)
_MAX_CHANNELS = 512  # of one map: the calibration grows with the square of the descriptor
_UPSAMPLERS = {"Resize", "ConvTranspose", "DepthToSpace"}
_PRODUCTS = {"Conv", "MatMul", "FusedConv", "ConvInteger", "QLinearConv", "MatMulInteger"}
_MAP_MAKERS = {
    *("Conv", "Relu", "Add", "Mul", "Clip", "HardSwish", "Transpose", "MaxPool", "FusedConv"),
    *("QLinearConv", "QLinearAdd", "QLinearMul"),
}
_DECIDERS = {"ArgMax", "Greater", "GreaterOrEqual", "Round"}
_ACTIVATIONS = {"Softmax", "LogSoftmax", "Sigmoid"}
_CARRIERS = {
    *("Cast", "Identity", "Squeeze", "Unsqueeze", "Reshape", "Transpose", "Resize", "Expand"),
    "QuantizeLinear",
}


@dataclass(frozen=True)
class Probed:
    trial: Trial
    scores: Map  # a channel for each class, or one for the second of two
    kind: Literal["logits", "softmax", "sigmoid"]
    features: list[Map]


def _sources(name: str, makers: dict[str, Any]) -> list[str]:
    """The tensors that may hold the scores behind an output, the latest first."""
    chain, node = [name], makers.get(name)
    while node is not None and node.op_type in _DECIDERS | _CARRIERS | _ACTIVATIONS:
        if node.op_type in _DECIDERS or (node.op_type == "Sigmoid" and len(chain) == 1):
            chain.clear()  # what follows has lost how sure the network is, or saturates
        chain.append(node.input[0])
        node = makers.get(node.input[0])
    return chain


def _kind(scores: Map, makers: dict[str, Any]) -> Literal["logits", "softmax", "sigmoid"]:
    values = scores.values.astype(np.float32)
    is_raw = scores.name in makers and makers[scores.name].op_type in _PRODUCTS
    if is_raw or not 0 <= values.min() <= values.max() <= 1:
        return "logits"
    return "softmax" if len(values) > 1 and np.allclose(values.sum(0), 1, atol=0.02) else "sigmoid"


def _fitting_outputs(
    trial: Trial, outputs: Sequence[str], classes: int, makers: dict[str, Any]
) -> dict[str, Map]:
    sources = {output: _sources(output, makers) for output in outputs}
    found = trial.run([*outputs, *(name for names in sources.values() for name in names)])
    for channels in (classes, 1) if classes == 2 else (classes,):
        fitting: dict[str, Map] = {}
        for output, names in sources.items():
            for scores in (m for name in names for m in trial.as_maps(name, found[name])):
                if len(scores.values) == channels and scores.values.dtype.kind == "f":
                    fitting.setdefault(output, scores)
        if fitting:
            return fitting
    shapes = ", ".join(
        f"{output} {getattr(found[names[0]], 'shape', '(no tensor)')}"
        for output, names in sources.items()
    )
    if all(
        getattr(found[names[0]], "dtype", np.dtype(float)).kind != "f" for names in sources.values()
    ):
        raise InputError(
            f"the graph gives only class ids ({shapes}), so nothing tells how sure it is: "
            "export it with its logits or probabilities, or name their tensor with --output"
        )
    raise InputError(f"no output has a map for each of the {classes} --classes: it gives {shapes}")


def _head_of(scores: Map, makers: dict[str, Any]) -> str:
    """The same for logits, their softmax, and either at another size."""
    name = scores.name
    while name in makers and makers[name].op_type in _CARRIERS | _ACTIVATIONS:
        name = makers[name].input[0]
    return name


def _class_scores(trial: Trial, classes: int, named: str, makers: dict[str, Any]) -> Map:
    graph = trial.model.graph
    if named and named not in makers:
        listed = ", ".join(output.name for output in graph.output)
        raise InputError(f"--output: the graph has no tensor {named}; its outputs are {listed}")
    outputs: list[str] = []
    for name in [named] if named else [output.name for output in graph.output]:
        is_list = name in makers and makers[name].op_type == "SequenceConstruct"
        outputs += makers[name].input if is_list else [name]
    fitting = _fitting_outputs(trial, outputs, classes, makers)
    heads = {name: _head_of(scores, makers) for name, scores in fitting.items()}
    name, *others = [name for name in fitting if "aux" not in name.lower()] or fitting
    if any(heads[other] != heads[name] for other in others):
        raise InputError(
            f"the outputs {', '.join(fitting)} each have a map for every class, and all but one "
            "may be auxiliary heads: name the main one with --output"
        )
    if len(set(heads.values())) > 1:
        log.warning(
            "of the outputs %s, it takes %s: --output names another", ", ".join(fitting), name
        )
    return fitting[name]


def _descriptor_maps(trial: Trial, classes: int, named: Sequence[str]) -> list[Map]:
    """The encoder's last map at each of a few strides. It ends at the first upsampling."""
    nodes = list(trial.model.graph.node)
    if strange := set(named) - {name for node in nodes for name in node.output}:
        raise InputError(f"--features: the graph has no tensor {', '.join(sorted(strange))}")
    after_first_map = dropwhile(lambda node: node.op_type not in _PRODUCTS, nodes)
    encoder = takewhile(lambda node: node.op_type not in _UPSAMPLERS, after_first_map)
    names = named or [node.output[0] for node in encoder if node.op_type in _MAP_MAKERS]
    maps = []
    for name, array in trial.run(names).items() if names else ():
        # A quantised map serves as it is: the calibration standardises each channel.
        if readings := sorted(trial.as_maps(name, array), key=lambda m: not m.is_planar):
            maps.append(readings[0])
        elif named:
            shape = getattr(array, "shape", "no tensor")
            raise InputError(f"--features: {name} is no map of the picture: {shape}")
    if named:
        return maps
    latest = {
        round(np.log2(found.stride)): found
        for found in maps
        if 8 <= len(found.values) <= _MAX_CHANNELS and len(found.values) != classes
    }
    wanted = [level for level in latest if 2**level in _STRIDES] or sorted(latest)[-3:]
    if not wanted:
        raise InputError(
            "no inner map of the graph suits the descriptor: name some with --features"
        )
    return [latest[level] for level in wanted]


def probe(
    path: Path, classes: int, short_side: int | None, features: Sequence[str], output: str
) -> Probed:
    trial = working_trial(load_graph(path), short_side)
    makers = {name: node for node in trial.model.graph.node for name in node.output}
    scores = _class_scores(trial, classes, output, makers)
    return Probed(trial, scores, _kind(scores, makers), _descriptor_maps(trial, classes, features))
