"""The simulated robots, and their sensors' faults. Lengths are metres from the axle's middle."""

import math
from dataclasses import dataclass

SIZE = (288, 512)  # of the pictures
BRAKING, ACCELERATION = 3.0, 2.0  # m/s²
BRAKE_DELAY = 0.2  # seconds from a command to the wheels
PERIOD = 0.1  # seconds between frames, and from a frame to its verdict


@dataclass(frozen=True)
class CameraMount:
    height: float = 1.5
    pitch: float = 0.0  # radians down
    ahead: float = 0.0
    left: float = 0.0
    yaw: float = 0.0  # radians to the left


@dataclass(frozen=True)
class OdometryFaults:
    noise: float = 0.0  # metres in each pose, and a third of that in radians
    scale: float = 1.0  # of the way driven, as from a worn tyre
    drift: float = 0.0  # radians for each metre driven
    delay: float = 0.0  # seconds from a pose's stamp to its arrival
    silent: tuple[float, float] = (0.0, 0.0)  # the seconds between which no pose is sent
    glitch: str = ""  # "wild" or "nan" for one pose, or a lasting "jump" of the frame
    glitch_at: float = math.inf
    planar: bool = False  # it knows neither height nor pitch


@dataclass(frozen=True)
class DepthFaults:
    noise: float = 0.002  # metres at 1 m; it grows with the square of the range, as in stereo
    holes: float = 0.05  # their share of the picture
    reach: float = 20.0
    misses_obstacle: bool = False  # as it does black cloth


@dataclass(frozen=True)
class Robot:
    speed: float = 5.0  # m/s, which its planner asks for throughout
    top_speed: float = 5.0
    width: float = 0.8
    room: float = 0.3  # wanted at each side
    front: float = 0.5
    rear: float = 0.4
    height: float = 1.6
    camera: CameraMount = CameraMount()
    has_tf: bool = False  # it sends /tf_static and camera_info; parameters describe the others
    dive: float = 0.0  # radians that the nose dips under full braking
    rocking: float = 0.0  # radians of pitch on the road's bumps
    odometry: OdometryFaults | None = OdometryFaults()
    depth: DepthFaults | None = None
