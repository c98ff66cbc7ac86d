"""How a recording is read and judged: what replay, calibrate and harvest share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uncert_seg_ros.metrics.mask_pairing import DrawnOn
from uncert_seg_ros.metrics.tally import VoidPolicy
from uncert_seg_ros.perception.classes import Colour
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.overlap import SharedSegmenter
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.incidents import as_the_camera_saw
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.recordings.labels import FolderLabels, Labels, TopicLabels, read_label_map
from uncert_seg_ros.recordings.recording import Recording


@dataclass(frozen=True)
class ReplayOptions:
    parameters: Mapping[str, Any] = field(default_factory=dict)
    topic: str | None = None
    fps: float | None = None
    labels: str | None = None
    label_map: Path | None = None
    first_mask: int | None = None
    masks_drawn_on: DrawnOn = "unset"
    void: VoidPolicy = "left_out"
    exits: Path | None = None
    video: bool = False
    masks: bool = False
    bag: bool = False
    odom: str | None = None
    depth: str | None = None
    camera_info: str | None = None
    cmd_vel: str | None = None
    start: float = 0.0
    end: float = math.inf
    params: Path | None = None  # where `parameters` came from, for the report's commands
    namespace: str | None = None  # and which of its nodes
    overwrite: bool = field(default=False, repr=False)  # it changes no result

    def open(self, path: Path, exact: bool = False) -> Recording:
        """With `exact`, an incident gives its frames as its network saw them."""
        node = Parameters.of(self.parameters).node
        reading = {"channel_order": node.channel_order, "bit_depth": node.bit_depth}
        recording = open_recording(path, self.topic, self.fps, labels=self.labels, **reading)
        return recording if exact else as_the_camera_saw(recording, path.expanduser())

    def open_labels(
        self,
        recording: Recording,
        classes: Sequence[str],
        colours: Sequence[Colour] = (),
        in_fleet: bool = False,
    ) -> Labels | None:
        """`labels` names a topic when the input is a bag and no such file exists.

        In a fleet, a drive has only the masks in a folder of its name, and may have none.
        """
        if not self.labels:
            return None
        path, coding = Path(self.labels), read_label_map(self.label_map, classes, colours)
        if recording.bag and not path.exists():
            return TopicLabels(recording.bag, self.labels, coding)
        found = FolderLabels(
            path, recording, coding, self.first_mask, self.masks_drawn_on, in_fleet
        )
        return None if in_fleet and found.is_empty else found


def open_segmenter(parameters: Parameters) -> Segmenter:
    return SharedSegmenter.open(parameters.node.read_model(), parameters.backend)
