"""H.264 and H.265 topics to pictures. A picture that may be damaged is never handed on."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Generic, TypeVar

import cv2
import numpy as np

from uncert_seg_ros.perception.h264_numbers import PictureNumbers, units
from uncert_seg_ros.perception.image_files import BAYER_TO_RGB
from uncert_seg_ros.perception.outputs import header_of, stamp_seconds
from uncert_seg_ros.perception.scaling import MAX_PIXELS
from uncert_seg_ros.support.errors import InputError, one_line

Tag = TypeVar("Tag")
Read = Callable[[], np.ndarray]

_CODECS = {"264": "h264", "avc": "h264", "265": "hevc", "hevc": "hevc"}
_MAX_DELAY = 17  # pictures that a decoder may hold back
_REMEMBERED = 64  # packets, to know a duplicate and the frame rate
_JUNK = b"\xa5\x5a" * 8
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


def _is_slice(unit: bytes, codec: str) -> bool:
    return unit[0] & 0x1F <= 5 if codec == "h264" else unit[0] >> 1 < 32


def _is_key(unit: bytes, codec: str) -> bool:
    return unit[0] & 0x1F == 5 if codec == "h264" else 16 <= unit[0] >> 1 <= 21


def _plane(frame: Any, index: int = 0) -> np.ndarray:
    plane = frame.planes[index]
    rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
    return rows[:, : plane.width * -(-frame.format.components[0].bits // 8)]


def _are_same(frame: Any, other: Any) -> bool:
    return all(np.array_equal(_plane(frame, i), _plane(other, i)) for i in range(len(frame.planes)))


def _rgb(frame: Any, named: str) -> np.ndarray:
    """ffmpeg_image_transport stores one channel as the luma, and names it third in `encoding`."""
    given = "".join(named.split(";")[2:3]).removesuffix("8")
    conversion = (BAYER_TO_RGB | {"mono": cv2.COLOR_GRAY2RGB}).get(given)
    if conversion is None or frame.format.name not in ("yuv420p", "yuvj420p", "nv12"):
        return np.asarray(frame.to_ndarray(format="rgb24"))
    return cv2.cvtColor(_plane(frame), conversion)


class _Cadence:
    """Notices, by the stamps, a loss after which the pictures' own numbers happen to fit.

    Those numbers start again at each key frame, and wrap around, in H.264 often at 16. A gap in
    the stamps alone is no loss: a camera may drop frames before they reach its encoder.
    """

    def __init__(self) -> None:
        self._stamps: deque[float] = deque(maxlen=_REMEMBERED)
        self._since_key = math.inf
        self._key_intervals: deque[float] = deque(maxlen=4)

    def follows(self, stamp: float, is_key: bool, number: int | None, wrap: int) -> bool:
        """`number` is the picture's own, where that is known."""
        missing = self._missing_before(stamp)
        self._stamps.append(stamp)
        self._since_key += 1
        if is_key:
            self._key_intervals.extend([self._since_key] * (self._since_key < math.inf))
            self._since_key = 0
            return True
        could_restart = max(1, self._since_key if number is None else number) <= missing
        key_was_due = self._since_key + missing > min(self._key_intervals, default=0)
        return missing < wrap and not (could_restart and key_was_due)

    def _missing_before(self, stamp: float) -> float:
        """At most: it allows for stamps that jitter."""
        stamps = np.array(self._stamps)
        if len(stamps) < 2:  # no rate is known yet
            return 0.0
        if len(stamps) == 2 and stamps[0] < stamps[1] < stamp:  # so the first gap is judged late
            shorter, longer = sorted(np.diff([*stamps, stamp]))
            return float(longer / shorter - 0.7)
        if stamp < stamps.min() - 1:  # the clock has jumped back
            self._stamps.clear()
            return 0.0
        period = float(np.median(np.diff(np.sort(stamps))))
        reordered = (np.maximum.accumulate(stamps) - stamps).max()  # B-frames come late
        return 1.1 * (stamp - stamps.max() - reordered) / period - 0.7 if period else 0.0


class VideoStream(Generic[Tag]):
    """Each packet's tag comes back once, with its picture or with the reason that it has none."""

    def __init__(self) -> None:
        self._av, self._numbers = require_pyav(), PictureNumbers()
        self._context: Any = None
        self._twin: Any = None
        self._pending: dict[int, Tag] = {}
        self._count, self._why, self._named = 0, _WAITING, ""
        self._cadence, self._recent = _Cadence(), deque[int](maxlen=_REMEMBERED)

    def feed(self, message: Any, tag: Tag) -> Iterator[tuple[Tag, Read]]:
        codec, content, self._named = _codec(message), bytes(message.data), _named(message)
        if codec is None:
            yield tag, partial(refuse, f"video '{self._named}' is neither H.264 nor H.265")
            return
        if self._context is None or self._context.name != codec:
            yield from self.finish()
            self._context = self._open(codec)
            self._twin = self._open(codec) if codec == "hevc" else None
        found, stamp = units(content), stamp_seconds(header_of(message).stamp)
        has_picture = not found or any(_is_slice(unit, codec) for unit in found)
        if found and has_picture:
            if (mark := hash((stamp, content))) in self._recent:
                yield tag, partial(refuse, "a video packet came twice")
                return
            self._recent.append(mark)
        if not content or not self._follows(content, found, stamp):
            yield from self.lose("a packet is missing")
        self._count += 1
        if has_picture:
            self._pending[self._count] = tag
        try:
            yield from self._decode(content or b"\0", bool(found) and _is_slice(found[-1], codec))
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
        for context in (self._context, self._twin):
            if context is not None and context.is_open:
                context.flush_buffers()

    def finish(self) -> Iterator[tuple[Tag, Read]]:
        if self._pending:
            try:
                yield from self._decode(None)
            except self._av.FFmpegError as error:
                self._why = f"the video cannot be decoded ({one_line(error)})"
        yield from self._give_up(self._count)

    def _give_up(self, newest: int) -> Iterator[tuple[Tag, Read]]:
        for number in [n for n in self._pending if n <= newest]:
            yield self._pending.pop(number), partial(refuse, self._why)

    def _open(self, codec: str) -> Any:
        context = self._av.CodecContext.create(codec, "r")
        context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
        context.thread_count = 1  # more would hold pictures back
        return context

    def _follows(self, content: bytes, found: list[bytes], stamp: float) -> bool:
        codec, numbers = self._context.name, self._numbers
        is_numbered = codec == "h264"  # the H.265 decoder notices a wrong number itself
        follows = not is_numbered or numbers.follows(content)
        if not any(_is_slice(unit, codec) for unit in found):
            return follows
        is_key = any(_is_key(unit, codec) for unit in found)
        number, wrap = (numbers.last_reference, 2**numbers.width) if is_numbered else (None, 16)
        return self._cadence.follows(stamp, is_key, number, max(wrap, 16)) and follows

    def _packet(self, content: bytes | None) -> Any:
        if content is None:
            return None
        packet = self._av.Packet(content)
        packet.pts = self._count
        return packet

    def _decode(
        self, content: bytes | None, ends_in_slice: bool = False
    ) -> Iterator[tuple[Tag, Read]]:
        """FFmpeg decodes past the end of a cut H.265 slice, and flags nothing. So a twin decodes
        each packet with junk after it: the pictures are the same unless the junk was read."""
        frames = twins = self._context.decode(self._packet(content))
        if self._twin is not None:
            twins = self._twin.decode(self._packet(content and content + _JUNK * ends_in_slice))
        for frame, twin in itertools.zip_longest(frames, twins):
            is_whole = frame is twin or (frame and twin and _are_same(frame, twin))
            if not is_whole or frame.is_corrupt:
                yield from self.lose("a picture is damaged", drain=False)
                return
            if frame.key_frame:
                yield from self._give_up(frame.pts - 1)
            if frame.pts in self._pending:
                yield self._pending.pop(frame.pts), partial(_rgb, frame, self._named)
