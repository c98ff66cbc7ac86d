"""What the robot knew at each frame of a recording: odometry, camera_info and depth."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from uncert_seg_ros.pipeline.decide import Capture
from uncert_seg_ros.pipeline.parameters import Parameters, camera_info_beside
from uncert_seg_ros.recordings.incidents import CAMERA_INFO_TOPIC, ODOMETRY_TOPIC
from uncert_seg_ros.recordings.options import DEPTH_KINDS, ReplayOptions, follow
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.support.errors import InputError

Lookup = Callable[[Frame], Any]


def _nearest(recording: Recording, topic: str | None, *kinds: str, within: float) -> Lookup:
    follower = follow(recording, topic, *kinds)
    return lambda frame: follower and follower.nearest(frame.stamp, within)


def _recorded_with(recording: Recording, topic: str) -> Lookup:
    """An incident stores the very message that a frame was judged with, at that frame's time."""
    bag = recording.bag
    found = bag.messages(topic) if bag and topic in bag.topics else ()
    sound = {time: message for time, message in found if not isinstance(message, InputError)}
    return lambda frame: sound.get(frame.arrival)


def _info_beside_camera(recording: Recording) -> str | None:
    topic = camera_info_beside(recording.topic or "")
    return topic if recording.bag and topic in recording.bag.topics else None


def _no_depth() -> NoReturn:
    raise InputError("no depth lies within max_depth_gap")


class Sensors:
    """Call it for each frame in turn."""

    def __init__(
        self,
        recording: Recording,
        options: ReplayOptions,
        parameters: Parameters,
        incident: Mapping[str, Any],
    ) -> None:
        self._is_video, self._monitor = recording.is_video, parameters.monitor
        timeout, gap = parameters.monitor.camera_timeout, parameters.clouds.max_depth_gap
        self._has_depth = bool(options.depth)
        self.sees_ground = self._has_depth or parameters.clouds.camera_height > 0
        if not self.sees_ground and (options.camera_info or parameters.free_space.camera_fov):
            recording.notes.append("there is no speed limit without --camera-height or --depth")
        info_topic = options.camera_info or (
            _info_beside_camera(recording) if self.sees_ground else None
        )
        self._odometry = _nearest(recording, options.odom, "Odometry", within=timeout)
        self._camera_info = _nearest(recording, info_topic, "CameraInfo", within=float("inf"))
        self._depth = _nearest(recording, options.depth, *DEPTH_KINDS, within=gap)
        self._ages = incident.get("ages", [])
        self._moving: list[bool | None] = []
        if incident and not options.odom:
            self._odometry = _recorded_with(recording, ODOMETRY_TOPIC)
            self._moving = incident.get("moving", [])
        if incident and not options.camera_info:
            self._camera_info = _recorded_with(recording, CAMERA_INFO_TOPIC)

    def __call__(self, index: int, frame: Frame) -> Capture:
        odometry, depth = self._odometry(frame), self._depth(frame)
        moving = odometry and self._monitor.is_moving(odometry)
        transit, age = self._ages[index] if index < len(self._ages) else (0.0, 0.0)
        return Capture(
            frame.read,
            frame.stamp,
            frame.arrival,
            encoded=self._is_video,
            moving=self._moving[index] if index < len(self._moving) else moving,
            odometry=odometry,
            camera_info=self._camera_info(frame),
            depth=_no_depth if self._has_depth and depth is None else lambda: depth,
            age=lambda: age,
            transit=transit,
        )
