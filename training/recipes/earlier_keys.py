"""Recipes in the words of earlier releases, which files, checkpoints and commands may still use."""

from collections.abc import Mapping
from typing import Any

from training.recipes.data_schema import RENAMED_AUGMENT_KEYS
from training.recipes.stages import (
    BranchWeights,
    DistillationStage,
    GammaSslStage,
    GammaSslWeights,
)
from uncert_seg_ros.support.errors import InputError

_RENAMED_STAGE_KEYS = {
    "taught": "pseudo_labelled",
    "taught_batch_size": "pseudo_labelled_batch_size",
}
_GAMMA_SSL_KEYS = GammaSslStage.model_fields.keys() - DistillationStage.model_fields.keys()
_GAMMA_SSL_WEIGHTS = GammaSslWeights.model_fields.keys() - BranchWeights.model_fields.keys()


def _renamed(section: Any, names: Mapping[str, str]) -> Any:
    if not isinstance(section, dict):
        return section  # validation says what is wrong with it
    for old, new in names.items():
        if old in section and new in section:
            raise InputError(f"'{old}' is an earlier name of '{new}': give only '{new}'")
    renamed = {names.get(key, key): value for key, value in section.items()}
    if "augment" in renamed:
        renamed["augment"] = _renamed(renamed["augment"], RENAMED_AUGMENT_KEYS)
    return renamed


def with_present_keys(content: dict[str, Any]) -> dict[str, Any]:
    """For one file or override. It must come before merging, or both names would be kept."""
    content = dict(content)
    if isinstance(stages := content.get("stages"), dict):
        content["stages"] = {name: _renamed(s, _RENAMED_STAGE_KEYS) for name, s in stages.items()}
    if "teacher" in content:
        content["teacher"] = _renamed(content["teacher"], {})
    return content


def with_present_method(stage: Any) -> Any:
    """Shipped `distillation` stages were `gamma_ssl` once, so users' recipes may give its keys."""
    if not isinstance(stage, dict) or stage.get("method") != "distillation":
        return stage
    weights = stage.get("weights", {})
    if isinstance(weights, dict) and (
        _GAMMA_SSL_KEYS & set(stage) or _GAMMA_SSL_WEIGHTS & set(weights)
    ):
        as_it_was = {"prototype_supervised": 1, "consistency": 0, "uniformity": 0}
        return stage | {"method": "gamma_ssl", "weights": as_it_was | weights}
    return stage
