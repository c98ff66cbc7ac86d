"""H.264 and H.265 topics to pictures. A picture that may be damaged is never handed on."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from uncert_seg_ros.errors import InputError, one_line
from uncert_seg_ros.perception.h264_numbers import PictureNumbers, units
from uncert_seg_ros.perception.scaling import MAX_PIXELS

Tag = TypeVar("Tag")
Read = Callable[[], np.ndarray]

_CODECS = {"264": "h264", "avc": "h264", "265": "hevc", "hevc": "hevc"}
_MAX_DELAY = 17  # pictures that a decoder may hold back
_WAITING = "the video is waiting for a key frame"


def _named(message: Any) -> str:
    return str(message.format if hasattr(message, "format") else message.encoding).lower()


def _codec(message: Any) -> str | None:
    return next((codec for word, codec in _CODECS.items() if word in _named(message)), None)


def is_video(message: Any) -> bool:
    """An FFMPEGPacket, a CompressedVideo, or a CompressedImage that holds such a packet."""
    if hasattr(message, "pts") or hasattr(message, "timestamp"):
        return True
    return hasattr(message, "format") and _codec(message) is not None


def require_pyav() -> Any:
    try:
        import av
    except ImportError as error:
        raise InputError("video topics need PyAV: pip install av") from error
    return av


def refuse(reason: str) -> np.ndarray:
    raise InputError(reason)


def _has_picture(packet: bytes, codec: str) -> bool:
    found = units(packet)
    is_slice = (u[0] & 0x1F <= 5 if codec == "h264" else u[0] >> 1 < 32 for u in found)
    return not found or any(is_slice)


class VideoStream(Generic[Tag]):
    """Each packet's tag comes back once, with its picture or with the reason that it has none."""

    def __init__(self) -> None:
        self._av, self._numbers = require_pyav(), PictureNumbers()
        self._context: Any = None
        self._pending: dict[int, Tag] = {}
        self._count, self._why = 0, _WAITING

    def feed(self, message: Any, tag: Tag) -> Iterator[tuple[Tag, Read]]:
        codec, content = _codec(message), bytes(message.data)
        if codec is None:
            yield tag, partial(refuse, f"video '{_named(message)}' is neither H.264 nor H.265")
            return
        if self._context is None or self._context.name != codec:
            yield from self.finish()
            self._context = self._av.CodecContext.create(codec, "r")
            self._context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
            self._context.thread_count = 1  # more would hold pictures back
        if not content or (codec == "h264" and not self._numbers.follows(content)):
            yield from self.lose("a packet is missing")
        packet = self._av.Packet(content or b"\0")
        packet.pts = self._count = self._count + 1
        if has_picture := _has_picture(content, codec):
            self._pending[packet.pts] = tag
        try:
            yield from self._pictures(self._context.decode(packet))
        except self._av.FFmpegError as error:
            if has_picture:
                yield from self.lose(f"a packet cannot be decoded ({one_line(error)})", False)
        yield from self._give_up(self._count - _MAX_DELAY)

    def lose(self, cause: str, drain: bool = True) -> Iterator[tuple[Tag, Read]]:
        """Nothing more is decoded until the stream can be entered afresh."""
        if drain:
            yield from self.finish()
        self._why = f"{_WAITING}: {cause}"
        yield from self._give_up(self._count)
        if self._context is not None and self._context.is_open:
            self._context.flush_buffers()

    def finish(self) -> Iterator[tuple[Tag, Read]]:
        if self._pending:
            try:
                yield from self._pictures(self._context.decode(None))
            except self._av.FFmpegError as error:
                self._why = f"the video cannot be decoded ({one_line(error)})"
        yield from self._give_up(self._count)

    def _give_up(self, newest: int) -> Iterator[tuple[Tag, Read]]:
        for number in [n for n in self._pending if n <= newest]:
            yield self._pending.pop(number), partial(refuse, self._why)

    def _pictures(self, frames: list[Any]) -> Iterator[tuple[Tag, Read]]:
        for frame in frames:
            if frame.is_corrupt:
                yield from self.lose("a picture is damaged", drain=False)
                return
            if frame.key_frame:
                yield from self._give_up(frame.pts - 1)
            if frame.pts in self._pending:
                yield self._pending.pop(frame.pts), partial(frame.to_ndarray, format="rgb24")
