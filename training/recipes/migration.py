"""From version 1 of the recipe format, which users' files, runs and model files hold, to 2."""

import logging
from collections.abc import Mapping
from typing import Any

from training.recipes.stages import BranchWeights, DistillationStage, GammaSslStage, GammaSslWeights
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)
Content = dict[str, Any]

_RENAMED = {
    "taught": "pseudo_labelled",
    "taught_batch_size": "pseudo_labelled_batch_size",
    "hardships": "corruptions",
    "things": "large_outliers",
    "obstacles": "small_outliers",
    "strangers": "whole_image_outliers",
}
_TEACHING = {
    "temperature": 0.07,
    "zoom": (1 / 3, 1 / 2),
    "warm_up_steps": 0,
    "teacher_momentum": 0,
    "augment": {"strong_student_colours": 0},
}
_EARLIER_DEFAULTS: dict[str, Content] = {
    "distillation": {"temperature": 0.07, "weights": {"doubt": 0}},
    "self_training": _TEACHING | {"weights": {"doubt": 0}},
    "gamma_ssl": _TEACHING
    | {
        "detach_head_view": False,
        "uniformity_form": "sum",
        "weights": {"doubt": 0, "prototype_supervised": 0, "agreement": 0, "uniformity": 1},
    },
}
_GAMMA_SSL_KEYS = GammaSslStage.model_fields.keys() - DistillationStage.model_fields.keys()
_GAMMA_SSL_WEIGHTS = GammaSslWeights.model_fields.keys() - BranchWeights.model_fields.keys()
_TRAINER_KEYS = {"accelerator", "devices", "num_nodes", "precision", "workers", "log_every"}


def _mapping(value: Any) -> Content:
    return value if isinstance(value, dict) else {}  # else validation says what is wrong with it


def _each_stage(content: Content, change: Any) -> Content:
    if not (stages := _mapping(content.get("stages"))):
        return content
    changed = {name: change(s) if isinstance(s, dict) else s for name, s in stages.items()}
    return content | {"stages": changed}


def _renamed(section: Content) -> Content:
    for old, new in _RENAMED.items():
        if old in section and new in section:
            raise InputError(f"'{old}' is an earlier name of '{new}': give only '{new}'")
    return {
        _RENAMED.get(key, key): _renamed(x) if key == "augment" and _mapping(x) else x
        for key, x in section.items()
    }


def _filled(section: Any, defaults: Mapping[str, Any]) -> Any:
    if not isinstance(section, dict):
        return section
    return section | {
        key: _filled(section.get(key, {}), x) if isinstance(x, dict) else section.get(key, x)
        for key, x in defaults.items()
    }


def with_earlier_defaults(content: Content) -> Content:
    """What a whole recipe meant in version 1, where it leaves a key out."""
    content = _filled(content, {"network": {"learnt_prototypes": False}})
    return _each_stage(content, lambda s: _filled(s, _EARLIER_DEFAULTS.get(s.get("method"), {})))


def migrated(content: Content) -> Content:
    """One file's keys, before it is merged with its base.

    A recipe that training wrote states every key of its release, and so keeps its meaning. In a
    user's own, a key that is left out takes today's default.
    """
    content = _each_stage(content, _renamed)
    if teacher := _mapping(content.get("teacher")):
        content = content | {"teacher": _renamed(teacher)}
    states_every_key = (
        "base" not in content and set(_mapping(content.get("trainer"))) >= _TRAINER_KEYS
    )
    return with_earlier_defaults(content) if states_every_key else content


def _present_method(stage: Content) -> Content:
    weights = _mapping(stage.get("weights"))
    keys = _GAMMA_SSL_KEYS & set(stage) | _GAMMA_SSL_WEIGHTS & set(weights)
    if stage.get("method") != "distillation" or not keys:
        return stage
    log.warning(
        "a distillation stage has γ-SSL's key '%s', so it trains as gamma_ssl without the "
        "consistency loss. Remove that key, or give the stage 'method: gamma_ssl'",
        min(keys),
    )
    return stage | {"method": "gamma_ssl", "weights": {"consistency": 0} | weights}


def with_present_methods(content: Content) -> Content:
    """Once a file is merged with its base, whose `distillation` stages were `gamma_ssl` once."""
    return _each_stage(content, _present_method)
