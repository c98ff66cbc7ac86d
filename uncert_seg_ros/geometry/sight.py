"""What is known of the camera when a frame comes."""

from dataclasses import dataclass

from uncert_seg_ros.geometry.depth import Depth
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.mount import Mount


@dataclass(frozen=True)
class Sight:
    stamp: float  # the frame's own, in seconds
    arrival: float  # on the caller's steady clock
    transit: float = 0.0  # its known age on arrival
    lens: Lens | None = None  # None takes camera_fov
    mount: Mount | None = None  # None takes camera_height and camera_pitch
    depth: Depth | None = None
    fault: str = ""  # why a sensor's message could not be used
