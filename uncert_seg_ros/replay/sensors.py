"""What the robot knew at each frame of a recording: odometry, camera_info and depth."""

import posixpath
from collections.abc import Callable, Mapping
from typing import Any

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.pipeline import Capture
from uncert_seg_ros.recordings.incidents import CAMERA_INFO_TOPIC, ODOMETRY_TOPIC
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.replay.options import DEPTH_KINDS, ReplayOptions, follow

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
    """Where the node takes it from. A compressed topic lies one level deeper."""
    inner = posixpath.dirname(recording.topic or "")
    names = (posixpath.join(x, "camera_info") for x in (inner, posixpath.dirname(inner)))
    return next((name for name in names if recording.bag and name in recording.bag.topics), None)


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
        has_ground = options.depth or parameters.clouds.camera_height
        info_topic = options.camera_info or (_info_beside_camera(recording) if has_ground else None)
        self._odometry = _nearest(recording, options.odom, "Odometry", within=timeout)
        self._camera_info = _nearest(recording, info_topic, "CameraInfo", within=float("inf"))
        self._depth = _nearest(recording, options.depth, *DEPTH_KINDS, within=gap)
        self._moving = []
        if incident and not options.odom:
            self._odometry = _recorded_with(recording, ODOMETRY_TOPIC)
            self._moving = incident.get("moving", [])
        if incident and not options.camera_info:
            self._camera_info = _recorded_with(recording, CAMERA_INFO_TOPIC)

    def __call__(self, index: int, frame: Frame) -> Capture:
        odometry, depth = self._odometry(frame), self._depth(frame)
        moving = odometry and self._monitor.is_moving(odometry)
        return Capture(
            frame.read,
            frame.stamp,
            frame.arrival,
            encoded=self._is_video,
            moving=self._moving[index] if index < len(self._moving) else moving,
            odometry=odometry,
            camera_info=self._camera_info(frame),
            depth=lambda: depth,
        )
