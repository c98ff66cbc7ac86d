"""The decoder that the `decoder` parameter names."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from uncert_seg_ros.perception.decoding import Decoder, named_encoding
from uncert_seg_ros.perception.image_files import open_image
from uncert_seg_ros.perception.scaling import check_size
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.support.errors import InputError, one_line


def _through_bridge(bridge: Any, builtin: Decoder, message: Message) -> np.ndarray:
    if builtin.is_depth(message):
        raise InputError("this is a depth image: use the camera's colour topic")
    if hasattr(message, "encoding"):
        check_size(message.height, message.width)
        message, convert = copy(message), bridge.imgmsg_to_cv2
        message.encoding = named_encoding(message.encoding, builtin.channel_order)
    else:
        with open_image(bytes(message.data)):  # only for its check of the size
            convert = bridge.compressed_imgmsg_to_cv2
    try:
        return np.asarray(convert(message, "rgb8"))
    except Exception as error:  # it raises its own, NumPy's and OpenCV's
        raise InputError(f"cv_bridge: {one_line(error)}") from error


def open_decoder(name: str, builtin: Decoder) -> Callable[[Message], np.ndarray]:
    if name == "builtin":
        return builtin
    if builtin.bit_depth not in (0, 16):
        raise InputError("cv_bridge knows no bit_depth: set decoder to builtin")
    try:
        from cv_bridge import CvBridge

        bridge = CvBridge()
    except (ImportError, AttributeError, SystemError) as error:
        raise InputError(
            f"decoder cv_bridge cannot be loaded ({one_line(error)}): "
            "install it, with NumPy 1, or set decoder to builtin"
        ) from error
    return partial(_through_bridge, bridge, builtin)
