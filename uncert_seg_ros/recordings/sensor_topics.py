"""A recording's odometry, mount, lens, depth and commands, heard as the node would hear them."""

import math
from collections.abc import Iterator

from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.parameters import Parameters, camera_info_beside
from uncert_seg_ros.pipeline.sensors import Kind, Readings, Sensors
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.support.errors import InputError

_TYPES: dict[Kind, tuple[str, ...]] = {
    "odom": ("/Odometry",),
    "cmd_vel_in": ("/Twist", "/TwistStamped"),
    "tf_static": ("/TFMessage",),
    "camera_info": ("/CameraInfo",),
    "depth": ("/Image", "/CompressedImage"),
}
_ROUNDING = 1e-6  # seconds, of a time of recording as a float


def _unasked(recording: Recording, kind: Kind, candidates: list[str]) -> list[str]:
    """Never depth: only the user knows whether it is registered to this camera."""
    camera = recording.topic or ""
    if kind == "odom":
        if len(candidates) > 1:
            recording.notes.append(f"no odometry is used: give --odom {' or '.join(candidates)}")
            return []
        return candidates
    if kind == "tf_static":
        static = [name for name in candidates if name.endswith("tf_static")]
        return [x for x in static if camera.startswith(x.removesuffix("tf_static"))] or static
    if kind == "cmd_vel_in":
        from_gate = [name for name in candidates if name.endswith("uncert_seg_gate/command")]
        found = from_gate or [name for name in candidates if name.endswith("cmd_vel_in")]
        return found if len(found) == 1 else []
    return [x for x in candidates if kind == "camera_info" and x == camera_info_beside(camera)]


def _chosen(recording: Recording, options: ReplayOptions) -> dict[str, Kind]:
    bag, chosen = recording.bag, dict[str, Kind]()
    given = vars(options) | {"cmd_vel_in": options.cmd_vel}
    for kind, types in _TYPES.items():
        if (topic := given.get(kind)) == "none":
            continue
        if topic and not bag:
            raise InputError(f"{recording.name} is not a bag, so it has no topic {topic}")
        if topic and bag:
            chosen[bag.named(topic, types)] = kind
        elif bag:
            found = [n for n, x in bag.topics.items() if x.kind.endswith(types) and x.total != 0]
            for name in _unasked(recording, kind, found):
                chosen[name] = kind
                if flag := {"odom": "--odom", "cmd_vel_in": "--cmd-vel"}.get(kind):
                    recording.notes.append(f"the bag's {name} is used; {flag} none leaves it out")
    return chosen


class SensorTopics:
    def __init__(self, recording: Recording, options: ReplayOptions, given: Parameters) -> None:
        self.topics, self._bag = _chosen(recording, options), recording.bag
        self._sensors = Sensors(given, has_depth="depth" in self.topics.values())
        # A node would have had these from its start, wherever the recorder put them.
        for topic, kind in self.topics.items():
            if kind == "camera_info" and (first := next(self._records(topic), None)):
                self._sensors.hear(kind, first[2], first[1])
            for _, arrival, message in [*self._records(topic)][::-1] if kind == "tf_static" else ():
                self._sensors.hear(kind, message, arrival)
        self._unheard = self._records(*self.topics)
        self._next = next(self._unheard, None)

    def at(self, frame: Frame, latency: float) -> tuple[Readings, float]:
        """What had come when the frame's verdict was due, and that time."""
        self._hear_until(now := frame.arrival + latency)
        while (patience := self._sensors.ready_at(frame)) > now:
            self._hear_until(now := min(patience, self._next[1] if self._next else math.inf))
        return self._sensors.at(frame), now

    def _hear_until(self, now: float) -> None:
        while self._next and self._next[1] <= now + _ROUNDING:
            topic, arrival, message = self._next
            self._sensors.hear(self.topics[topic], message, arrival)
            self._next = next(self._unheard, None)

    def _records(self, *topics: str) -> Iterator[tuple[str, float, Message]]:
        found = self._bag.records(topics, []) if self._bag else ()
        return (record for record in found if not isinstance(record[2], InputError))
