"""Which processes segment.launch.py starts, as plain data.

`ros2 launch` runs outside the package's environment, so this imports nothing of the package.
"""

import json
import re
import runpy
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

ARGUMENTS = {
    "image_topic": ("/camera/image_raw", "The camera's topic."),
    "params_file": ("", "For the nodes and the gate. An argument wins over every section of it."),
    "gate": ("false", "true also starts the gate, which watches all cameras."),
    "cmd_vel_in": ("cmd_vel_in", "The planner's command, which is the gate's input."),
    "cmd_vel": ("cmd_vel", "The gate's output, which the base reads."),
    "limit_speed": ("", "true makes the gate follow the speed limit in place of leaving_odd."),
    "stamped": ("", "true makes the gate's topics TwistStamped."),
    "namespace": ("", "The namespace of all nodes."),
    "odom_topic": ("", "Odometry; empty takes odom in the namespace."),
    "tf_static_topic": ("/tf_static", "Where the robot's description is published."),
    "depth_topic": ("", "Depth that is registered to the camera."),
    "camera_info_topic": ("", "Empty takes camera_info beside the image's topic."),
    "cameras": ("", "Several cameras, as 'front=/front/image_raw,rear=/rear/image_raw'."),
    "one_process": ("false", "true runs all cameras on one loaded model."),
    "managed": ("false", "true starts lifecycle nodes, unconfigured."),
    "model": ("", "A model file; empty takes the parameter file's, or the shipped one."),
    "backend": ("", "auto, tensorrt, cuda, cpu, torch_tensorrt or torch."),
    "torch_program": ("", "The .pt2 file for the torch back ends."),
    "input_size": ("", "The network's shorter side; empty takes the model's."),
    "transport": ("", "raw, compressed, ffmpeg or foxglove."),
    "decoder": ("", "builtin or cv_bridge."),
    "camera_height": ("", "Metres over the ground; empty takes it from /tf_static."),
    "camera_pitch": ("", "Radians that the camera looks down; empty takes it from /tf_static."),
    "scan_frame": ("", "The frame of free_space; empty takes the image's, with _scan."),
    "use_sim_time": ("", "true or false."),
}
_TEXTS = ("model", "backend", "torch_program", "transport", "decoder", "scan_frame")
_NUMBERS = {"input_size": int, "camera_height": float, "camera_pitch": float}
_FLAGS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "0", "no", "off", ""), False
)
_ONE_CAMERA = ("depth_topic", "camera_info_topic", "scan_frame")
_PACKAGE = Path(find_spec("uncert_seg_ros").origin).parent  # which finds it without importing it
_RULE = SimpleNamespace(**runpy.run_path(str(_PACKAGE / "pipeline/sections.py")))

Given = Mapping[str, str]
Sections = dict[str, dict[str, Any]]
Process = dict[str, Any]  # the arguments of launch_ros's Node


def _flag(given: Given, name: str) -> bool:
    if (text := given[name].strip().lower()) not in _FLAGS:
        raise ValueError(f"{name} must be true or false, not '{given[name]}'")
    return _FLAGS[text]


def _flags(given: Given, *names: str) -> dict[str, Any]:
    return {name: _flag(given, name) for name in names if given[name]}


def _number(given: Given, name: str) -> float:
    try:
        return _NUMBERS[name](given[name])
    except ValueError:
        kind = "a whole number" if _NUMBERS[name] is int else "a number"
        raise ValueError(f"{name} must be {kind}, not '{given[name]}'") from None


def _cameras(text: str) -> dict[str, str]:
    entries = re.sub(r"\s*=\s*", "=", text).replace(",", " ").split()
    if not all(re.fullmatch(r"/?[A-Za-z_][\w/]*=[^=]+", entry) for entry in entries):
        example = "front=/front/image_raw,rear=/rear/image_raw"
        raise ValueError(f"cameras must look like {example}, not '{text}'")
    found = {camera.strip("/"): value for camera, value in (x.split("=") for x in entries)}
    if len(found) < len(entries):
        raise ValueError(f"cameras names one camera twice: '{text}'")
    return found


def _under(space: str, name: str) -> str:
    """A relative name in that namespace. An absolute name stays."""
    whole = name if name.startswith("/") else f"{space}/{name}"
    return "/" + "/".join(filter(None, whole.split("/")))


def _read(name: str) -> Sections:
    if not name:
        return {"/**": {}}
    try:
        return _RULE.sections_of(yaml.compose(Path(name).expanduser().read_bytes()))
    except (OSError, RecursionError, yaml.YAMLError) as error:
        raise ValueError(f"params_file {name} cannot be read: {error}") from None


def _values(file: Sections, node: str, started: Iterable[str] = ()) -> dict[str, Any]:
    """A section that misses this node must be for another that is `started`."""
    if why := _RULE.fault(file, node):
        raise ValueError(f"params_file {why}")
    for section in _RULE.passed_over(file, node):
        if not any(_RULE.is_for(section, other) for other in started):
            raise ValueError(f"params_file has a section for {section}, and none for {node}")
    return _RULE.values_for(file, node)


def _written(nodes: Sections) -> list[str]:
    """A file with one section a node, since ROS can let a section win over an argument."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="uncert_seg_", suffix=".yaml", delete=False
    ) as file:
        sections = {node: {"ros__parameters": values} for node, values in nodes.items()}
        json.dump(sections, file, ensure_ascii=False)  # YAML too, with all text quoted
    return [file.name]


def _segments(
    given: Given, space: str, cameras: dict[str, str], nodes: Sections, one_process: bool
) -> Iterator[Process]:
    common = {
        "package": "uncert_seg_ros",
        "executable": "segment_managed" if _flag(given, "managed") else "segment",
    }
    command = "uncert_seg_gate/command" if _flag(given, "gate") else given["cmd_vel_in"]
    robots = [  # and not a camera's
        ("odom", _under(space, given["odom_topic"] or "odom")),
        ("cmd_vel_in", _under(space, command)),
        ("/tf_static", _under(space, given["tf_static_topic"])),
    ]
    sections = {_under(_under(space, name), "uncert_seg"): nodes[name] for name in nodes}
    if one_process and cameras:
        listed = ",".join(f"{name}={topic}" for name, topic in cameras.items())
        parameters = _written(sections | {_under(space, "uncert_seg"): {"cameras": listed}})
        yield common | {"namespace": space, "remappings": robots, "parameters": parameters}
        return
    parameters = _written(sections)
    for name, topic in (cameras or {"": given["image_topic"]}).items():
        beside = re.sub("/(compressed|ffmpeg|foxglove)$", "", topic).rpartition("/")
        topics = {
            "image": topic,
            "depth": given["depth_topic"],
            "camera_info": given["camera_info_topic"] or "".join(beside[:2]) + "camera_info",
        }
        yield common | {
            "name": "uncert_seg",
            "namespace": _under(space, name),
            "remappings": [*(entry for entry in topics.items() if entry[1]), *robots],
            "parameters": parameters,
        }


def _gate(given: Given, space: str, nodes: Sections, file: Sections) -> Process:
    name = _under(space, "uncert_seg_gate")
    size = {k: v for node in nodes.values() for k, v in node.items() if k.startswith("robot_")}
    values = _values(file | {"/**": file.get("/**", {})}, name)  # the gate needs no section
    values = size | values | _flags(given, "use_sim_time", "stamped", "limit_speed")
    if "" not in nodes:
        values["cameras"] = ",".join(nodes)
        if rear := [camera for camera, node in nodes.items() if node.get("rear_camera")]:
            values["rear_cameras"] = ",".join(rear)
    remappings = [(topic, given[topic]) for topic in ("cmd_vel_in", "cmd_vel")]
    remappings += [(topic, f"uncert_seg/{topic}") for topic in ("leaving_odd", "speed_limit")]
    return {
        "package": "uncert_seg_ros",
        "executable": "gate",
        "namespace": space,
        "remappings": remappings,
        "parameters": _written({name: values}),
    }


def _refuse_slips(given: Given) -> None:
    """ROS passes over an argument that it does not know, which would leave the defaults."""
    for name in ("params_file", "limit_speed"):
        if not given[name] and (slips := get_close_matches(name, set(given) - {name}, 1, 0.87)):
            raise ValueError(f"unknown argument '{slips[0]}': did you mean '{name}'?")


def processes(given: Given) -> list[Process]:
    """`given` holds ARGUMENTS, and `ros_namespace` if an outer launch file pushed one."""
    _refuse_slips(given)
    space = _under(given.get("ros_namespace") or "/", given["namespace"])
    file = _read(given["params_file"])
    listed = _RULE.values_for(file, _under(space, "uncert_seg")).get("cameras", "")
    listed = ",".join(map(str, listed)) if isinstance(listed, list) else str(listed)
    from_file = listed if "=" in listed and not given["cameras"] else ""  # bare names: the gate's
    cameras = _cameras(given["cameras"] or from_file)
    if cameras and (single := [name for name in _ONE_CAMERA if given[name]]):
        raise ValueError(f"{single[0]} is for one camera: use image_topic in place of cameras")
    if _flag(given, "limit_speed") and not _flag(given, "gate"):
        raise ValueError("limit_speed is the gate's, and no gate is started: add gate:=true")
    values = _flags(given, "use_sim_time") | {name: given[name] for name in _TEXTS if given[name]}
    values |= {name: _number(given, name) for name in _NUMBERS if given[name]} | {"cameras": ""}
    started = {name: _under(_under(space, name), "uncert_seg") for name in cameras or [""]}
    nodes = {name: _values(file, started[name], started.values()) | values for name in started}
    frames = [node["scan_frame"] for node in nodes.values() if node.get("scan_frame")]
    if len(set(frames)) < len(frames):
        raise ValueError("each camera needs a scan_frame of its own: set it in each one's section")
    one_process = _flag(given, "one_process") or bool(from_file)
    found = list(_segments(given, space, cameras, nodes, one_process))
    return found + ([_gate(given, space, nodes, file)] if _flag(given, "gate") else [])
