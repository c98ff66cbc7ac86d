"""The frame of ~/free_space, for /tf_static: level, at the camera, with x where that looks."""

import cv2
import numpy as np

from uncert_seg_ros.geometry.mount import Mount, rotation_of
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.sensors import Sensors
from uncert_seg_ros.recordings.bag_writer import MESSAGES


def scan_transform(name: str, image_frame: str, mount: Mount, sensors: Sensors) -> Message:
    """A TFMessage. Its parent is base_frame if /tf_static joins that to the image's frame."""
    parent, level = sensors.parameters.clouds.base_frame, rotation_of(0, 0, mount.yaw)
    if (pose := sensors.transforms.between(parent, image_frame)) is None:
        parent, pose, level = image_frame, np.eye(4), np.reshape(mount.rotation, (3, 3)).T @ level
    turn = cv2.Rodrigues(level)[0].ravel()
    half = np.linalg.norm(turn) / 2
    transform = MESSAGES.make(
        "geometry_msgs/Transform",
        translation=MESSAGES.geometry("Vector3", *pose[:3, 3]),
        rotation=MESSAGES.geometry("Quaternion", *turn * np.sinc(half / np.pi) / 2, np.cos(half)),
    )
    link = {"header": MESSAGES.header(0, parent), "child_frame_id": name, "transform": transform}
    links = [MESSAGES.make("geometry_msgs/TransformStamped", **link)]
    return MESSAGES.make("tf2_msgs/TFMessage", transforms=links)
