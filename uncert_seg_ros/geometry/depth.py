"""Depth messages in metres. Depth that is registered to a camera belongs to its rectified view."""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uncert_seg_ros.geometry.lens import Lens, frame_of
from uncert_seg_ros.perception.decoding import spare_rows, stored_rows
from uncert_seg_ros.perception.image_files import open_image
from uncert_seg_ros.perception.scaling import check_size
from uncert_seg_ros.support.errors import InputError

_KINDS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_PNG = b"\x89PNG"
_CONFIG = struct.Struct("<iff")  # compressed_depth_image_transport's, before the picture
_MIN_VALID_SHARE = 0.01
_NEAREST_SCENE, _FARTHEST_SCENE = 0.1, 200.0  # metres, between which most of a real scene lies


def _raw(depth: Any) -> np.ndarray:
    if depth.encoding not in _KINDS:
        raise InputError(f"the depth is {depth.encoding}, and neither 16UC1 nor 32FC1")
    check_size(depth.height, depth.width)
    kind = _KINDS[depth.encoding]
    rows = stored_rows(depth, depth.height, depth.width * int(kind[1]), spare_rows(depth.height))
    return np.ascontiguousarray(rows).view("<>"[bool(depth.is_bigendian)] + kind)


def _compressed(depth: Any) -> np.ndarray:
    content = bytes(depth.data)
    start, is_inverse = content.find(_PNG, 0, _CONFIG.size + 4), depth.format.startswith("32FC1")
    if start < 0 or (is_inverse and start != _CONFIG.size):
        raise InputError(
            f"the depth is '{depth.format}', which is not read: "
            "use the raw topic, or compressedDepth with the format png"
        )
    with open_image(content[start:]) as image:
        stored = np.asarray(image)
    if stored.ndim != 2 or stored.itemsize == 1:
        raise InputError(f"the depth is '{depth.format}', and has no 16 bits: use compressedDepth")
    if not is_inverse:
        return stored.astype(np.uint16)
    _, scale, offset = _CONFIG.unpack_from(content)
    return np.where(stored > 0, scale / np.maximum(stored - offset, 1e-9), 0).astype(np.float32)


def stored_depth(depth: Any) -> np.ndarray:
    """An Image or a compressedDepth CompressedImage, as whole millimetres or float metres."""
    return _raw(depth) if hasattr(depth, "encoding") else _compressed(depth)


def in_metres(stored: np.ndarray) -> np.ndarray:
    """NaN where it is invalid. Hardly any valid depth is a fault, and no sign of a free way."""
    metres, highest = stored.astype(np.float32), np.inf
    if stored.dtype.kind == "u":
        metres, highest = metres * np.float32(0.001), 65.5345  # 65535 is a mark for no return
    is_valid = (metres > 0) & (metres < highest)
    if np.count_nonzero(is_valid) < _MIN_VALID_SHARE * is_valid.size:
        raise InputError(
            "the depth is empty: nearly all of it is NaN, infinite or zero; check the depth camera"
        )
    metres[~is_valid] = np.nan
    return metres


def _check_unit(metres: np.ndarray, is_whole: bool) -> None:
    some = metres[::4, ::4]
    some = some[np.isfinite(some)]
    if is_whole and len(some) and (some < _NEAREST_SCENE).mean() > 0.9:
        raise InputError(
            f"nearly all of the depth is under {_NEAREST_SCENE} m: the unit of 16UC1 must be "
            "millimetres"
        )
    if not is_whole and len(some) and (some > _FARTHEST_SCENE).mean() > 0.9:
        raise InputError(
            f"nearly all of the depth is over {_FARTHEST_SCENE:g} m: the unit of 32FC1 must be "
            "metres, not millimetres"
        )


@dataclass(frozen=True, eq=False)
class Depth:
    metres: np.ndarray = field(repr=False)  # along the optical axis; NaN where it is invalid
    lens: Lens
    doubt: str = ""  # what looks wrong, though it could be right

    @classmethod
    def of(cls, message: Any, camera_info: Any) -> "Depth":
        if camera_info is None:
            raise InputError("there is no camera_info, which depth needs")
        stored, lens = stored_depth(message), Lens.of(camera_info, rectified=True)
        lens.check_shape(stored.shape, "the depth")
        _check_unit(metres := in_metres(stored), stored.dtype.kind == "u")
        frame, doubt = frame_of(message), ""
        if frame and lens.frame and frame != lens.frame:
            doubt = (
                f"depth is in frame {frame} and the image in {lens.frame}: "
                "the points are wrong unless it is registered to this camera"
            )
        return cls(metres, lens, doubt)
