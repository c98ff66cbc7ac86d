"""From Predictions, failures and silence to an OddStatus. The node and replay both run this."""

import math
from dataclasses import asdict
from typing import Any

from uncert_seg_ros.odd.appearance import differences
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.camera.table import CameraHealth
from uncert_seg_ros.odd.frame_clock import FrameClock
from uncert_seg_ros.odd.frame_statistics import FrameMeter, FrameStatistics, read_ignore_mask
from uncert_seg_ros.odd.judge import Judge, figures
from uncert_seg_ros.odd.monitor import Monitor
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.support.errors import InputError


class OddWatch:
    """Every `arrival` and `now` is in seconds on one steady clock of the caller's choice."""

    def __init__(self, model: ModelFile, settings: MonitorSettings) -> None:
        self.settings = settings
        self.meter = FrameMeter(settings, read_ignore_mask(settings.ignore_mask))
        self._clock, self._camera, self._judge = FrameClock(), CameraHealth(), Judge()
        self._latest = OddStatus("unknown", "starting: no frame yet")
        self._unreadable = ""
        self.calibration: Calibration | None = None
        self.uncalibrated = ""
        try:
            self.calibration = Calibration.of(model, self.meter.mask_sha256)
        except InputError as error:
            self.uncalibrated = str(error)

    @property
    def stamp_faults(self) -> dict[str, int]:
        return self._clock.faults

    def limits(self) -> dict[str, float]:
        """The limit that is in force on each figure."""
        stored = self.calibration.limits if self.calibration else {}
        limits = {s.figure: s.limit(stored, self.settings) for s in SIGNALS if s.figure}
        return {figure: limit for figure, limit in limits.items() if limit is not None}

    def notices(self) -> list[str]:
        """What the user should know about these settings with this model."""
        return self.calibration.notices(self.settings) if self.calibration else [self.uncalibrated]

    def novelty(self, frame: FrameStatistics) -> float:
        """NaN without a calibration."""
        if self.calibration is None:
            return math.nan
        return figures(self.calibration.reading(frame), self.calibration.limits)["novelty"]

    def change_settings(self, settings: MonitorSettings) -> None:
        self.settings, self.meter = settings, FrameMeter(settings, self.meter.ignored)

    def snapshot(self) -> dict[str, Any]:
        state = {"clock": asdict(self._clock), "camera": self._camera.snapshot()}
        return asdict(self._judge) | state

    def restore(self, snapshot: dict[str, Any]) -> None:
        signal = snapshot["signal"]
        out = snapshot.get("out", [signal] if signal else [])  # since incidents of version 3
        self._judge = Judge(Monitor(**snapshot["monitor"]), signal, list(out))
        self._clock = FrameClock(**snapshot["clock"])
        self._camera = CameraHealth.restored(snapshot.get("camera", snapshot))

    def expect_video(self) -> None:
        """An encoder may repeat a parked robot's picture bit for bit."""
        self._camera.is_video = True

    def observe(
        self, prediction: Prediction, stamp: float, arrival: float, moving: bool | None = None
    ) -> OddStatus:
        return self.judge(self.meter(prediction), stamp, arrival, moving)

    def judge(
        self, frame: FrameStatistics, stamp: float, arrival: float, moving: bool | None = None
    ) -> OddStatus:
        after_silence = self.silent_for(arrival) > self.settings.camera_timeout
        elapsed, went_back = self._clock.advance(stamp, arrival)
        if went_back or after_silence:
            self._judge.monitor.interrupt(settle_again=went_back)
        fault = self._camera.fault(frame, elapsed, moving, self.settings)
        self._latest, self._unreadable = self._verdict(frame, elapsed, fault), ""
        return self._latest

    def fail(self, reason: str) -> OddStatus:
        """A doubt that holds from now until good frames have settled again."""
        self._judge.monitor.interrupt(settle_again=True)
        self._latest, self._unreadable = OddStatus("unknown", reason), ""
        return self._latest

    def skip(self, reason: str) -> None:
        """An unreadable frame. The last verdict stands for as long as its own frame is fresh."""
        self._unreadable = reason

    def silent_for(self, now: float) -> float:
        arrival = self._clock.arrival
        return math.inf if arrival is None else now - arrival

    def status(self, now: float, why_silent: str = "") -> OddStatus:
        if self.silent_for(now) <= self.settings.camera_timeout:
            return self._latest
        if why_silent:
            return OddStatus("unknown", why_silent)
        if self._unreadable:
            return OddStatus("unknown", f"frames are unreadable: {self._unreadable}")
        if not self._latest.figures:
            return self._latest
        return OddStatus("unknown", "the camera is silent")

    def _verdict(self, frame: FrameStatistics, elapsed: float, camera_fault: str) -> OddStatus:
        calibration = self.calibration
        if calibration is None:
            return OddStatus("unknown", self.uncalibrated, figures=figures(frame.measured, {}))

        def looks() -> str:
            usual = calibration.appearance
            accuracy = frame.measured.get("expected_accuracy", math.nan)
            return differences(frame.picture, usual, accuracy) if usual else ""

        reading = calibration.reading(frame)
        return self._judge(reading, elapsed, camera_fault, calibration, self.settings, looks)
