"""A camera's H.264 or H.265, decoded packet by packet, since each picture builds on the last."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from uncert_seg_ros.perception.video_stream import VideoStream
from uncert_seg_ros.pipeline.frame import Frame, with_pictures
from uncert_seg_ros.pipeline.messages import Message

_WAITING_PACKETS = 30


class VideoDecoder:
    """Its thread starts with the first packet, so only a camera that sends video has one."""

    def __init__(self, on_frame: Callable[[Frame], None]) -> None:
        self._on_frame, self._thread = on_frame, ThreadPoolExecutor(1, "video")
        self._packets: deque[tuple[int, Message, Frame]] = deque(maxlen=_WAITING_PACKETS)
        self._stream: VideoStream[Frame] | None = None
        self._put = self._taken = 0
        self.fatal: BaseException | None = None

    def put(self, packet: Message, frame: Frame) -> None:
        self._put += 1
        self._packets.append((self._put, packet, frame))
        self._thread.submit(self._decode)

    def close(self) -> None:
        self._packets.clear()
        self._thread.shutdown(cancel_futures=True)

    def _decode(self) -> None:
        try:
            while self._packets:
                number, packet, frame = self._packets.popleft()
                stream = self._stream = self._stream or VideoStream()
                lost = [*stream.lose("decoding fell behind")] if number != self._taken + 1 else []
                self._taken = number
                for decoded in with_pictures([*lost, *stream.feed(packet, frame)]):
                    self._on_frame(decoded)
        except BaseException as error:  # the next heartbeat raises it
            self.fatal = error
