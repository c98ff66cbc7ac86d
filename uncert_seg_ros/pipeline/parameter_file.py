"""The node's YAML file, which replay reads too."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from uncert_seg_ros.pipeline.parameters import PARAMETER_FIELDS
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import read_yaml
from uncert_seg_ros.support.settings import NODE_NAME, unknown_key

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


def misspelt(keys: Mapping[str, Any], ours: Iterable[str] = PARAMETER_FIELDS) -> list[str]:
    """A complaint for each key that is neither ours nor ROS's."""
    known = [*ours, *_ROS_OWN]
    return [unknown_key(str(key), known) for key in keys if str(key).split(".")[0] not in known]


def _sections(content: Any, name: str = "") -> dict[str, Any]:
    if not isinstance(content, dict):
        return {}
    if "ros__parameters" in content:
        return {name: content["ros__parameters"] or {}}
    nested = (_sections(value, f"{name}/{str(key).strip('/')}") for key, value in content.items())
    return {path: values for sections in nested for path, values in sections.items()}


def read_parameter_file(path: Path) -> dict[str, Any]:
    """The wildcard's values, and over them those of the one node named uncert_seg."""
    sections = _sections(read_yaml(path))
    ours = [name for name in sections if name.endswith(f"/{NODE_NAME}") and "*" not in name]
    if len(ours) > 1:
        raise InputError(f"{path} sets several nodes ({', '.join(ours)}): give a file with one")
    wildcards = [name for name in sections if name in ("/**", f"/**/{NODE_NAME}")]
    if not wildcards + ours or not all(isinstance(sections[n], dict) for n in wildcards + ours):
        raise InputError(f"{path} has no 'ros__parameters' under '{NODE_NAME}' or '/**'")
    values = {key: value for name in wildcards + ours for key, value in sections[name].items()}
    if complaints := misspelt(values):
        raise InputError(f"{path}: {'; '.join(complaints)}")
    return values
