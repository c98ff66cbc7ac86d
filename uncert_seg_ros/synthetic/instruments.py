"""The messages that the simulated robot sends beside its pictures, with their faults."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from uncert_seg_ros.pipeline.messages import Message, Messages
from uncert_seg_ros.synthetic.posed_renderer import LENS
from uncert_seg_ros.synthetic.robots import SIZE, CameraMount, OdometryFaults
from uncert_seg_ros.synthetic.world import World, optical_frame, rigid

BASE_FRAME, CAMERA_FRAME = "base_link", "camera_optical"


def _parts(messages: Messages, pose: np.ndarray, place: str) -> tuple[Message, Message]:
    turn = cv2.Rodrigues(np.ascontiguousarray(pose[:3, :3]))[0].ravel()
    angle = float(np.linalg.norm(turn))
    quaternion = *(turn * np.sinc(angle / math.tau) / 2), math.cos(angle / 2)
    return messages.geometry(place, *pose[:3, 3]), messages.geometry("Quaternion", *quaternion)


def twist(messages: Messages, motion: Sequence[float]) -> Message:
    forward, left, turn = motion
    linear, angular = (messages.geometry("Vector3", *v) for v in ((forward, left, 0), (0, 0, turn)))
    return messages.make("geometry_msgs/Twist", linear=linear, angular=angular)


def tf_static(messages: Messages, camera: CameraMount) -> Message:
    place, turn = _parts(messages, optical_frame(camera), "Vector3")
    link = messages.make(
        "geometry_msgs/TransformStamped",
        header=messages.header(0, BASE_FRAME),
        child_frame_id=CAMERA_FRAME,
        transform=messages.make("geometry_msgs/Transform", translation=place, rotation=turn),
    )
    return messages.make("tf2_msgs/TFMessage", transforms=[link])


def camera_info(messages: Messages) -> Message:
    matrix = np.array([[LENS.focal, 0, LENS.centre[0]], [0, LENS.focal, LENS.centre[1]], [0, 0, 1]])
    whole = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    return messages.make(
        "sensor_msgs/CameraInfo",
        header=messages.header(0, CAMERA_FRAME),
        height=SIZE[0],
        width=SIZE[1],
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.hstack([matrix, np.zeros((3, 1))]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=messages.make("sensor_msgs/RegionOfInterest", **whole),
    )


def depth_image(messages: Messages, metres: np.ndarray, nanoseconds: int) -> Message:
    return messages.make(
        "sensor_msgs/Image",
        header=messages.header(nanoseconds, CAMERA_FRAME),
        height=SIZE[0],
        width=SIZE[1],
        encoding="32FC1",
        is_bigendian=0,
        step=4 * SIZE[1],
        data=metres.astype("<f4").view(np.uint8).ravel(),
    )


def _heading(pose: np.ndarray) -> float:
    return math.atan2(pose[1, 0], pose[0, 0])


class Odometer:
    """It adds up the robot's steps, in a frame that lies anywhere."""

    def __init__(self, world: World, faults: OdometryFaults) -> None:
        self._world, self._faults = world, faults
        self._rng = np.random.default_rng([world.scene.seed, 30])
        self._last, self._glitch_at = world.pose(), faults.glitch_at
        self._sum, self._turned = self._rng.uniform(-50, 50, 2), self._rng.uniform(-3, 3)
        self.place = 0.0, 0.0, 0.0  # x, y and heading, as it last measured them

    def report(self, messages: Messages, nanoseconds: int) -> Message | None:
        """A nav_msgs/Odometry of the present, or None while it is silent."""
        measured = self._measure()
        self.place = measured[0, 3], measured[1, 3], _heading(measured)
        if self._faults.silent[0] <= self._world.time < self._faults.silent[1]:
            return None
        (place, turn), unknown = _parts(messages, measured, "Point"), np.zeros(36)
        pose = messages.make("geometry_msgs/Pose", position=place, orientation=turn)
        motion = twist(messages, self._world.twist())
        return messages.make(
            "nav_msgs/Odometry",
            header=messages.header(nanoseconds, "odom"),
            child_frame_id=BASE_FRAME,
            pose=messages.make("geometry_msgs/PoseWithCovariance", pose=pose, covariance=unknown),
            twist=messages.make(
                "geometry_msgs/TwistWithCovariance", twist=motion, covariance=unknown
            ),
        )

    def _measure(self) -> np.ndarray:
        faults, rng, true = self._faults, self._rng, self._world.pose()
        step, self._last = (true - self._last)[:2, 3], true
        self._turned += faults.drift * math.hypot(*step)
        self._sum += faults.scale * rigid(0, 0, 0, self._turned)[:2, :2] @ step
        error = rng.normal(0, faults.noise * np.array([1, 1, 1 / 3]))
        if self._world.time >= self._glitch_at:
            self._glitch_at, leap = math.inf, rng.uniform((-8, -8, -1), (8, 8, 1))
            error += leap
            if faults.glitch == "nan":
                error[:2] = math.nan
            elif faults.glitch == "jump":
                self._sum, self._turned = self._sum + leap[:2], self._turned + leap[2]
                error -= leap
        height, pitch = (0.0, 0.0) if faults.planar else (true[2, 3], -math.asin(true[2, 0]))
        x, y = self._sum + error[:2]
        return rigid(x, y, height, _heading(true) + self._turned + error[2], pitch)
