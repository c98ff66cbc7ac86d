"""From checkpoints to a checked, calibrated model file."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from training.data.catalogue import open_set
from training.data.check import check_sets
from training.data.image_set import ImageSet
from training.deployment.graphs import Deployed, onnx_graph, torch_program
from training.deployment.predictor import Predictor, image_tallies, total
from training.engine.checkpoints import Checkpoint, load_checkpoint
from training.networks.dropout import with_fixed_masks
from training.networks.sampled import Sampled
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.palette import class_colours
from training.recipes.schema import Recipe
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import staged
from uncert_seg_ros.metrics.thresholds import gamma_for_precision, gamma_for_share
from uncert_seg_ros.odd.fitting import fit_calibration
from uncert_seg_ros.odd.footage import Footage, measure_footage
from uncert_seg_ros.odd.frame_statistics import FrameMeter
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.backends.onnx_runtime import Cpu
from uncert_seg_ros.perception.half_precision import to_mixed_precision
from uncert_seg_ros.perception.model_file import ModelFile, ModelInfo
from uncert_seg_ros.perception.segmenter import Segmenter

_STILL_SECONDS = 0.1  # stills are taken as a drive at 10 Hz
_MAX_SET_FRAMES = 400


def _on_cpu(model: ModelFile) -> Segmenter:
    return Segmenter(model, Cpu(model, BackendSettings(threads=torch.get_num_threads())))


def _combined(checkpoints: Sequence[Checkpoint], samples: int) -> SegmentationNetwork | Sampled:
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


def check_parity(
    network: torch.nn.Module, model: ModelFile, frames: Sequence[np.ndarray], half: bool
) -> None:
    """Refuses a graph that differs from PyTorch, on real frames and at a second shape."""
    least_equal, tolerance = (0.99, 0.02) if half else (0.999, 2e-3)
    segmenter = _on_cpu(model)
    for rgb in (*frames, frames[0].transpose(1, 0, 2)[: frames[0].shape[0] * 5 // 4]):
        found = segmenter(rgb)
        with torch.no_grad():
            outputs = network(torch.tensor(found.coarse_image[None]))
        labels, score, descriptor = (x[0].numpy() for x in outputs)
        equal = float((labels == found.coarse_labels).mean())
        gap = max(
            float(np.quantile(np.abs(score - found.coarse_score), 0.995)),
            float(np.abs(descriptor - found.descriptor).max() / np.abs(descriptor).max()),
        )
        if not (equal >= least_equal and gap <= tolerance):
            raise InputError(
                f"the exported graph differs from PyTorch ({equal:.2%} of labels equal, "
                f"outputs {gap:.2g} apart), so nothing was written"
            )


def _without_paths(value: Any) -> Any:
    """A model file travels, so it keeps only the last part of each path."""
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(item) for item in value]
    return value.name if isinstance(value, Path) else value


def _with_threshold(
    model: ModelFile, sets: Sequence[ImageSet], gamma: float, precision: float | None
) -> ModelFile:
    """Where training set no γ, it rejects as many held-out pixels as are wrong."""
    info, predictor = model.info, Predictor.of_segmenter(_on_cpu(model))
    histogram = sum(total(image_tallies(predictor, s, info.class_names)).histogram for s in sets)
    assert isinstance(histogram, np.ndarray)
    origin = "training"
    if precision:
        gamma = gamma_for_precision(histogram, info.score_kind, precision)
        origin = f"a wanted precision of {precision} on the held-out source"
    elif math.isnan(gamma):
        accuracy = histogram[1].sum() / histogram.sum()
        gamma, origin = gamma_for_share(histogram, info.score_kind, accuracy), "held-out source"
    low, high = (gamma_for_share(histogram, info.score_kind, s) for s in (0.9995, 0.0005))
    # Shifted domains score lower than any source frame, and need room below.
    low, high = min(low, gamma - 1e-3), max(high, gamma + 1e-3)
    score_range = low - 0.25 * (gamma - low), high + 0.03 * (high - gamma)
    training = info.training | {"gamma_from": origin}
    return model.changed(gamma=gamma, score_range=score_range, training=training)


def _thinned(image_set: ImageSet) -> ImageSet:
    step = -(-len(image_set.samples) // _MAX_SET_FRAMES)
    return replace(image_set, samples=image_set.samples[::step])


def _calibrated(model: ModelFile, recipe: Recipe, held_out: Sequence[ImageSet]) -> ModelFile:
    settings, segmenter = MonitorSettings(), _on_cpu(model)

    def footage(image_set: ImageSet) -> Footage:
        frames = ((sample.read_image(), _STILL_SECONDS) for sample in image_set.samples)
        return measure_footage(frames, segmenter, FrameMeter(settings, None))

    trained_on = [footage(_thinned(open_set(spec, recipe))) for spec in recipe.data.source]
    calibration = fit_calibration([footage(s) for s in held_out], 1.0, settings, trained_on)
    calibration.report["inputs"] = [s.spec.title for s in held_out]
    return calibration.stored_in(model, None)


def export(
    runs: Sequence[Path],
    out: Path,
    half: bool = False,
    dropout_samples: int = 0,
    with_program: bool = True,
    precision: float | None = None,
) -> ModelFile:
    if out.suffix != ".onnx":
        raise InputError(f"--out must name an .onnx file, not {out}")
    checkpoints = [load_checkpoint(run) for run in runs]
    recipe, network = checkpoints[0].recipe, _combined(checkpoints, dropout_samples)
    if not recipe.data.held_out:
        raise InputError("export calibrates on data.held_out: add it, and run training.train again")
    held_out = [_thinned(open_set(spec, recipe)) for spec in recipe.data.held_out]
    check_sets(held_out)

    multiple = next(
        m for m in network.modules() if isinstance(m, SegmentationNetwork)
    ).backbone.multiple
    size = round(recipe.data.size / multiple) * multiple
    example = torch.zeros(1, size, size + 2 * multiple, 3, dtype=torch.uint8)
    graph = onnx_graph(network, example)
    single = isinstance(network, SegmentationNetwork)
    training = {
        "method": recipe.last_stage.method if single else "sampled",
        "passes": dropout_samples or len(runs),
        "precision": "mixed FP16" if half else "FP32",
        "description": recipe.description,
        "terms": recipe.terms,
        "collapse": next((c.collapse for c in checkpoints if c.collapse), None),
        "recipe": _without_paths(recipe.model_dump()),
    }
    info = ModelInfo(
        recipe.class_names,
        class_colours(recipe),
        size,
        multiple,
        "cosine" if single and network.scoring == "prototypes" else "probability",
        gamma=0.5,
        score_range=(0, 1),
        training=training,
    )
    model = ModelFile.from_graph(to_mixed_precision(graph) if half else graph, info)
    check_parity(Deployed(network), model, [s.samples[0].read_image() for s in held_out], half)
    gamma = float(network.gamma) if isinstance(network, SegmentationNetwork) else math.nan
    model = _calibrated(_with_threshold(model, held_out, gamma, precision), recipe, held_out)
    if not with_program:
        model.write(out)
        return model
    program = torch_program(network, example, multiple)
    model = model.changed(torch_program_sha256=hashlib.sha256(program).hexdigest())
    with staged(out.with_suffix(".pt2")) as draft:
        draft.write_bytes(program)
        model.write(out)
    return model
