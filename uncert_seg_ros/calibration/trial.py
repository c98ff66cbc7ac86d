"""The node's own Judge, run over measured footage."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.judge import Judge
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS, OddStatus


def verdicts(
    calibration: Calibration, drive: Footage, settings: MonitorSettings
) -> Iterator[OddStatus]:
    judge, columns = Judge(), drive.reading(calibration.places)
    for values in zip(*columns.values(), strict=True):
        frame = dict(zip(columns, values, strict=True))
        fault = "the camera has a fault" if frame["has_camera_fault"] else ""
        yield judge(frame, frame["elapsed"], fault, calibration, settings)


def raises_alarm(calibration: Calibration, drive: Footage, settings: MonitorSettings) -> bool:
    """By its signals. A camera fault would hide the alarm, as `unknown`."""
    drive = replace(drive, columns=drive.columns | {"has_camera_fault": np.zeros(len(drive))})
    return any(status.state in ALARMS for status in verdicts(calibration, drive, settings))


@dataclass
class Trial:
    """What the monitor did. Alarms and hours are those of continuous video alone."""

    frames: Counter[str] = field(default_factory=Counter)  # by input
    inside: Counter[str] = field(default_factory=Counter)
    alarms: Counter[str] = field(default_factory=Counter)  # by signal
    camera_faults: int = 0  # frames
    hours: float = 0.0

    def run(self, calibration: Calibration, drive: Footage, settings: MonitorSettings) -> None:
        self.frames[drive.name] += len(drive)
        self.hours += drive.hours
        self.camera_faults += int(drive.columns["has_camera_fault"].sum())
        alarmed = False
        for status in verdicts(calibration, drive, settings):
            self.inside[drive.name] += bool(status.inside)
            if drive.is_continuous and status.state in ALARMS and not alarmed:
                self.alarms[status.signal] += 1
            if status.state != "unknown":
                alarmed = status.state in ALARMS
