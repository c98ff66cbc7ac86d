"""A bag's camera as a Recording."""

import math
from collections.abc import Iterator
from functools import partial

from uncert_seg_ros.perception.decoding import Decoder
from uncert_seg_ros.perception.video_stream import VideoStream, is_video, refuse
from uncert_seg_ros.pipeline.frame import Frame, with_pictures
from uncert_seg_ros.recordings.bags import Bag
from uncert_seg_ros.recordings.message_types import CAMERA_TYPES
from uncert_seg_ros.recordings.recording import ReadOptions, Recording
from uncert_seg_ros.support.errors import InputError


def _kind(bag: Bag, topic: str, options: ReadOptions, notes: list[str]) -> str:
    kind, total, _ = bag.topics[topic]
    if kind not in CAMERA_TYPES or total == 0:
        return kind
    if (first := next(bag.sound_messages(topic, notes), None)) is None:
        return kind
    return (
        "depth" if Decoder(bit_depth=options.bit_depth, topic=topic).is_depth(first) else "camera"
    )


def _camera_topic(bag: Bag, options: ReadOptions) -> str:
    labels = (options.labels or "").strip("/")
    others = [name for name in bag.topics if name.strip("/") != labels]
    notes = list(bag.notes)  # the reading proper notes any damage again
    names = [bag.named(options.topic)] if options.topic else others
    kinds = {name: _kind(bag, name, options, notes) for name in names}
    cameras = [name for name in names if kinds[name] == "camera"]
    if len(cameras) == 1:
        return cameras[0]
    if cameras:
        raise InputError(f"{bag.path} has several cameras; give --topic: {', '.join(cameras)}")
    found = ", ".join(f"{name} ({kind})" for name, kind in kinds.items()) or "no topics"
    raise InputError("; ".join([f"{bag.path} has no camera images among: {found}", *notes]))


def _frames(bag: Bag, topic: str, decoder: Decoder) -> Iterator[Frame]:
    video: VideoStream[Frame] | None = None
    for arrival, message in bag.messages(topic):
        if isinstance(message, InputError):
            yield from with_pictures(video.lose(str(message)) if video else ())
            yield Frame(math.nan, arrival, partial(refuse, str(message)))
        elif (frame := Frame.of(message, decoder, arrival, arrival)).encoded:
            video = video or VideoStream()
            yield from with_pictures(video.feed(message, frame))
        else:
            yield frame
    yield from with_pictures(video.finish() if video else ())


def open_camera(bag: Bag, options: ReadOptions) -> Recording:
    topic = _camera_topic(bag, options)
    decoder = Decoder(options.channel_order, options.bit_depth, topic, bag.notes)
    frames, total = partial(_frames, bag, topic, decoder), bag.topics[topic].total
    name, video = bag.path.resolve().name, is_video(next(bag.sound_messages(topic)))
    return Recording(name, frames, total, topic, bag.notes, bag, is_video=video)
