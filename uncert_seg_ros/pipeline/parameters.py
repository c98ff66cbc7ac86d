"""All of the node's parameters, which are replay's too."""

import re
from collections.abc import Mapping
from dataclasses import Field, asdict, dataclass, field, fields
from typing import Any

from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import Settings, setting

_NAME = r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*"
_CAMERA = re.compile(rf"/?(?P<name>{_NAME})=(?P<topic>/?{_NAME})", re.ASCII)


def camera_info_beside(image_topic: str) -> str:
    base = re.sub("/(compressed|ffmpeg|foxglove)$", "", image_topic)
    return "".join(base.rpartition("/")[:2]) + "camera_info"


@dataclass(frozen=True)
class NodeSettings(Settings):
    model: str = setting("", "The model file; empty takes the shipped one.")
    cameras: tuple[str, ...] = setting((), "Several in one process, each as name=topic.")
    input_size: int = setting(0, "The network's shorter side; 0 takes the model's.", (0, 4096))
    transport: str = setting(
        "raw", "Kind of image topic.", choices=("raw", "compressed", "ffmpeg", "foxglove")
    )
    decoder: str = setting("builtin", "What converts images.", choices=("builtin", "cv_bridge"))
    channel_order: str = setting("unset", "Of 8UC3 and the like.", choices=("unset", "rgb", "bgr"))
    bit_depth: int = setting(
        0, "Bits that a camera uses of 16; 0 is unset, and takes all.", (0, 16)
    )
    output_width: int = setting(0, "Of the image outputs; 0 takes the camera's.", (0, 8000))
    output_height: int = setting(0, "Of the image outputs; 0 takes the camera's.", (0, 8000))
    blank_outside_odd: bool = setting(False, "Make certain_labels all 254 unless in_odd.")
    age_from_stamp: bool = setting(False, "Count a frame's age from its stamp, not its arrival.")
    min_latency: float = setting(
        0.05, "Least seconds counted from arrival to verdict; replay's too.", (0.0, 1.0)
    )
    incident_folder: str = setting("", "Save the frames around each ODD exit here; empty: off.")
    incident_before: float = setting(5.0, "Seconds saved before an exit.", (0.0, 60.0))
    incident_after: float = setting(2.0, "Seconds saved after an exit.", (0.0, 60.0))
    incident_full_size: bool = setting(False, "Also save each frame as a JPEG, to be labelled.")
    incident_cap_mb: int = setting(2000, "Disk for incidents; the oldest go first.", (1, 10**7))

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.output_width) != bool(self.output_height):
            raise InputError("set both output_width and output_height, or neither")

    def camera_topics(self) -> dict[str, str]:
        """Empty for names alone: those are the gate's `cameras`, in a file that both read."""
        entries, topics = re.sub(r"\s*=\s*", "=", " ".join(self.cameras)).split(), {}
        for entry in entries if any("=" in entry for entry in entries) else ():
            if not (camera := _CAMERA.fullmatch(entry)):
                raise InputError(
                    f"cameras has '{entry}': write each as a ROS name and a topic, "
                    "like front=/front/image_raw,rear=/rear/image_raw"
                )
            if camera["name"] in topics:
                raise InputError(f"cameras names '{camera['name']}' twice: give each its own name")
            topics[camera["name"]] = camera["topic"]
        return topics

    def read_model(self) -> ModelFile:
        return ModelFile.read(self.model).at_size(self.input_size)

    @property
    def output_size(self) -> tuple[int, int] | None:
        return (self.output_height, self.output_width) if self.output_width else None


@dataclass(frozen=True)
class Parameters:
    node: NodeSettings = field(default_factory=NodeSettings)
    backend: BackendSettings = field(default_factory=BackendSettings)
    monitor: MonitorSettings = field(default_factory=MonitorSettings)
    clouds: CloudSettings = field(default_factory=CloudSettings)
    free_space: FreeSpaceSettings = field(default_factory=FreeSpaceSettings)
    driving: DrivingSettings = field(default_factory=DrivingSettings)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Parameters":
        return cls(**{name: group.pick(values) for name, group in vars(cls()).items()})

    @property
    def of_the_map(self) -> tuple[CloudSettings, FreeSpaceSettings, DrivingSettings]:
        return self.clouds, self.free_space, self.driving

    def values(self) -> dict[str, Any]:
        return {key: value for group in asdict(self).values() for key, value in group.items()}


PARAMETER_FIELDS: dict[str, Field[Any]] = {
    spec.name: spec for group in vars(Parameters()).values() for spec in fields(group)
}
