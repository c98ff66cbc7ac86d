"""What the node keeps of each frame, so that an exit from the ODD can be replayed."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from uncert_seg_ros.odd.status import ALARMS
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.pipeline import Capture, Outcome, Pipeline
from uncert_seg_ros.recordings.incidents import IncidentRecorder, SeenFrame


class ExitRecorder(IncidentRecorder):
    """Its methods run under the lock that guards the pipeline's state."""

    def __init__(
        self, pipeline: Pipeline, parameters: Parameters, log: Callable[[str], object]
    ) -> None:
        node = parameters.node
        folder, cap = Path(node.incident_folder).expanduser(), node.incident_cap_mb * 10**6
        super().__init__(folder, node.incident_before, node.incident_after, cap, log)
        self._pipeline, self._model_sha256 = pipeline, pipeline.segmenter.model.sha256
        self._alarmed = False

    def before_frame(self) -> None:
        self._watch_before = self._pipeline.watch.snapshot()

    def after_frame(self, frame: Capture, header: Any, outcome: Outcome) -> None:
        status, prediction, watch = outcome.status, outcome.prediction, self._pipeline.watch
        if prediction is None:
            return
        seen = prediction.coarse_image, header.stamp.sec * 10**9 + header.stamp.nanosec
        self.add(SeenFrame(*seen, header.frame_id, frame.arrival, self._watch_before, frame.moving))
        if status.state in ALARMS and not self._alarmed:
            about = {
                "model_sha256": self._model_sha256,
                "monitor": asdict(watch.settings),
                "reason": status.reason,
                "input_size": prediction.info.input_size,
            }
            self.mark_exit(frame.arrival, about, watch.meter.ignored)
        if status.state != "unknown":
            self._alarmed = status.state in ALARMS
