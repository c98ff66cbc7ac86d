"""Publishing a recording as a live robot would: its camera, odometry and static transforms."""

import logging
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image, RegionOfInterest
from std_msgs.msg import Header

from uncert_seg_ros.geometry.lens import Lens
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.parameters import Parameters, camera_info_beside
from uncert_seg_ros.recordings.bag_writer import MESSAGES as BAG_MESSAGES
from uncert_seg_ros.recordings.bag_writer import message
from uncert_seg_ros.recordings.bags import Bag, Follower
from uncert_seg_ros.recordings.message_types import typestore
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.recordings.sensor_topics import SensorTopics
from uncert_seg_ros.ros.messages import MESSAGES, message_type
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)
_LONGEST_PAUSE, _SAME_CLOCK, _ROUNDING = 5.0, 1.0, 1e-6  # seconds
_ODOMETRY, _TRANSFORMS = "nav_msgs/Odometry", "tf2_msgs/TFMessage"


class Targets(NamedTuple):
    """The topics that are published."""

    image: str
    odometry: str
    transforms: str


def paced(
    recording: Recording, wait: Callable[[float], None] = time.sleep
) -> Iterator[tuple[Frame, np.ndarray]]:
    """The readable frames, each when it is due."""
    due, last, faults, played = time.monotonic(), None, [], 0
    for frame in recording.frames():
        due += 0 if last is None else min(max(frame.arrival - last, 0), _LONGEST_PAUSE)
        last = frame.arrival
        try:
            rgb = frame.read()
        except InputError as error:
            faults.append(str(error))
            continue
        due = max(due, time.monotonic())
        wait(max(0.0, due - time.monotonic()))
        played += 1
        yield frame, rgb
    if not played:
        raise InputError("; ".join([f"{recording.name} has no usable frame", *faults[:1]]))
    for note in recording.notes + [f"{len(faults)} unreadable frames: {f}" for f in faults[:1]]:
        log.warning(note)


def _ideal_info(fov: float, size: Size, header: Header) -> CameraInfo:
    matrix = np.reshape(Lens.pinhole(fov, size).matrix, (3, 3)).astype(float)
    return CameraInfo(
        header=header,
        height=size[0],
        width=size[1],
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.hstack([matrix, np.zeros((3, 1))]).ravel(),
    )


def _recorded_info(info: Message, header: Header) -> CameraInfo:
    same = "height", "width", "distortion_model", "binning_x", "binning_y"
    window = "x_offset", "y_offset", "height", "width", "do_rectify"
    return CameraInfo(
        header=header,
        roi=RegionOfInterest(**{name: getattr(info.roi, name) for name in window}),
        **{name: getattr(info, name) for name in same},
        # ROS 1 has capitals.
        **{x: getattr(info, x if hasattr(info, x) else x.upper()).tolist() for x in "dkrp"},
    )


def _serialised(content: Message, kind: str) -> bytes:
    """A bag's message, also of ROS 1, as rclpy publishes it."""
    return bytes(typestore().serialize_cdr(content, kind.replace("/", "/msg/")))


def _publisher(node: Node, kind: str, topic: str, qos: QoSProfile | int) -> Publisher | None:
    if not find_spec(package := kind.split("/")[0]):
        print(f"{package} is not installed, so {topic} is not published")
        return None
    try:
        return node.create_publisher(message_type(kind), topic, qos)
    except InvalidTopicNameException as error:
        raise InputError(f"'{topic}' is not a valid topic name") from error


def _latch_transforms(node: Node, bag: Bag, topics: list[str], to: str) -> None:
    """In one message, since a late subscriber gets only a publisher's last."""
    links = [link for topic in topics for x in bag.sound_messages(topic) for link in x.transforms]
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    if links and (publisher := _publisher(node, _TRANSFORMS, to, latched)):
        publisher.publish(_serialised(message(_TRANSFORMS, transforms=links), _TRANSFORMS))
        print(f"the bag's static transforms are published on {publisher.topic_name}")


class _Odometry:
    """A bag's poses, stamped anew so that each keeps its place between two frames."""

    def __init__(self, bag: Bag, topic: str, publisher: Publisher) -> None:
        self._poses = (x for x in bag.messages(topic, []) if not isinstance(x[1], InputError))
        self._next, self._publisher = next(self._poses, None), publisher
        self._before: tuple[Frame, int] | None = None

    def publish_until(self, frame: Frame, now: int) -> None:
        """`now` is the frame's new stamp, in nanoseconds."""
        before, then = self._before or (frame, now)
        self._before = frame, now
        while self._next:
            arrival, pose = self._next
            early = frame.stamp - stamp_seconds(pose.header.stamp)
            span = frame.stamp - before.stamp
            if not (abs(early - (frame.arrival - arrival)) < _SAME_CLOCK and span > 0):
                early, span = frame.arrival - arrival, frame.arrival - before.arrival
            if early < -_ROUNDING:
                return
            if early <= span + _ROUNDING:
                pose.header.stamp = BAG_MESSAGES.time(
                    now - round((now - then) * early / (span or 1))
                )
                self._publisher.publish(_serialised(pose, _ODOMETRY))
            self._next = next(self._poses, None)


def play(recording: Recording, options: ReplayOptions, to: Targets, loop: bool, fov: float) -> None:
    """Frames are stamped with the present time, and so is the camera_info of each."""
    found, bag = SensorTopics(recording, options, Parameters()).topics, recording.bag
    by_kind = {kind: name for name, kind in found.items()}
    info_topic = None if fov else by_kind.get("camera_info")
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node, wheels = Node("uncert_seg_player"), None
        try:
            images = node.create_publisher(Image, to.image, 2)
        except InvalidTopicNameException as error:
            raise InputError(f"--to '{to.image}' is not a valid topic name") from error
        infos = node.create_publisher(CameraInfo, camera_info_beside(to.image), 2)
        if not (info_topic or fov):
            print("there is no camera_info to publish: give --camera-info or --camera-fov for one")
        if bag:
            static = [name for name, kind in found.items() if kind == "tf_static"]
            _latch_transforms(node, bag, static, to.transforms)
        if "odom" in by_kind and (wheels := _publisher(node, _ODOMETRY, to.odometry, 100)):
            print(f"the bag's {by_kind['odom']} is published on {wheels.topic_name}")
        time.sleep(1)  # for discovery, or the first frames reach nobody
        while True:
            count = 0
            recorded = Follower(bag, info_topic, ("CameraInfo",)) if bag and info_topic else None
            odometry = _Odometry(bag, by_kind["odom"], wheels) if bag and wheels else None
            for frame, rgb in paced(recording):
                now = node.get_clock().now().nanoseconds
                header = MESSAGES.header(now, frame.frame_id)
                if odometry:
                    odometry.publish_until(frame, now)
                if recorded and (info := recorded.nearest(frame.stamp)):
                    infos.publish(_recorded_info(info, header))
                elif fov:
                    infos.publish(_ideal_info(fov, (rgb.shape[0], rgb.shape[1]), header))
                images.publish(MESSAGES.image(rgb, header))
                count += 1
            time.sleep(0.1)
            if not loop:
                break
        print(f"published {count} frames on {images.topic_name}")
    finally:
        rclpy.try_shutdown()
