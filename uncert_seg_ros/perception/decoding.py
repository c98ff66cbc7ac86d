"""ROS image messages to RGB. A message is any object with the fields of its type."""

import re
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.image_files import BAYER_TO_RGB, open_image, read_rgb, to_eight_bits
from uncert_seg_ros.perception.scaling import check_size
from uncert_seg_ros.perception.video_stream import is_video
from uncert_seg_ros.support.errors import InputError


@dataclass(frozen=True)
class _Layout:
    channels: int
    depth: int  # bytes a channel
    conversion: int | None


_PLAIN = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{name: (1, conversion) for name, conversion in BAYER_TO_RGB.items()},
}
_LAYOUTS = {
    **{
        f"{name}{8 * depth}": _Layout(channels, depth, conversion)
        for name, (channels, conversion) in _PLAIN.items()
        for depth in (1, 2)
    },
    **dict.fromkeys(("uyvy", "yuv422"), _Layout(2, 1, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), _Layout(2, 1, cv2.COLOR_YUV2RGB_YUY2)),
}
_HALVED_CHROMA = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
_DEPTH_ENCODINGS = ("16UC1", "32FC1", "16SC1", "64FC1")
_DEPTH_TOPIC = re.compile(r"(?!.*(infra|/ir\b))(.*[/_])?depth(?!_?cam|ai)", re.IGNORECASE)
# OpenCV's YUV conversions take BT.601 with video range; NV24 must match them.
_YUV_TO_RGB = np.array(
    [[1.164, 0, 1.596, -222.912], [1.164, -0.391, -0.813, 135.488], [1.164, 2.018, 0, -276.928]]
)


def named_encoding(encoding: str, channel_order: str) -> str:
    """OpenCV's type names say nothing of colour, so the user must."""
    if encoding == "8UC1":
        return "mono8"
    if encoding not in ("8UC3", "8UC4", "16UC3", "16UC4"):
        return encoding.lower()
    if channel_order not in ("rgb", "bgr"):
        raise InputError(f"encoding {encoding} is ambiguous: set channel_order to rgb or bgr")
    bits, _, channels = encoding.partition("UC")
    return f"{channel_order}{'a' * (channels == '4')}{bits}"


def stored_rows(message: Any, rows: int, used: int, spare_rows: int = 0) -> np.ndarray:
    """`rows` × `used` bytes, without the padding after each and up to `spare_rows` after all."""
    data, step = np.frombuffer(message.data, np.uint8), message.step
    if step < used:
        raise InputError(f"step {step} is less than a {message.encoding} row of {used} bytes")
    if not 0 <= len(data) - rows * step <= spare_rows * step:
        raise InputError(
            f"a {message.width}x{message.height} {message.encoding} image with step {step} "
            f"needs {rows * step} bytes, not {len(data)}"
        )
    return data[: rows * step].reshape(rows, step)[:, :used]


def spare_rows(height: int) -> int:
    """Hardware aligns its buffers. A third more would rather be another encoding's pixels."""
    return min(128, (height - 1) // 3)


def _nv24(message: Any) -> np.ndarray:
    height, width = message.height, message.width
    rows = stored_rows(message, 3 * height, width)
    padded = np.frombuffer(message.data, np.uint8)[height * message.step :].reshape(height, -1)
    chroma = padded[:, : 2 * width].reshape(height, width, 2)
    return cv2.transform(np.dstack([rows[:height], chroma]), _YUV_TO_RGB)


def _halved_chroma(message: Any, encoding: str) -> np.ndarray:
    height, width = message.height, message.width
    if height % 2 or width % 2:
        raise InputError(f"{encoding} needs an even size, not {width}x{height}")
    aligned = (-(-height // multiple) * multiple for multiple in (8, 16, 32, 64))
    stored = next((h for h in aligned if len(message.data) == h * 3 // 2 * message.step), height)
    rows = stored_rows(message, stored * 3 // 2, width)
    return cv2.cvtColor(rows, _HALVED_CHROMA[encoding])[:height]


@dataclass
class Decoder:
    """Where a reading is ambiguous and no setting decides, `doubts` gains a line that says so."""

    channel_order: str = "unset"
    bit_depth: int = 0
    topic: str = ""
    doubts: list[str] = field(default_factory=list)

    def __call__(self, message: Any) -> np.ndarray:
        """An Image or a CompressedImage as H×W×3 uint8, which may share the message's memory."""
        if self.is_depth(message):
            kind = getattr(message, "encoding", None) or message.format
            raise InputError(f"{kind} is a depth image: use the camera's colour topic")
        if is_video(message):
            raise InputError("this is a packet of a video stream, and no image")
        return self._raw(message) if hasattr(message, "encoding") else self._compressed(message)

    def is_depth(self, message: Any) -> bool:
        kind = message.encoding if hasattr(message, "encoding") else message.format
        if kind.startswith("mono16"):  # as RealSense's own recorder stores millimetres
            return not self.bit_depth and bool(_DEPTH_TOPIC.match(self.topic))
        return "compressedDepth" in kind or kind.startswith(_DEPTH_ENCODINGS)

    def tell(self, doubt: str) -> None:
        if doubt not in self.doubts:
            self.doubts.append(doubt)

    def _convert(self, pixels: np.ndarray, encoding: str) -> np.ndarray:
        if encoding.startswith("bayer") and min(pixels.shape[:2]) < 3:
            raise InputError(f"a {encoding} image must be at least 3x3")
        if pixels.itemsize == 2:
            pixels = to_eight_bits(pixels, self.bit_depth, self.tell)
        conversion = _LAYOUTS[encoding].conversion
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)

    def _raw(self, message: Any) -> np.ndarray:
        height, width = message.height, message.width
        check_size(height, width)
        encoding = named_encoding(message.encoding, self.channel_order)
        if encoding == "nv24":
            return _nv24(message)
        if encoding in _HALVED_CHROMA:
            return _halved_chroma(message, encoding)
        if encoding not in _LAYOUTS:
            raise InputError(f"encoding '{message.encoding}' is not colour, mono, Bayer or YUV")
        layout = _LAYOUTS[encoding]
        if layout.channels == 2 and width % 2:
            raise InputError(f"{encoding} needs an even width, not {width}")
        used = width * layout.channels * layout.depth
        rows = stored_rows(message, height, used, spare_rows(height))
        if layout.depth == 2:
            rows = np.ascontiguousarray(rows).view(">u2" if message.is_bigendian else "<u2")
        return self._convert(rows.reshape(height, width, layout.channels), encoding)

    def _compressed(self, message: Any) -> np.ndarray:
        content = bytes(message.data)
        original, _, how = (part.strip() for part in message.format.lower().partition(";"))
        codec, _, stored = (part.strip() for part in how.partition("compressed"))
        if original.startswith("bayer") and original in _LAYOUTS and not stored.startswith("mono"):
            with open_image(content) as image:
                mosaic = np.asarray(image)
            if mosaic.ndim == 2:
                mosaic = mosaic if mosaic.itemsize == 1 else mosaic.astype(np.uint16)
                return self._convert(mosaic, original)
        rgb = read_rgb(content, self.bit_depth, self.tell)
        # OpenCV's encoders assume BGR, so pixels handed to them as RGB are stored swapped.
        swapped = codec == "tiff" and not stored and original.startswith("rgb")
        if stored.startswith("rgb"):
            swapped = self.channel_order != "rgb"
            if self.channel_order == "unset":
                self.tell(
                    f"format '{message.format}' is ambiguous, and red and blue were swapped as "
                    "compressed_image_transport does: set channel_order to rgb if these are "
                    "ordinary image files, or to bgr to keep the swap"
                )
        return cv2.cvtColor(rgb, cv2.COLOR_BGR2RGB) if swapped else rgb


def decode(message: Any, channel_order: str = "unset") -> np.ndarray:
    return Decoder(channel_order)(message)
