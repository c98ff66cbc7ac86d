"""`uncert-seg adopt`: a model file from any segmentation graph."""

import argparse
import logging
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from uncert_seg_ros.adoption.class_lists import class_names
from uncert_seg_ros.calibration.chances import ChanceMap, fit_class_chances
from uncert_seg_ros.calibration.score_fitting import (
    Labelled,
    accuracy_map,
    gamma_for_errors,
    score_range,
)
from uncert_seg_ros.commands import arguments
from uncert_seg_ros.commands.describe import describe_model
from uncert_seg_ros.metrics.tally import PixelCounter, Tally
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.classes import class_colour
from uncert_seg_ros.perception.model_file import ModelFile, ModelInfo
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.labels import NO_MATCH
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.recordings.stretch import Stretch
from uncert_seg_ros.support.errors import InferenceError, InputError
from uncert_seg_ros.support.ownership import owned_file
from uncert_seg_ros.synthetic.street_renderer import render_street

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
    output: str = ""


def _unfitted(
    path: Path, wanted: AdoptOptions, input_size: int | None
) -> tuple[ModelFile, Callable[[ChanceMap], bytes]]:
    """With the function that wraps the graph again, once its chances are calibrated."""
    if not find_spec("onnx"):
        raise InputError("adopt needs the onnx package: pip install onnx")
    from uncert_seg_ros.adoption.probing import probe
    from uncert_seg_ros.adoption.wrapping import Normalisation, wrapped

    names = class_names(wanted.classes)
    if not all(
        0 <= mean <= 1 and 0 < std <= 1 for mean, std in zip(wanted.mean, wanted.std, strict=True)
    ):
        raise InputError("--mean and --std are for pixels in 0 to 1: divide yours by 255")
    found = probe(path, len(names), input_size, wanted.features, wanted.output)
    trial = found.trial
    if trial.takes_raw_pixels and (any(wanted.mean) or len(set(wanted.std)) > 1):
        log.warning(
            "the graph takes %s, so it gets pixels in 0 to 255: --mean and --std are not used",
            trial.input_type,
        )
    if len(found.scores.values) == 1:
        log.warning("its one channel is taken as %r, and the rest as %r", names[1], names[0])
    training = {
        "method": "adopted",
        "description": f"whatever {path.name} was",
        "score": "softmax probability",
        "gamma_from": "a default: no labels were given",
        "features": [feature.name for feature in found.features],
        "output": found.scores.name,
    }
    info = ModelInfo(
        names,
        [class_colour(name, index) for index, name in enumerate(names)],
        min(trial.size),
        trial.multiple,
        "probability",
        _UNFITTED_GAMMA,
        (1 / len(names) - 0.01, 1.01),
        training,
        fixed_size=list(trial.size) if trial.multiple == 1 else None,
        has_chances=True,
    )
    wrap = partial(wrapped, found, Normalisation(wanted.mean, wanted.std, wanted.bgr))
    return ModelFile.from_graph(wrap(ChanceMap.identity(len(names))), info), wrap


def _check_gives_numbers(segmenter: Segmenter, path: Path) -> None:
    frame = segmenter.prepare(render_street(0, 0).rgb)
    outputs = segmenter.run(frame)
    try:
        segmenter.finish(frame, outputs)
    except InferenceError as error:
        raise InputError(
            f"{path} gives NaN or infinite values on an ordinary picture: check its weights, "
            "--mean and --std; an FP16 graph may overflow"
        ) from error


def _fitted(
    segmenter: Segmenter, wrap: Callable[[ChanceMap], bytes], images: Path, options: ReplayOptions
) -> ModelFile:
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
    model, record = segmenter.model, {"gamma_from": f"{frames} labelled frames ({measured})"}
    if chance_map := fit_class_chances(segmenter, (x[:2] for x in labelled()), frames):
        model = ModelFile.from_graph(wrap(chance_map), info)
        record["chances_from"] = f"{frames} labelled frames"
    return model.changed(
        gamma=gamma,
        score_range=score_range(tally.histogram, info.score_kind, gamma),
        accuracy_map=accuracy_map(segmenter, labelled(), frames),
        training=info.training | record,
    )


def adopt(path: Path, out: Path, options: ReplayOptions, wanted: AdoptOptions) -> ModelFile:
    if out.suffix != ".onnx" or out.resolve() == path.resolve():
        raise InputError(f"--out must name a new .onnx file, not {out}")
    if (wanted.images is None) != (options.labels is None):
        raise InputError("--labels needs --images, the frames that they label, and the reverse")
    parameters = Parameters.of(options.parameters)
    with owned_file(out, "adopt", options.overwrite) as draft:
        model, wrap = _unfitted(path, wanted, parameters.node.input_size or None)
        segmenter = Segmenter(model, open_backend(model, parameters.backend))
        _check_gives_numbers(segmenter, path)
        if wanted.images:
            model = _fitted(segmenter, wrap, wanted.images, options)
        else:
            log.warning(
                "without --images and --labels, the accuracy is unchecked, γ is a default, and the "
                "expected accuracy and the chances are not fitted"
            )
        model.write(draft)
    return model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", type=Path, metavar="THEIRS.onnx")
    parser.add_argument(
        "--classes", nargs="+", required=True, metavar="NAME", help="names in order, or a file"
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
        "--output", default="", metavar="NAME", help="the output or tensor with the class scores"
    )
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
    wanted = AdoptOptions(
        args.classes, args.mean, args.std, args.bgr, args.features, args.images, args.output
    )
    print(describe_model(adopt(args.graph, args.out, arguments.given_options(args), wanted)))
    model = shlex.quote(f"./{args.out}" if str(args.out).startswith("-") else str(args.out))
    print(f"next: uncert-seg calibrate DRIVE… --model {model} --out SITE.onnx")
