"""Publishing a recording as a live camera would."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image, RegionOfInterest
from std_msgs.msg import Header

from uncert_seg_ros.geometry.polar_view import pinhole
from uncert_seg_ros.perception.scaling import Size
from uncert_seg_ros.pipeline.parameters import camera_info_beside
from uncert_seg_ros.recordings.options import follow
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.ros.messages import image_message
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)
_LONGEST_PAUSE = 5.0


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
    matrix = np.reshape(pinhole(fov, size).matrix, (3, 3)).astype(float)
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


def _recorded_info(info: Any, header: Header) -> CameraInfo:
    same = "height", "width", "distortion_model", "binning_x", "binning_y"
    window = "x_offset", "y_offset", "height", "width", "do_rectify"
    return CameraInfo(
        header=header,
        roi=RegionOfInterest(**{name: getattr(info.roi, name) for name in window}),
        **{name: getattr(info, name) for name in same},
        # ROS 1 has capitals.
        **{x: getattr(info, x if hasattr(info, x) else x.upper()).tolist() for x in "dkrp"},
    )


def _own_info_topic(recording: Recording) -> str | None:
    """Only the one beside the image: any other may be another camera's."""
    beside = camera_info_beside(recording.topic or "")
    return beside if recording.bag and beside in recording.bag.topics else None


def play(recording: Recording, topic: str, loop: bool, info_topic: str | None, fov: float) -> None:
    """Frames are stamped with the present time, and so is the camera_info of each."""
    info_topic = info_topic or (None if fov else _own_info_topic(recording))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = Node("uncert_seg_player")
        try:
            images = node.create_publisher(Image, topic, 2)
        except InvalidTopicNameException as error:
            raise InputError(f"--to '{topic}' is not a valid topic name") from error
        infos = node.create_publisher(CameraInfo, camera_info_beside(topic), 2)
        if not (info_topic or fov):
            print("there is no camera_info to publish: give --camera-info or --camera-fov for one")
        time.sleep(1)  # for discovery, or the first frames reach nobody
        while True:
            count, recorded = 0, follow(recording, info_topic, "CameraInfo")
            for frame, rgb in paced(recording):
                frame_id = frame.header.frame_id if frame.header else "camera"
                header = Header(stamp=node.get_clock().now().to_msg(), frame_id=frame_id)
                if recorded and (info := recorded.nearest(frame.stamp)):
                    infos.publish(_recorded_info(info, header))
                elif fov:
                    infos.publish(_ideal_info(fov, (rgb.shape[0], rgb.shape[1]), header))
                images.publish(image_message(rgb, header))
                count += 1
            time.sleep(0.1)
            if not loop:
                break
        print(f"published {count} frames on {images.topic_name}")
    finally:
        rclpy.try_shutdown()
