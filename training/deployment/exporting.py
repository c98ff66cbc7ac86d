"""From checkpoints to a checked, calibrated model file."""

import hashlib
import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from training.data.catalogue import open_set
from training.data.check import check_sets
from training.data.image_set import ImageSet
from training.deployment import calibrating, odd_calibration
from training.deployment.deployed import Deployed, Network
from training.deployment.graphs import example_frame, torch_program, unfitted_model
from training.deployment.parity import check_parity
from training.deployment.predictor import Predictor, image_tallies, total
from training.engine.checkpoints import Checkpoint, load_checkpoint
from training.engine.warm_start import SPARE_WEIGHTS, graph_weights
from training.networks.dropout import with_fixed_masks
from training.networks.sampled import Sampled
from training.networks.segmentation import Scoring, SegmentationNetwork, channels_first
from training.recipes.data_schema import SetSpec
from training.recipes.schema import Recipe
from uncert_seg_ros.calibration.fitting import LEAST_MARGIN
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.ownership import owned_file

log = logging.getLogger(__name__)
_MAX_SPARE_WEIGHTS = 50_000  # as text in the metadata


@dataclass(frozen=True)
class ExportOptions:
    half: bool = False
    dropout_samples: int = 0
    with_program: bool = True
    precision: float | None = None
    score: Scoring | None = None
    sizes: Sequence[int] = ()  # the first is the default
    overwrite: bool = False
    margin: float = LEAST_MARGIN
    unknown_things: Sequence[str] = ()  # sets, as NAME/SPLIT


def _combined(checkpoints: Sequence[Checkpoint], samples: int) -> Network:
    first, networks = checkpoints[0].recipe, [c.network() for c in checkpoints]
    for other in (c.recipe for c in checkpoints):
        if (other.class_names, other.network.name) != (first.class_names, first.network.name):
            raise InputError("an ensemble's runs must have the same classes and kind of network")
    if samples:
        if len(networks) > 1 or not first.network.dropout:
            raise InputError("--dropout-samples needs one run, trained with network.dropout")
        example = channels_first(torch.zeros(1, first.data.crop, first.data.crop, 3))
        networks = with_fixed_masks(networks[0], example, samples)
    return Sampled(networks).eval() if samples or len(networks) > 1 else networks[0]


def _choose_score(
    network: SegmentationNetwork,
    recipe: Recipe,
    held_out: Sequence[ImageSet],
    asked: Scoring | None,
) -> None:
    if network.scoring != "prototypes":
        if asked == "prototypes":
            raise InputError("--score prototypes needs a run that ends with a gamma_ssl stage")
        network.scoring = asked or network.scoring
        return

    def auroc(scoring: Scoring) -> float:
        predictor = Predictor.of_network(network, recipe.data.size, scoring)
        tallies = (total(image_tallies(predictor, s, recipe.class_names)) for s in held_out)
        return float(np.nanmean([tally.figures()["auroc"] for tally in tallies]))

    if asked is None:
        own, softmax = auroc("prototypes"), auroc("softmax")
        asked = "softmax" if softmax > own else "prototypes"
        log.info("held-out AUROC: prototypes %.3f, softmax %.3f; taking %s", own, softmax, asked)
    network.scoring = asked
    if network.scoring != "prototypes":
        network.forget_gamma()  # it is a cosine


def _without_paths(value: Any) -> Any:
    """A model file travels, so it keeps only the last part of each path."""
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(item) for item in value]
    return value.name if isinstance(value, Path) else value


def _with_spare_weights(model: ModelFile, network: SegmentationNetwork) -> ModelFile:
    """The branch that is not deployed, so that the file alone can serve as an `init`."""
    in_graph, weights = graph_weights(model.content), network.state_dict()
    spare = {
        n: w for n, w in weights.items() if n not in in_graph and w.ndim and w.isfinite().all()
    }
    if sum(map(torch.numel, spare.values())) > _MAX_SPARE_WEIGHTS:
        return model
    listed = {name: weight.tolist() for name, weight in spare.items()}
    return model.changed(training=model.info.training | {SPARE_WEIGHTS: listed})


def _fitted(
    checkpoints: Sequence[Checkpoint], network: Network, wanted: ExportOptions
) -> tuple[ModelFile, Deployed]:
    recipe, held_out = (
        checkpoints[0].recipe,
        list(map(calibrating.thinned, checkpoints[0].held_out())),
    )
    check_sets(held_out)
    unknown_things = [open_set(SetSpec.model_validate(s), recipe) for s in wanted.unknown_things]
    sets = odd_calibration.calibration_sets(recipe, held_out)
    single = network if isinstance(network, SegmentationNetwork) else None
    if single:
        _choose_score(single, recipe, held_out, wanted.score)
    elif wanted.score:
        raise InputError("--score is for one network: an ensemble's score is its entropy")
    training = {
        "method": recipe.last_stage.method if single else "sampled",
        "passes": wanted.dropout_samples or len(checkpoints),
        "precision": "mixed FP16" if wanted.half else "FP32",
        "description": recipe.description,
        "terms": recipe.terms,
        "collapse": next((c.collapse for c in checkpoints if c.collapse), None),
        "recipe": _without_paths(recipe.model_dump()),
    }
    if single and single.scoring == "softmax":
        training["score"] = "softmax probability"
    sizes = wanted.sizes or [0]
    uncalibrated = unfitted_model(network, recipe, training).at_size(sizes[0])
    chance_map, record = calibrating.fitted_chance_map(uncalibrated, held_out, unknown_things)
    model = unfitted_model(network, recipe, training | record, wanted.half, chance_map)
    default, *others = map(model.at_size, sizes)
    deployed = Deployed(network, chance_map).eval()
    check_parity(deployed, default, [s.samples[0].read_image() for s in held_out], wanted.half)
    gamma = float(single.gamma) if single else math.nan
    model = calibrating.with_gamma(default, held_out, gamma, wanted.precision)
    if single and not wanted.half:
        model = _with_spare_weights(model, single)
    model, *others = (
        odd_calibration.with_calibration(
            calibrating.with_accuracy_map(sized, held_out), recipe, sets, wanted.margin
        )
        for sized in (model, *(model.at_size(other.info.input_size) for other in others))
    )
    fitted = {
        str(other.info.input_size): {
            key: getattr(other.info, key) for key in ("calibration", "accuracy_map")
        }
        for other in others
    }
    return model.changed(other_sizes=fitted or None), deployed


def export(runs: Sequence[Path], out: Path, wanted: ExportOptions) -> ModelFile:
    if out.suffix != ".onnx":
        raise InputError(f"--out must name an .onnx file, not {out}")
    checkpoints = [load_checkpoint(run) for run in runs]
    network = _combined(checkpoints, wanted.dropout_samples)
    with ExitStack() as stack:
        draft = stack.enter_context(owned_file(out, "export", wanted.overwrite))
        if wanted.with_program:
            program_draft = stack.enter_context(
                owned_file(out.with_suffix(".pt2"), "export", wanted.overwrite)
            )
        model, deployed = _fitted(checkpoints, network, wanted)
        if wanted.with_program:
            largest = max([model.info.input_size, *wanted.sizes])
            program = torch_program(deployed, *example_frame(network, largest))
            program_draft.write_bytes(program)
            model = model.changed(
                torch_program_sha256=hashlib.sha256(program).hexdigest(),
                training=model.info.training | {"torch_version": str(torch.__version__)},
            )
        model.write(draft)
    return model
