"""Settings of the clouds and the free space: the node's parameters, and replay's too."""

from dataclasses import dataclass

from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import Settings, setting

STREET_PEOPLE = ("pedestrian", "cyclist")


@dataclass(frozen=True)
class CloudSettings(Settings):
    drivable_classes: tuple[str, ...] = setting(
        ("road",), "Classes that the robot may drive on.", live=True
    )
    rectified: bool = setting(False, "The image is rectified: use camera_info's P, not K and D.")
    point_stride: int = setting(2, "Take every nth row and column.", (1, 64))
    min_range: float = setting(
        0.1, "The clouds leave out depth under this, in metres.", (0.0, 1000.0)
    )
    max_range: float = setting(
        20.0, "Level metres from the camera, for map, scan and clouds.", (0.0, 1000.0)
    )
    max_depth_gap: float = setting(0.1, "Seconds between a frame and its depth.", (0.0, 5.0))
    camera_height: float = setting(
        0.0, "Metres over the ground; 0 takes /tf_static or depth.", (0.0, 100.0)
    )
    camera_pitch: float = setting(
        0.0, "Radians that it looks down; 0 takes /tf_static.", (-1.0, 1.6)
    )
    base_frame: str = setting(
        "base_link",
        "The robot's frame in /tf_static.",
    )
    robot_height: float = setting(
        0.0,
        "Metres of headroom needed; 0 takes the camera's height.",
        (0.0, 10.0),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_range >= self.max_range:
            raise InputError("min_range must be less than max_range")


@dataclass(frozen=True)
class FreeSpaceSettings(Settings):
    camera_fov: float = setting(
        0.0, "Horizontal field of view in radians, used without camera_info.", (0.0, 3.0)
    )
    min_drivable_chance: float = setting(
        0.0, "Ground is sure from this chance on; 0 takes the model file's.", (0.0, 1.0)
    )
    max_unknown_chance: float = setting(
        0.3, "Ground is not sure where an unknown thing is more likely than this.", (0.0, 1.0)
    )
    min_obstacle_size: float = setting(
        0.1, "Doubt that is both narrower and lower than this, in metres, is passed.", (0.0, 2.0)
    )
    people_classes: tuple[str, ...] = setting(STREET_PEOPLE, "Classes that are people.")
    scan_frame: str = setting("", "Frame of ~/free_space: level, at the camera, with x forward.")
