"""The clouds' settings, which are the node's parameters and replay's too."""

from dataclasses import dataclass

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.settings import Settings, setting


@dataclass(frozen=True)
class CloudSettings(Settings):
    drivable_classes: tuple[str, ...] = setting(("road",), "Classes that are no obstacle.")
    rectified: bool = setting(False, "The image is rectified: use camera_info's P, not K and D.")
    point_stride: int = setting(2, "Take every nth row and column.", (1, 64))
    min_range: float = setting(0.1, "Metres along the optical axis.", (0.0, 1000.0))
    max_range: float = setting(20.0, "Metres along the optical axis.", (0.0, 1000.0))
    max_depth_gap: float = setting(0.1, "Seconds between a frame and its depth.", (0.0, 5.0))
    camera_height: float = setting(0.0, "Metres over flat ground; 0 needs depth.", (0.0, 100.0))
    camera_pitch: float = setting(0.0, "Radians that the camera looks down.", (-1.0, 1.6))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_range >= self.max_range:
            raise InputError("min_range must be less than max_range")
