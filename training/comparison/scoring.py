"""The figures of a run or a model file, on labelled sets."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from training.comparison.anomalies import anomaly_figures, marks_anomalies
from training.data.catalogue import open_set
from training.data.check import check_sets
from training.deployment.predictor import Predictor, image_tallies, total
from training.engine.checkpoints import load_checkpoint
from training.networks.frames import best_device
from training.recipes.reading import parse_recipe, parse_set
from training.recipes.schema import Recipe
from uncert_seg_ros import Segmenter
from uncert_seg_ros.metrics.tally import VoidPolicy
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.support.errors import InputError

_TITLES = {
    "accuracy": "pixel accuracy",
    "miou": "mIoU",
    "auroc": "AUROC",
    "aupr": "AUPR",
    "best_f05": "best F0.5",
    "best_f05_p_ac": "  p(a,c) there",
    "best_a_md": "best A_MD",
    "best_a_md_p_ac": "  p(a,c) there",
    "f05": "F0.5 at γ",
    "a_md": "A_MD at γ",
    "p_ac": "p(a,c) at γ",
    "certain_share": "share certain at γ",
    "certain_accuracy": "accuracy of those",
    "ause": "AUSE",
    "ece": "ECE",
    "average_precision": "unknown objects: average precision",
    "fpr95": "  false positives at 95% recall",
    "taken_for_road": "  photos with them mostly certain road",
}
_NEED_GAMMA = ("f05", "a_md", "p_ac", "certain_share", "certain_accuracy")


def _recipe_of(info: ModelInfo, path: Path) -> Recipe:
    """An adopted model has none, and its classes are all that scoring needs."""
    stand_in = {
        "classes": info.class_names,
        "data": {"source": ["rendered"]},
        "stages": {"none": {"method": "supervised", "steps": 1}},
    }
    return parse_recipe(info.training.get("recipe", stand_in), str(path))


def _predictors(
    path: Path, input_size: int | None
) -> tuple[Recipe, dict[str, Predictor], str | None]:
    if path.suffix == ".onnx":
        segmenter = Segmenter.load(path, input_size=input_size)
        info, predictors = segmenter.model.info, {"model file": Predictor.of_segmenter(segmenter)}
        return _recipe_of(info, path), predictors, info.training.get("collapse")
    checkpoint = load_checkpoint(path)
    network, size = (
        checkpoint.network().to(best_device()),
        input_size or checkpoint.recipe.data.size,
    )
    scorings = dict.fromkeys((network.scoring, "softmax"))
    predictors = {str(s): Predictor.of_network(network, size, s) for s in scorings}  # type: ignore[arg-type]
    return checkpoint.recipe, predictors, checkpoint.collapse


def evaluate(
    path: Path,
    sets: Sequence[str] = (),
    void: VoidPolicy = "left_out",
    input_size: int | None = None,
) -> dict[str, Any]:
    recipe, predictors, collapse = _predictors(path, input_size)
    if sets or path.suffix == ".onnx":
        specs = [parse_set(text) for text in sets] or recipe.data.held_out
        image_sets = [open_set(spec, recipe) for spec in specs]
    else:
        image_sets = load_checkpoint(path).held_out()
    if not image_sets:
        raise InputError("the recipe has no data.held_out: name labelled sets with --sets")
    check_sets(image_sets)
    results = []
    for image_set in image_sets:
        for scoring, predictor in predictors.items():
            about = {"set": image_set.spec.title, "scoring": scoring}
            if marks_anomalies(image_set):
                figures = anomaly_figures(predictor, image_set, recipe.class_names)
                results.append({**about, **figures, "iou": {}})
                continue
            names = image_set.common_classes(recipe.class_names)[0]
            tally = total(image_tallies(predictor, image_set, recipe.class_names, void))
            figures = tally.figures()
            if math.isnan(predictor.gamma):
                figures |= dict.fromkeys(_NEED_GAMMA, math.nan)
            ious = dict(zip(names, tally.class_ious().tolist(), strict=True))
            results.append({**about, **figures, "iou": ious})
    return {"void": void, "collapse": collapse, "results": results}


def as_table(results: list[dict[str, Any]]) -> str:
    rows: list[list[Any]] = [
        [title, *(r.get(key, math.nan) for r in results)]
        for key, title in _TITLES.items()
        if any(key in r for r in results)
    ]
    for name in dict.fromkeys(name for r in results for name in r["iou"]):
        rows.append([f"IoU {name}", *(r["iou"].get(name, math.nan) for r in results)])
    cells = [[title, *(None if math.isnan(x) else x for x in values)] for title, *values in rows]
    headers = ["", *(f"{r['set']}\n{r['scoring']}" for r in results)]
    return tabulate(cells, headers, floatfmt=".3f", missingval="-")
