"""A camera's frame, live or recorded."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from uncert_seg_ros.perception.outputs import header_of, stamp_seconds
from uncert_seg_ros.perception.video_stream import Read, is_video
from uncert_seg_ros.pipeline.messages import Message


@dataclass(frozen=True)
class Frame:
    stamp: float  # the camera's, in seconds
    arrival: float  # on a steady clock, or when it was recorded
    read: Read  # RGB; raises InputError for a damaged frame
    name: str = ""  # of its file
    frame_id: str = "camera"
    nanoseconds: int | None = None  # the stamp without rounding, if a message gave it
    encoded: bool = False  # it came through a video encoder
    delay: float = 0.0  # seconds from the stamp to the arrival, if both clocks agree
    index: int = 0  # in its recording
    time: float = 0.0  # seconds since the recording's first frame; it never goes back

    @classmethod
    def of(
        cls,
        message: Message,
        decode: Callable[[Message], np.ndarray],
        arrival: float,
        ros_time: float,
    ) -> "Frame":
        """From a camera's message. `ros_time` is its arrival on the stamps' clock."""
        header = header_of(message)
        return cls(
            stamp_seconds(header.stamp),
            arrival,
            partial(decode, message),
            frame_id=header.frame_id,
            nanoseconds=header.stamp.sec * 10**9 + header.stamp.nanosec,
            encoded=is_video(message),
            delay=ros_time - stamp_seconds(header.stamp),
        )


def with_pictures(decoded: Iterable[tuple[Frame, Read]]) -> Iterator[Frame]:
    """The frames that a VideoStream gives back."""
    return (replace(frame, read=read) for frame, read in decoded)
