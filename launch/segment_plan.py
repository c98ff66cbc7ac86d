"""Which processes segment.launch.py starts, as plain data.

`ros2 launch` runs outside the package's environment, so this imports nothing of the package.
"""

import math
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

ARGUMENTS = {
    "image_topic": ("/camera/image_raw", "The camera's topic."),
    "namespace": ("", "The node's namespace."),
    "cameras": ("", "Several cameras, as 'front=/front/image_raw,rear=/rear/image_raw'."),
    "one_process": ("false", "true runs all cameras on one loaded model."),
    "params_file": ("", "A parameter file, like config/segment.yaml."),
    "model": ("", "A model file; empty takes the parameter file's, or the shipped one."),
    "backend": ("", "auto, tensorrt, cuda, cpu, torch_tensorrt or torch."),
    "torch_program": ("", "The .pt2 file for the torch back ends."),
    "input_size": ("", "The network's shorter side; empty takes the model's."),
    "transport": ("", "raw, compressed, ffmpeg or foxglove."),
    "depth_topic": ("", "Depth that is registered to the camera."),
    "camera_info_topic": ("", "Empty takes camera_info beside the image's topic."),
    "odom_topic": ("", "Odometry; empty takes odom in the namespace."),
    "camera_height": ("", "Metres over flat ground, for the free space without depth."),
    "camera_pitch": ("", "Radians that the camera looks down."),
    "camera_frame": ("", "The image's frame, to publish scan_frame; or 'front=FRAME,rear=FRAME'."),
    "scan_frame": ("", "The frame of free_space; empty takes the image's, with _scan."),
    "gate": ("false", "true also starts the gate."),
    "limit_speed": ("", "true makes the gate follow speed_limit in place of leaving_odd."),
    "cmd_vel_in": ("cmd_vel_in", "The gate's input."),
    "cmd_vel": ("cmd_vel", "The gate's output."),
    "stamped": ("", "true makes the gate's topics TwistStamped."),
    "decoder": ("", "builtin or cv_bridge."),
    "use_sim_time": ("", "true or false."),
    "managed": ("false", "true starts a lifecycle node, unconfigured."),
}
_TEXTS = ("model", "backend", "torch_program", "transport", "decoder", "scan_frame")
_NUMBERS = {"input_size": int, "camera_height": float, "camera_pitch": float}
_FLAGS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "0", "no", "off", ""), False
)
_ONE_CAMERA = ("depth_topic", "camera_info_topic", "scan_frame")
DEFAULT_BRAKING = 2.0

Given = Mapping[str, str]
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


def _by_camera(given: Given, name: str, example: str) -> dict[str, str]:
    entries = re.sub(r"\s*=\s*", "=", given[name]).replace(",", " ").split()
    if not all(re.fullmatch(r"/?[A-Za-z_][\w/]*=[^=]+", entry) for entry in entries):
        raise ValueError(f"{name} must look like {example}, not '{given[name]}'")
    found = {camera.strip("/"): value for camera, value in (x.split("=") for x in entries)}
    if len(found) < len(entries):
        raise ValueError(f"{name} names one camera twice: '{given[name]}'")
    return found


def _under(space: str, name: str) -> str:
    """A relative name in that namespace. An absolute name stays."""
    whole = name if name.startswith("/") else f"{space}/{name}"
    return "/" + "/".join(filter(None, whole.split("/")))


def _sections(tree: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.value if isinstance(tree, yaml.MappingNode) else ():
        if key.value != "ros__parameters":
            yield from _sections(value, f"{name}/{key.value.strip('/')}")
        elif isinstance(value, yaml.MappingNode):
            yield name, value


class ParameterFile:
    def __init__(self, name: str) -> None:
        self._path, self._text = str(Path(name).expanduser()) if name else "", ""
        try:
            self._text = Path(self._path).read_text("utf-8-sig") if name else ""
            is_empty = not list(_sections(yaml.compose(self._text)))
        except (OSError, UnicodeError, yaml.YAMLError) as error:
            raise ValueError(f"params_file {name} cannot be read: {error}") from None
        if name and is_empty:
            raise ValueError(f"params_file {name} has no 'ros__parameters'")

    def of(self, node: str) -> dict[str, Any]:
        """The values that reach the node with this full name, where later sections win."""
        found: dict[str, Any] = {}
        for name, section in _sections(yaml.compose(self._text)):
            pattern = re.escape(name).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
            if re.fullmatch(pattern, node):
                found |= yaml.safe_load(yaml.serialize(section))
        return found

    def under(self, values: dict[str, Any]) -> list[Any]:
        """The file and `values`. ROS can let a file's section win, so a copy has them too."""
        tree, path = yaml.compose(self._text), self._path
        sections = [section for _, section in _sections(tree)]
        if any(key.value in values for section in sections for key, _ in section.value):
            for section in sections:
                section.value = [
                    (key, yaml.compose(yaml.safe_dump(values[key.value])))
                    if key.value in values
                    else (key, value)
                    for key, value in section.value
                ]
            with tempfile.NamedTemporaryFile(
                "w", encoding="utf-8", prefix="uncert_seg_", suffix=".yaml", delete=False
            ) as copy:
                copy.write(yaml.serialize(tree, allow_unicode=True))
            path = copy.name
        return [part for part in (path, values) if part]


def _segments(
    given: Given, space: str, cameras: dict[str, str], file: ParameterFile, values: dict[str, Any]
) -> Iterator[Process]:
    common = {
        "package": "uncert_seg_ros",
        "executable": "segment_managed" if _flag(given, "managed") else "segment",
    }
    odom = ("odom", _under(space, given["odom_topic"] or "odom"))  # the robot's, not a camera's
    if _flag(given, "one_process") and cameras:
        listed = ",".join(f"{name}={topic}" for name, topic in cameras.items())
        parameters = file.under(values | {"cameras": listed})
        yield common | {"namespace": space, "remappings": [odom], "parameters": parameters}
        return
    parameters = file.under(values | ({"cameras": ""} if cameras else {}))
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
            "remappings": [*(entry for entry in topics.items() if entry[1]), odom],
            "parameters": parameters,
        }


def _scan_frames(given: Given, space: str, nodes: dict[str, dict[str, Any]]) -> Iterator[Process]:
    """Level frames with x forward, as children of the cameras' optical frames."""
    frames = {"": given["camera_frame"]} if given["camera_frame"] else {}
    if "" not in nodes:
        frames = _by_camera(given, "camera_frame", "front=front_optical,rear=rear_optical")
    if strange := [name for name in frames if name not in nodes]:
        raise ValueError(f"camera_frame names '{strange[0]}', which is not among cameras")
    named = [node["scan_frame"] for node in nodes.values() if node.get("scan_frame")]
    if len(set(named)) < len(named):
        raise ValueError("each camera needs a scan_frame of its own: set it in each one's section")
    for name, frame in frames.items():
        half = math.pi / 4 + float(nodes[name].get("camera_pitch", 0)) / 2
        down, ahead = math.sin(half) / math.sqrt(2), math.cos(half) / math.sqrt(2)
        options = {"qx": down, "qy": -down, "qz": ahead, "qw": ahead, "frame-id": frame}
        options["child-frame-id"] = nodes[name].get("scan_frame") or f"{frame}_scan"
        yield {
            "package": "tf2_ros",
            "executable": "static_transform_publisher",
            "name": "uncert_seg_scan_frame",
            "namespace": _under(space, name),
            "arguments": [x for key, value in options.items() for x in (f"--{key}", str(value))],
        }


def _gate(
    given: Given, space: str, nodes: dict[str, dict[str, Any]], file: ParameterFile
) -> Process:
    values = _flags(given, "use_sim_time", "stamped", "limit_speed")
    if "" not in nodes:
        values["cameras"] = ",".join(nodes)
        if rear := [name for name, node in nodes.items() if node.get("rear_camera")]:
            values["rear_cameras"] = ",".join(rear)
    own = file.of(_under(space, "uncert_seg_gate")) | values
    braking = max(float(node.get("braking", DEFAULT_BRAKING)) for node in nodes.values())
    if own.get("limit_speed") and 0 < float(own.get("max_deceleration", 0)) < braking:
        raise ValueError(
            f"the speed limit counts on braking at {braking:g} m/s², and the gate's "
            f"max_deceleration is only {own['max_deceleration']}: raise it, or lower braking"
        )
    remappings = [(name, given[name]) for name in ("cmd_vel_in", "cmd_vel")]
    remappings += [(name, f"uncert_seg/{name}") for name in ("leaving_odd", "speed_limit")]
    return {
        "package": "uncert_seg_ros",
        "executable": "gate",
        "namespace": space,
        "remappings": remappings,
        "parameters": file.under(values),
    }


def processes(given: Given) -> list[Process]:
    """`given` holds ARGUMENTS, and `ros_namespace` if an outer launch file pushed one."""
    pushed = given.get("ros_namespace") or "/"
    space = _under(pushed, given["namespace"])
    cameras = _by_camera(given, "cameras", "front=/front/image_raw,rear=/rear/image_raw")
    if cameras and (single := [name for name in _ONE_CAMERA if given[name]]):
        raise ValueError(f"{single[0]} is for one camera: use image_topic in place of cameras")
    if _flag(given, "limit_speed") and not _flag(given, "gate"):
        raise ValueError("limit_speed is the gate's, and no gate is started: add gate:=true")
    file = ParameterFile(given["params_file"])
    values = _flags(given, "use_sim_time") | {name: given[name] for name in _TEXTS if given[name]}
    values |= {name: _number(given, name) for name in _NUMBERS if given[name]}
    nodes = {
        name: file.of(_under(_under(space, name), "uncert_seg")) | values
        for name in cameras or [""]
    }
    found = [*_scan_frames(given, space, nodes), *_segments(given, space, cameras, file, values)]
    return found + ([_gate(given, space, nodes, file)] if _flag(given, "gate") else [])
