"""`replay --bag`: what the node would have published."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.geometry.clouds import Clouds, cloud_fields
from uncert_seg_ros.geometry.depth import misfit
from uncert_seg_ros.odd.status import LEVELS, OddStatus
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.pipeline.decide import Pipeline
from uncert_seg_ros.pipeline.topics import (
    IMAGE_TOPICS,
    JPEG_FORMAT,
    SPEED_TOPICS,
    FrameTopics,
    scan_frame,
)
from uncert_seg_ros.recordings.bag_writer import BagWriter, header, image_message, message
from uncert_seg_ros.recordings.options import DEPTH_KINDS, ReplayOptions, follow
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import NODE_NAME


def _status_messages(status: OddStatus, stamped: Any) -> dict[str, Any]:
    values = [
        message("diagnostic_msgs/KeyValue", key=k, value=v) for k, v in status.values().items()
    ]
    report = message(
        "diagnostic_msgs/DiagnosticStatus",
        level=LEVELS[status.state],
        name="odd",
        message=status.state,
        hardware_id=stamped.frame_id,
        values=values,
    )
    return {
        "odd_status": message("diagnostic_msgs/DiagnosticArray", header=stamped, status=[report]),
        "leaving_odd": message("std_msgs/Bool", data=status.state != "in_odd"),
    }


def _cloud_message(points: np.ndarray, stamped: Any) -> Any:
    fields = cloud_fields(points)
    fields["fields"] = [message("sensor_msgs/PointField", **field) for field in fields["fields"]]
    return message("sensor_msgs/PointCloud2", header=stamped, data=points.view(np.uint8), **fields)


class NodeTopicsBag:
    def __init__(
        self,
        folder: Path,
        recording: Recording,
        options: ReplayOptions,
        pipeline: Pipeline,
    ) -> None:
        parameters, ignored = pipeline.parameters, pipeline.watch.meter.ignored
        self._info = follow(recording, options.camera_info, "CameraInfo")
        self._depth = follow(recording, options.depth, *DEPTH_KINDS)
        if self._info and not (self._depth or parameters.clouds.camera_height):
            raise InputError("clouds need --depth, or --camera-height")
        self._parameters, self._ignored, self._notes = parameters, ignored, recording.notes
        self._faults: Counter[str] = Counter()
        self._bag = BagWriter(folder / "bag")

    def add(self, judged: Judged) -> None:
        frame = judged.frame
        stamped = header(round(frame.arrival * 1e9), "camera")
        if own := frame.header:
            stamped = header(own.stamp.sec * 10**9 + own.stamp.nanosec, own.frame_id)
        outputs = _status_messages(judged.status, stamped)
        if not math.isnan(judged.speed_limit):
            for name in SPEED_TOPICS:
                outputs[name] = message("std_msgs/Float32", data=getattr(judged, name))
        if judged.prediction:
            topics = judged.topics(self._parameters)
            outputs |= self._frame_messages(topics, stamped)
            clouds = self._clouds(judged.prediction, frame.stamp, stamped.frame_id, topics.blank)
            outputs |= {name: _cloud_message(points, stamped) for name, points in clouds.items()}
        for name, content in outputs.items():
            self._bag.write(f"/{NODE_NAME}/{name}", frame.arrival, content)

    def _frame_messages(self, topics: FrameTopics, stamped: Any) -> dict[str, Any]:
        images = {name: topics.image(name) for name in IMAGE_TOPICS}
        outputs = {name: image_message(x, stamped) for name, x in images.items() if x is not None}
        accuracy = topics.outcome.status.expected_accuracy
        outputs["expected_accuracy"] = message("std_msgs/Float32", data=accuracy)
        jpeg = np.frombuffer(topics.overlay_jpeg(), np.uint8)
        outputs["overlay/compressed"] = message(
            "sensor_msgs/CompressedImage", header=stamped, format=JPEG_FORMAT, data=jpeg
        )
        if fields := topics.scan_fields():
            level = replace(stamped, frame_id=scan_frame(self._parameters, stamped.frame_id))
            outputs["free_space"] = message("sensor_msgs/LaserScan", header=level, **fields)
        return outputs

    def _clouds(
        self, prediction: Prediction, stamp: float, frame_id: str, blank: bool
    ) -> dict[str, np.ndarray]:
        if self._info is None:
            return {}
        settings, info = self._parameters.clouds, self._info.nearest(stamp)
        depth = self._depth and self._depth.nearest(stamp, settings.max_depth_gap)
        try:
            if info is None or (self._depth and depth is None):
                raise InputError("no depth lies within max_depth_gap" if info else "no camera_info")
            clouds = Clouds(settings, prediction.info.class_names, self._ignored)
            points = clouds(prediction, info, depth, not blank)
        except InputError as error:
            self._faults[str(error)] += 1
            return {}
        if (doubt := misfit(info, depth, frame_id)) and doubt not in self._notes:
            self._notes.append(doubt)
        return points

    def close(self) -> None:
        self._bag.close()
        self._notes += [
            f"{n} frames have no cloud: {why}" for why, n in self._faults.most_common(5)
        ]
