"""What the robot knew at each frame. The node, replay and the simulator all match sensors here.

It is the edge too: ROS messages, or any objects with their fields, become our own values.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal, NamedTuple

from uncert_seg_ros.driving.footprint import Motion
from uncert_seg_ros.geometry.depth import Depth
from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.geometry.mount import StaticTransforms
from uncert_seg_ros.geometry.pose import Pose
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.pace import Pace
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError

Kind = Literal["odom", "cmd_vel_in", "tf_static", "camera_info", "depth"]

_MOVES_KEPT = 1000  # while no frame takes them
_DEPTHS_KEPT = 24  # the longest that a frame may take, at 30 Hz
_LONGEST_WAIT_FOR_DEPTH = 0.15  # seconds from a frame's arrival: its verdict waits too
_DEPTH_IS_DEAD = 0.5  # seconds of silence beyond max_depth_gap, whatever its stamps say


class Command(NamedTuple):
    motion: Motion
    arrival: float


class _HeardDepth(NamedTuple):
    stamp: float
    arrival: float
    message: Message  # decoded only if a frame takes it


@dataclass(frozen=True)
class Readings:
    sight: Sight | None = None
    moves: tuple[Pose | Command, ...] = ()  # those that came since the last were taken
    moving: bool | None = None  # None without odometry, and for a crawl


class Sensors:
    """It is handed time, on the clock of the frames' arrivals.

    One thread may call `hear` while another reads.
    """

    def __init__(self, parameters: Parameters, has_depth: bool = False) -> None:
        self.parameters, self.has_depth = parameters, has_depth
        self.transforms, self._pace = StaticTransforms(), Pace()
        self._camera_info: Message = None
        self._moves: deque[Pose | Command] = deque(maxlen=_MOVES_KEPT)
        self._depths: tuple[_HeardDepth, ...] = ()

    def hear(self, kind: Kind, message: Message, arrival: float) -> None:
        if kind == "odom":
            pose = Pose.of(message, arrival, self.transforms, self.parameters.clouds.base_frame)
            self._moves.append(pose)
            self._pace.hear(pose, Motion.of(message.twist.twist))
        elif kind == "cmd_vel_in":
            self._moves.append(Command(Motion.of(getattr(message, "twist", message)), arrival))
        elif kind == "tf_static":
            self.transforms.add(message)
        elif kind == "camera_info":
            self._camera_info = message
        else:
            heard = _HeardDepth(stamp_seconds(message.header.stamp), arrival, message)
            self._depths, self.has_depth = (*self._depths[1 - _DEPTHS_KEPT :], heard), True

    def take_moves(self) -> tuple[Pose | Command, ...]:
        return tuple(self._moves.popleft() for _ in range(len(self._moves)))

    def ready_at(self, frame: Frame) -> float:
        """Until when the frame waits for a depth that may lie nearer to it than any so far."""
        last = self._live_depths(frame)[-2:]
        if not last or frame.stamp - last[-1].stamp <= abs(last[-1].stamp - last[0].stamp) / 2:
            return -math.inf
        return frame.arrival + min(self.parameters.clouds.max_depth_gap, _LONGEST_WAIT_FOR_DEPTH)

    def at(self, frame: Frame) -> Readings:
        """Call it once for each frame, in their order."""
        clouds, info = self.parameters.clouds, self._camera_info
        lens, depth, fault = None, None, ""
        try:
            lens = None if info is None else Lens.of(info, clouds.rectified)
            if self.has_depth:  # such a robot never falls back on the camera alone
                depth = Depth.of(self._nearest_depth(frame), info)
        except InputError as error:
            fault = str(error)
        mount = self.transforms.mount(clouds.base_frame, frame.frame_id)
        sight = Sight(frame.stamp, frame.arrival, self._transit(frame), lens, mount, depth, fault)
        return Readings(sight, self.take_moves(), self.moving(frame.arrival))

    def moving(self, now: float) -> bool | None:
        return self._pace.is_moving(now, self.parameters.monitor)

    def _transit(self, frame: Frame) -> float:
        """Stamps that may be on another clock can lower the limit, but they never end a verdict."""
        if self.parameters.node.age_from_stamp:
            return frame.delay
        oldest = self.parameters.monitor.max_frame_age
        return min(frame.delay, oldest) if 0 <= frame.delay <= 5 * oldest else 0.0

    def _live_depths(self, frame: Frame) -> list[_HeardDepth]:
        oldest = frame.arrival - self.parameters.clouds.max_depth_gap - _DEPTH_IS_DEAD
        return [depth for depth in self._depths if depth.arrival >= oldest]

    def _nearest_depth(self, frame: Frame) -> Message:
        if self._camera_info is None:
            raise InputError("camera_info is missing, and depth needs it: remap it to the camera's")
        if not self._depths:
            raise InputError("depth is missing: none has come on the depth topic")
        if not (depths := self._live_depths(frame)):
            raise InputError("depth is stale: the depth camera is silent")
        # Where stamps stand still, as zeros do, the arrival tells which belongs to the frame.
        nearest = min(
            depths, key=lambda x: (abs(x.stamp - frame.stamp), abs(x.arrival - frame.arrival))
        )
        is_stuck = frame.stamp == 0 or sum(x.stamp == nearest.stamp for x in self._depths) > 1
        gap = max(abs(nearest.stamp - frame.stamp), is_stuck * abs(nearest.arrival - frame.arrival))
        if gap > self.parameters.clouds.max_depth_gap:
            raise InputError("depth is stale: none lies within max_depth_gap of the frame")
        return nearest.message
