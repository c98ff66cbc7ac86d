"""`replay --bag`: what the node would have published."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.geometry.clouds import Clouds, cloud_fields
from uncert_seg_ros.geometry.depth import misfit
from uncert_seg_ros.odd.status import LEVELS, OddStatus
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.outputs import IMAGE_OUTPUTS, JPEG_FORMAT, image_output, overlay_jpeg
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.recordings.bag_writer import BagWriter, header, image_message, message
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.judging import Judged
from uncert_seg_ros.replay.options import DEPTH_KINDS, ReplayOptions, follow
from uncert_seg_ros.settings import NODE_NAME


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
        parameters: Parameters,
        ignored: np.ndarray | None,
    ) -> None:
        self._info = follow(recording, options.camera_info, "CameraInfo")
        self._depth = follow(recording, options.depth, *DEPTH_KINDS)
        if self._info and not (self._depth or parameters.clouds.camera_height):
            raise InputError("clouds need --depth, or camera_height in --params")
        self._parameters, self._ignored, self._notes = parameters, ignored, recording.notes
        self._faults: Counter[str] = Counter()
        self._bag = BagWriter(folder / "bag")

    def add(self, judged: Judged) -> None:
        frame, prediction = judged.frame, judged.prediction
        stamped = header(round(frame.arrival * 1e9), "camera")
        if own := frame.header:
            stamped = header(own.stamp.sec * 10**9 + own.stamp.nanosec, own.frame_id)
        outputs = _status_messages(judged.status, stamped)
        if prediction and judged.rgb is not None:
            accuracy = judged.status.expected_accuracy
            outputs["expected_accuracy"] = message("std_msgs/Float32", data=accuracy)
            sized = replace(prediction, size=self._parameters.node.output_size or prediction.size)
            blank = self._parameters.node.blank_outside_odd and judged.status.state != "in_odd"
            for name in IMAGE_OUTPUTS:
                outputs[name] = image_message(image_output(name, judged.rgb, sized, blank), stamped)
            jpeg = np.frombuffer(overlay_jpeg(judged.rgb, prediction), np.uint8)
            outputs["overlay/compressed"] = message(
                "sensor_msgs/CompressedImage", header=stamped, format=JPEG_FORMAT, data=jpeg
            )
            for name, points in self._clouds(
                prediction, frame.stamp, stamped.frame_id, blank
            ).items():
                outputs[name] = _cloud_message(points, stamped)
        for name, content in outputs.items():
            self._bag.write(f"/{NODE_NAME}/{name}", frame.arrival, content)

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
