"""`replay --bag`: what the node would have published."""

from collections import Counter
from pathlib import Path

from uncert_seg_ros.geometry.clouds import CLOUD_NAMES
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.outcome import NO_LIMIT, Outcome
from uncert_seg_ros.pipeline.topics import (
    FRAME_TOPICS,
    LIMIT_TOPICS,
    FrameTopics,
    limit_message,
    stamp_of,
    status_messages,
)
from uncert_seg_ros.recordings.bag_writer import MESSAGES, BagWriter
from uncert_seg_ros.replay.judging import Playback
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import NODE_NAME


class NodeTopicsBag:
    def __init__(self, folder: Path, playback: Playback) -> None:
        left_out = () if playback.options.camera_info else CLOUD_NAMES  # they are large
        self._names = [name for name in FRAME_TOPICS if name not in left_out]
        self._playback, self._faults = playback, Counter[str]()
        self._bag = BagWriter(folder / "bag")

    def add(self, outcome: Outcome) -> None:
        frame, playback = outcome.frame, self._playback
        header = MESSAGES.header(stamp_of(frame), frame.frame_id)
        outputs: dict[str, Message] = status_messages(outcome.status, header, MESSAGES)
        if outcome.speed is not NO_LIMIT:
            outputs |= {x: limit_message(x, outcome.speed, MESSAGES) for x in LIMIT_TOPICS}
        if outcome.prediction:
            topics = FrameTopics(outcome, playback.parameters, playback.watch.meter.ignored)
            try:
                for name in self._names:
                    outputs[name] = topics.message(name, MESSAGES)
            except InputError as error:  # from the clouds, which come last
                self._faults[str(error)] += 1
        for name, content in outputs.items():
            if content is not None:
                self._bag.write(f"/{NODE_NAME}/{name}", frame.arrival, content)

    def close(self) -> None:
        self._bag.close()
        self._playback.recording.notes += [
            f"{n} frames have no cloud: {why}" for why, n in self._faults.most_common(5)
        ]
