"""`uncert-seg adopt`: a model file from any segmentation graph."""

import argparse
import csv
import logging
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from uncert_seg_ros import arguments
from uncert_seg_ros.calibration.score_fitting import (
    Labelled,
    accuracy_map,
    gamma_for_errors,
    score_range,
)
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.metrics.tally import PixelCounter, Tally
from uncert_seg_ros.ownership import owned_file
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, class_colour
from uncert_seg_ros.perception.model_file import ModelFile, ModelInfo
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.replay.labels import NO_MATCH
from uncert_seg_ros.replay.options import ReplayOptions
from uncert_seg_ros.replay.stretch import Stretch
from uncert_seg_ros.workflows.describe import describe_model

log = logging.getLogger(__name__)
_UNFITTED_GAMMA = 0.6


@dataclass(frozen=True)
class AdoptOptions:
    classes: Sequence[str]
    mean: Sequence[float]
    std: Sequence[float]
    bgr: bool = False
    features: Sequence[str] = ()
    images: Path | None = None


def _listed_classes(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} must be UTF-8 text, with a class on each line") from error
    # A spreadsheet adds quotes and empty cells.
    rows = (",".join(cells).strip(" \t,;") for cells in csv.reader(text.splitlines()))
    lines = [row for row in rows if row and not row.startswith("#")]
    numbered = {line: re.fullmatch(r"(\d+)(?:\.0+)?[\s:,;]+(.+)", line) for line in lines}
    by_id = {int(found[1]): found[2] for found in numbered.values() if found}
    if not by_id:
        return lines
    if plain := [line for line, found in numbered.items() if not found]:
        raise InputError(f"{path} numbers some lines, but not {plain[0]!r}: number all or none")
    if sorted(by_id) != list(range(len(lines))):
        raise InputError(f"{path} must number its classes from 0, each once")
    return [by_id[index] for index in range(len(lines))]


def class_names(given: Sequence[str]) -> list[str]:
    """The names themselves, or one text file with a name on each line."""
    names = _listed_classes(Path(given[0]).expanduser()) if len(given) == 1 else list(given)
    if not 2 <= len(set(names)) == len(names) <= UNCERTAIN_ID:
        raise InputError(
            f"--classes needs 2 to {UNCERTAIN_ID} names, each once, in the graph's order"
        )
    return names


def _unfitted(path: Path, wanted: AdoptOptions, input_size: int | None) -> ModelFile:
    if not find_spec("onnx"):
        raise InputError("adopt needs the onnx package: pip install onnx")
    from uncert_seg_ros.adoption.probing import probe
    from uncert_seg_ros.adoption.wrapping import wrapped

    names = class_names(wanted.classes)
    if not all(
        0 <= mean <= 1 and 0 < std <= 1 for mean, std in zip(wanted.mean, wanted.std, strict=True)
    ):
        raise InputError("--mean and --std are for pixels in 0 to 1: divide yours by 255")
    found = probe(path, len(names), input_size, wanted.features)
    training = {
        "method": "adopted",
        "description": f"whatever {path.name} was",
        "score": "softmax probability",
        "gamma_from": "a default: no labels were given",
        "features": list(found.layout.maps),
    }
    info = ModelInfo(
        names,
        [class_colour(name, index) for index, name in enumerate(names)],
        min(found.size),
        found.multiple,
        "probability",
        _UNFITTED_GAMMA,
        (1 / len(names) - 0.01, 1.01),
        training,
        fixed_size=list(found.size) if found.is_fixed else None,
    )
    graph = wrapped(found.model, found.layout, len(names), wanted.mean, wanted.std, wanted.bgr)
    return ModelFile.from_graph(graph, info)


def _fitted(segmenter: Segmenter, images: Path, options: ReplayOptions) -> ModelFile:
    info = segmenter.model.info

    def labelled() -> Iterator[Labelled]:
        recording = options.open(images)
        labels = options.open_labels(recording, info.class_names)
        assert labels is not None
        return ((*pair, np.arange(256)) for pair in Stretch().labelled(recording, labels))

    tally: Tally | None = None
    count, frames = PixelCounter.of_model(info), 0
    for rgb, truth, _ in labelled():
        found, frames = segmenter(rgb), frames + 1
        own = count(truth, found.labels, found.score)
        tally = tally + own if tally else own
    if tally is None or not tally.histogram.any():
        raise InputError(NO_MATCH)
    figures, commonest = tally.figures(), tally.confusion.sum(axis=1).max() / tally.confusion.sum()
    measured = ", ".join(f"{name} {figures[name]:.3f}" for name in ("accuracy", "miou", "auroc"))
    log.warning("on %d labelled frames: %s", frames, measured)
    if figures["accuracy"] < commonest:
        raise InputError(
            f"its accuracy is {figures['accuracy']:.2f}, and one class alone would give "
            f"{commonest:.2f}: check --classes, --label-map, --mean, --std and --bgr"
        )
    gamma = gamma_for_errors(tally.histogram, info.score_kind)
    return segmenter.model.changed(
        gamma=gamma,
        score_range=score_range(tally.histogram, info.score_kind, gamma),
        accuracy_map=accuracy_map(segmenter, labelled(), frames),
        training=info.training | {"gamma_from": f"{frames} labelled frames ({measured})"},
    )


def adopt(path: Path, out: Path, options: ReplayOptions, wanted: AdoptOptions) -> ModelFile:
    if out.suffix != ".onnx" or out.resolve() == path.resolve():
        raise InputError(f"--out must name a new .onnx file, not {out}")
    if (wanted.images is None) != (options.labels is None):
        raise InputError("--labels needs --images, the frames that they label, and the reverse")
    parameters = Parameters.of(options.parameters)
    with owned_file(out, "adopt", options.overwrite) as draft:
        model = _unfitted(path, wanted, parameters.node.input_size or None)
        segmenter = Segmenter(model, open_backend(model, parameters.backend))
        if wanted.images:
            model = _fitted(segmenter, wanted.images, options)
        else:
            log.warning(
                "without --images and --labels, the accuracy is unchecked, γ is a default, and the "
                "expected accuracy is not fitted"
            )
        model.write(draft)
    return model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", type=Path, metavar="THEIRS.onnx")
    parser.add_argument(
        "--classes", nargs="+", required=True, metavar="NAME", help="or a text file of them"
    )
    for name in ("mean", "std"):
        parser.add_argument(
            f"--{name}",
            nargs=3,
            type=float,
            required=True,
            metavar=tuple("RGB"),
            help="for pixels in 0 to 1",
        )
    parser.add_argument("--out", type=Path, required=True, help="the new model file")
    parser.add_argument("--bgr", action="store_true", help="the graph takes blue first")
    parser.add_argument(
        "--features", nargs="+", default=[], metavar="TENSOR", help="inner maps for the descriptor"
    )
    parser.add_argument(
        "--images", type=Path, metavar="INPUT", help="the frames that --labels labels"
    )
    for add_options in (
        arguments.overwrite_option,
        arguments.label_options,
        arguments.input_options,
        arguments.running_options,
    ):
        add_options(parser)


def run(args: Namespace) -> None:
    wanted = AdoptOptions(args.classes, args.mean, args.std, args.bgr, args.features, args.images)
    print(describe_model(adopt(args.graph, args.out, arguments.given_options(args), wanted)))
    print(f"next: uncert-seg calibrate DRIVE… --model {args.out} --out SITE.onnx")
