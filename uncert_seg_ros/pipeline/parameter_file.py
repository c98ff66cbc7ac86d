"""The node's YAML file, which the gate and replay read too."""

from collections.abc import Iterable
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from uncert_seg_ros.driving.gate_settings import GateSettings
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.pipeline.parameters import PARAMETER_FIELDS
from uncert_seg_ros.pipeline.sections import (
    Sections,
    fault,
    is_for,
    passed_over,
    sections_of,
    values_for,
)
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import NODE_NAME, unknown_key

_MOTION = [spec.name for spec in (*fields(DrivingSettings), *fields(GateSettings))]
ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")
_KNOWN = [*PARAMETER_FIELDS, *_MOTION, *ROS_OWN]


def check_keys(keys: Iterable[str]) -> list[str]:
    """A complaint for each unknown key. A slip in one that decides the speed is refused."""
    strange = [key for key in keys if key.split(".")[0] not in _KNOWN]
    for key in strange:
        if get_close_matches(key.lower(), _MOTION, 1, cutoff=0.85):
            raise InputError(unknown_key(key.lower(), _MOTION).replace(key.lower(), key, 1))
    return [unknown_key(key, _KNOWN) for key in strange]


def _read(path: Path) -> Sections:
    try:
        return sections_of(YAML(typ="safe", pure=True).compose(path.read_bytes()))
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def check_file(path: Path, node: str) -> list[str]:
    """Refuses a file that would leave this node on its defaults. Returns lesser doubts."""
    if why := fault(sections := _read(path), node):
        raise InputError(f"{path} {why}")
    return [f"{path}: {name} is not for {node}" for name in passed_over(sections, node)]


def _the_one_node(path: Path, sections: Sections) -> str:
    """A full name that fits every section that can be for a node of ours."""
    nodes = {}
    for name in sections:
        space, _, last = name.rpartition("/")
        if last in (NODE_NAME, "*", "**"):
            nodes[name] = f"{space.replace('/**', '').replace('/*', '/robot')}/{NODE_NAME}"
    for node in nodes.values() or [f"/{NODE_NAME}"]:
        if all(is_for(name, node) for name in nodes):
            return node
    raise InputError(f"{path} sets several nodes ({', '.join(nodes)}): choose with --namespace")


def read_parameter_file(path: Path, namespace: str | None = None) -> dict[str, Any]:
    """What the node in this namespace would take; without one, the only node that the file sets."""
    sections = _read(path)
    given = f"/{namespace}/{NODE_NAME}".split("/")
    node = (
        _the_one_node(path, sections) if namespace is None else "/" + "/".join(filter(None, given))
    )
    if why := fault(sections, node):
        raise InputError(f"{path} {why}")
    if complaints := check_keys(values := values_for(sections, node)):
        raise InputError(f"{path}: {'; '.join(complaints)}")
    return {key: value for key, value in values.items() if key in PARAMETER_FIELDS}
