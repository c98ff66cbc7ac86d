"""What the node keeps of each frame, so that an exit from the ODD can be replayed."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from uncert_seg_ros.odd.status import ALARMS
from uncert_seg_ros.pipeline.decide import Capture, Outcome, Pipeline
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.incidents import IncidentRecorder, SeenFrame, full_size_jpeg


class ExitRecorder(IncidentRecorder):
    """All but `encode` run under the lock that guards the pipeline's state."""

    def __init__(
        self, pipeline: Pipeline, parameters: Parameters, log: Callable[[str], object]
    ) -> None:
        node = parameters.node
        folder, cap = Path(node.incident_folder).expanduser(), node.incident_cap_mb * 10**6
        super().__init__(folder, node.incident_before, node.incident_after, cap, log)
        self._pipeline, self._model_sha256 = pipeline, pipeline.segmenter.model.sha256
        self._alarmed = False
        self._states: tuple[dict[str, Any], dict[str, Any]] | None = None

    def before_frame(self) -> None:
        self._states = self._pipeline.watch.snapshot(), self._pipeline.limiter.snapshot()

    def encode(self, outcome: Outcome) -> bytes:
        is_wanted = self._pipeline.parameters.node.incident_full_size
        return full_size_jpeg(outcome.rgb) if is_wanted and outcome.rgb is not None else b""

    def after_frame(self, frame: Capture, header: Any, outcome: Outcome, jpeg: bytes) -> None:
        status, prediction, parameters = (
            outcome.status,
            outcome.prediction,
            self._pipeline.parameters,
        )
        if prediction is None or self._states is None:
            return
        seen = SeenFrame(
            prediction.coarse_image,
            header.stamp.sec * 10**9 + header.stamp.nanosec,
            header.frame_id,
            frame.arrival,
            watch_before=self._states[0],
            driving_before=self._states[1],
            moving=frame.moving,
            jpeg=jpeg,
            odometry=frame.odometry,
            camera_info=frame.camera_info,
            speed_limit=outcome.speed.speed_limit,
            transit=frame.transit,
            age=outcome.age,
        )
        self.add(seen)
        if status.state in ALARMS and not self._alarmed:
            groups = parameters.clouds, parameters.free_space, parameters.driving
            about = {
                "model_sha256": self._model_sha256,
                "monitor": asdict(parameters.monitor),
                "parameters": {k: v for group in groups for k, v in asdict(group).items()},
                "reason": status.reason,
                "input_size": prediction.info.input_size,
                "frame_size": prediction.size,
            }
            self.mark_exit(frame.arrival, about, self._pipeline.watch.meter.ignored)
        if status.state != "unknown":
            self._alarmed = status.state in ALARMS

    def restart(self) -> None:
        super().restart()
        self._states = None  # a frame that is under way was judged with the old settings
