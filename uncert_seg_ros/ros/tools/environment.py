"""Finding ROS, and keeping DDS on this machine. Importing this does not import rclpy."""

import os
import secrets
from importlib.util import find_spec

from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import shipped


def ros_is_available() -> bool:
    return find_spec("rclpy") is not None


def require_ros() -> None:
    if not ros_is_available():
        raise InputError("this needs ROS 2: source /opt/ros/<distribution>/setup.bash")


def keep_dds_private() -> None:
    """Loopback and a domain of our own, for this process and its children."""
    humble = os.environ.get("ROS_DISTRO") == "humble"
    for name in (
        "ROS_STATIC_PEERS",
        "ROS_DISCOVERY_SERVER",
        "ROS_LOCALHOST_ONLY",
        "CYCLONEDDS_URI",
    ):
        os.environ.pop(name, None)
    os.environ.update({"ROS_LOCALHOST_ONLY": "1"} if humble else {})
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(30 + secrets.randbelow(70))
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(shipped("config/fastdds_large_images.xml"))
