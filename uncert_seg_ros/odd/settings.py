"""The monitor's settings, which are the node's parameters and replay's too."""

import json
from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import Settings, setting


def _seconds(default: float, description: str, least: float = 0.2) -> float:
    return float_setting(default, description, least, 3600.0)


def float_setting(default: float, description: str, least: float, most: float) -> float:
    field: float = setting(default, description, (least, most), live=True)
    return field


@dataclass(frozen=True)
class MonitorSettings(Settings):
    warn_after: float = _seconds(0.25, "Seconds of full evidence before leaving_odd.", 0.05)
    alarm_after: float = _seconds(0.4, "Seconds of full evidence before out_of_odd.", 0.05)
    recover_after: float = _seconds(2.0, "Calm seconds before an alarm ends.", 0.0)
    extra_margin: float = float_setting(0.0, "Moves the limits out, in spreads.", -10.0, 10.0)
    min_expected_accuracy: float = float_setting(
        0.74, "A frame that is likely less accurate is evidence against the ODD.", 0.0, 1.0
    )
    min_speed: float = float_setting(
        0.5, "From this speed on odom, in m/s, a still picture is frozen.", 0.0, 100.0
    )
    camera_timeout: float = _seconds(0.8, "Seconds without a good frame before unknown.")
    frozen_timeout: float = _seconds(0.5, "Seconds of one same picture before unknown.")
    max_frame_age: float = _seconds(0.8, "Oldest that a frame may be when its verdict is ready.")
    min_contrast: float = float_setting(4.0, "Least spread of grey levels in a picture.", 0.0, 64.0)
    ignore_mask: str = setting("", "Image whose non-black pixels are ignored, like the bonnet.")
    corridor: str = setting("", "Polygon '[[x, y], ...]' in shares of the image.", live=True)
    max_corridor_blob: float = float_setting(
        1.0, "Share of the corridor from which a blob alarms; 1 is the calibration's.", 0.0, 1.0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alarm_after < self.warn_after:
            raise InputError("alarm_after must not be less than warn_after")
        if self.corridor_corners() is None and self.max_corridor_blob < 1:
            raise InputError("max_corridor_blob needs a corridor")

    def corridor_corners(self) -> np.ndarray | None:
        if not self.corridor:
            return None
        refusal = "corridor must enclose an area with corners from 0 to 1, as '[[x, y], ...]'"
        try:
            corners = np.array(json.loads(self.corridor), float)
        except (ValueError, TypeError) as error:
            raise InputError(refusal) from error
        if (
            corners.shape[1:] != (2,)
            or not ((corners >= 0) & (corners <= 1)).all()
            or np.linalg.matrix_rank(corners - corners[0]) < 2
        ):
            raise InputError(refusal)
        return corners
