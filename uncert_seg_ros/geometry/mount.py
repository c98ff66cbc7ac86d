"""Where the camera is on the robot."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

GROUND_FRAME = "base_footprint"  # REP 120
_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # its axes in a frame with x forward


def rotation_of(roll: float, pitch: float, yaw: float) -> np.ndarray:
    cr, cp, cy = math.cos(roll), math.cos(pitch), math.cos(yaw)
    sr, sp, sy = math.sin(roll), math.sin(pitch), math.sin(yaw)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def angles_of(rotation: np.ndarray) -> tuple[float, float, float]:
    """Roll, pitch and yaw. Straight up or down, where roll and yaw are one, it is all yaw."""
    level = math.hypot(rotation[0, 0], rotation[1, 0])
    pitch = math.atan2(-rotation[2, 0], level)
    if level < 1e-3:
        return 0.0, pitch, math.atan2(-rotation[0, 1], rotation[1, 1])
    roll = math.atan2(rotation[2, 1], rotation[2, 2])
    return roll, pitch, math.atan2(rotation[1, 0], rotation[0, 0])


def transform_of(position: Any, quaternion: Any) -> np.ndarray:
    """4×4, from a message's fields. NaN if the quaternion is no rotation."""
    x, y, z, w = (float(getattr(quaternion, axis)) for axis in "xyzw")
    square = x * x + y * y + z * z + w * w
    s = 2 / square if 0.25 < square < 4 else math.nan
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position.x],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position.y],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position.z],
            [0, 0, 0, 1],
        ]
    )


@dataclass(frozen=True)
class Mount:
    """The camera's optical frame in the robot's, whose origin is moved down to the ground."""

    position: tuple[float, float, float]
    rotation: tuple[float, ...]

    def __post_init__(self) -> None:
        for name in ("position", "rotation"):  # JSON gives lists
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))

    @classmethod
    @lru_cache(maxsize=8)  # each frame asks for it, and for its angles
    def looking(
        cls,
        height: float,
        pitch: float = 0.0,
        ahead: float = 0.0,
        left: float = 0.0,
        yaw: float = 0.0,
        roll: float = 0.0,
    ) -> "Mount":
        return cls((ahead, left, height), tuple((rotation_of(roll, pitch, yaw) @ _OPTICAL).flat))

    @cached_property
    def angles(self) -> tuple[float, float, float]:
        """Roll, pitch and yaw, which are 0 for an upright camera that looks straight ahead."""
        return angles_of(np.reshape(self.rotation, (3, 3)) @ _OPTICAL.T)

    @property
    def height(self) -> float:
        return self.position[2]

    @property
    def pitch(self) -> float:
        return self.angles[1]

    @property
    def yaw(self) -> float:
        return self.angles[2]

    def changed(self, height: float, pitch: float) -> "Mount":
        return Mount.looking(height, pitch, *self.position[:2], self.yaw, self.angles[0])


class StaticTransforms:
    """The tree of /tf_static. One thread may add to it while others read."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, np.ndarray]] = {}
        self._mounts: dict[tuple[str, str], Mount | None] = {}

    def add(self, message: Any) -> None:
        """A tf2_msgs/TFMessage. As in tf2, a transform that is no number is passed over."""
        parents = dict(self._parents)
        for link in message.transforms:
            transform = transform_of(link.transform.translation, link.transform.rotation)
            if np.isfinite(transform).all():
                parents[link.child_frame_id.lstrip("/")] = (
                    link.header.frame_id.lstrip("/"),
                    transform,
                )
        self._parents = parents
        self._mounts = {}

    def between(self, target: str, source: str) -> np.ndarray | None:
        """The 4×4 pose of `source` in `target`, or None if no chain joins them."""
        (root, up), (other_root, down) = self._to_root(source), self._to_root(target)
        return np.linalg.solve(down, up) if root == other_root else None

    def mount(self, base_frame: str, camera_frame: str) -> Mount | None:
        mounts, key = self._mounts, (base_frame, camera_frame)
        if key not in mounts:
            mounts[key] = self._mount(base_frame, camera_frame)
        return mounts[key]

    def _mount(self, base_frame: str, camera_frame: str) -> Mount | None:
        pose = self.between(base_frame, camera_frame)
        if pose is None or base_frame.lstrip("/") == camera_frame.lstrip("/"):
            return None
        rotation, (x, y, z) = pose[:3, :3], pose[:3, 3]
        if rotation[2, 2] > 0.5:  # no ground is in view along z, so this frame has x forward
            rotation = rotation @ _OPTICAL
        prefix = "".join(base_frame.rpartition("/")[:2])
        if (ground := self.between(base_frame, prefix + GROUND_FRAME)) is not None:
            z -= ground[2, 3]
        return Mount((x, y, z), tuple(rotation.flat))

    def _to_root(self, frame: str) -> tuple[str, np.ndarray]:
        parents, frame, pose = self._parents, frame.lstrip("/"), np.eye(4)
        for _ in parents:  # at most, so that a loop in the tree ends
            if frame not in parents:
                break
            frame, step = parents[frame]
            pose = step @ pose
        return frame, pose
