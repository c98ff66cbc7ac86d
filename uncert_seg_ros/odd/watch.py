"""From Predictions, failures and silence to an OddStatus. The node and replay both run this."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.odd.appearance import differences
from uncert_seg_ros.odd.calibration import ACCURACY_SPREAD, Calibration
from uncert_seg_ros.odd.camera_health import CameraHealth
from uncert_seg_ros.odd.frame_clock import FrameClock
from uncert_seg_ros.odd.frame_statistics import FrameMeter, FrameStatistics, read_ignore_mask
from uncert_seg_ros.odd.monitor import Monitor
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.status import ALARMS, OddStatus, Signal
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction

_CAUSES: dict[Signal, str] = {
    "expected_accuracy": "the model cannot see well: {expected_accuracy:.0%} of its labels are "
    "likely right",
    "novelty": "the scene is unlike the calibrated ODD (novelty {novelty:.2f}, limit 1)",
    "uncertain_fraction": "too many pixels are uncertain ({uncertain_fraction:.0%})",
    "corridor": "an uncertain blob covers {corridor_blob:.1%} of the corridor",
    "featureless": "the picture is featureless: the lens is covered, or it is too dark or bright",
}


@dataclass
class _Memory:
    monitor: Monitor = field(default_factory=Monitor)
    clock: FrameClock = field(default_factory=FrameClock)
    camera: CameraHealth = field(default_factory=CameraHealth)
    signal: Signal = ""


class OddWatch:
    """Every `arrival` and `now` is in seconds on one steady clock of the caller's choice."""

    def __init__(self, model: ModelFile, settings: MonitorSettings) -> None:
        self.settings, self.meter = (
            settings,
            FrameMeter(settings, read_ignore_mask(settings.ignore_mask)),
        )
        self._memory = _Memory()
        self._latest = OddStatus("unknown", "starting: no frame yet")
        self._unreadable = ""
        self._calibration: Calibration | None = None
        self.uncalibrated = ""
        try:
            self._calibration = Calibration.of(model, self.meter.mask_sha256)
        except InputError as error:
            self.uncalibrated = str(error)

    @property
    def stamp_faults(self) -> dict[str, int]:
        return self._memory.clock.faults

    @property
    def fraction_limit(self) -> float | None:
        """The laxest of the places' limits on the uncertain fraction."""
        if self._calibration is None:
            return None
        limits = self._calibration.limits
        return max(limits.fractions) + self.settings.extra_margin * limits.fraction_spread

    @property
    def blob_limit(self) -> float:
        asked = self.settings.max_corridor_blob
        return self._calibration.limits.blob_limit(asked) if self._calibration else asked

    def change_settings(self, settings: MonitorSettings) -> None:
        self.settings, self.meter = settings, FrameMeter(settings, self.meter.ignored)

    def snapshot(self) -> dict[str, Any]:
        return asdict(self._memory)

    def restore(self, snapshot: dict[str, Any]) -> None:
        camera = snapshot.get("camera") or {  # an incident of format version 1 has only these
            name: snapshot[name] for name in ("checksum", "unchanged_for")
        }
        monitor, clock = Monitor(**snapshot["monitor"]), FrameClock(**snapshot["clock"])
        self._memory = _Memory(monitor, clock, CameraHealth(**camera), snapshot["signal"])

    def expect_video(self) -> None:
        """An encoder may repeat a parked robot's picture bit for bit."""
        self._memory.camera.is_video = True

    def observe(
        self, prediction: Prediction, stamp: float, arrival: float, moving: bool | None = None
    ) -> OddStatus:
        return self.judge(self.meter(prediction), stamp, arrival, moving)

    def judge(
        self, frame: FrameStatistics, stamp: float, arrival: float, moving: bool | None = None
    ) -> OddStatus:
        memory = self._memory
        after_silence = self.silent_for(arrival) > self.settings.camera_timeout
        elapsed, went_back = memory.clock.advance(stamp, arrival)
        if went_back:
            memory.monitor, elapsed = Monitor(), 0.0
        elif after_silence:
            memory.monitor.interrupt(settle_again=False)
        fault = memory.camera.fault(frame, elapsed, moving, self.settings)
        self._latest, self._unreadable = self._verdict(frame, elapsed, fault), ""
        return self._latest

    def fail(self, reason: str) -> OddStatus:
        """A doubt that holds from now until good frames have settled again."""
        self._memory.monitor.interrupt(settle_again=True)
        self._latest, self._unreadable = OddStatus("unknown", reason), ""
        return self._latest

    def skip(self, reason: str) -> None:
        """An unreadable frame. The last verdict stands for as long as its own frame is fresh."""
        self._unreadable = reason

    def silent_for(self, now: float) -> float:
        arrival = self._memory.clock.arrival
        return math.inf if arrival is None else now - arrival

    def status(self, now: float, why_silent: str = "") -> OddStatus:
        if self.silent_for(now) <= self.settings.camera_timeout:
            return self._latest
        if why_silent:
            return OddStatus("unknown", why_silent)
        if self._unreadable:
            return OddStatus("unknown", f"frames are unreadable: {self._unreadable}")
        if math.isnan(self._latest.uncertain_fraction):
            return self._latest
        return OddStatus("unknown", "the camera is silent")

    def excesses(self, frame: FrameStatistics) -> tuple[float, dict[Signal, float]]:
        """The novelty, and by how many spreads each signal is past its limit."""
        assert self._calibration is not None
        settings, fractions = self.settings, np.array([frame.uncertain_fraction])
        novelty, over_novelty, over_fraction = (
            float(values[0])
            for values in self._calibration.excesses(frame.descriptor[None], fractions)
        )
        shortfall = (settings.min_expected_accuracy - frame.expected_accuracy) / ACCURACY_SPREAD
        return novelty, {
            "featureless": math.inf if frame.contrast < settings.min_contrast else -math.inf,
            "corridor": math.inf if frame.corridor_blob > self.blob_limit else -math.inf,
            "expected_accuracy": -math.inf if math.isnan(shortfall) else shortfall,
            "novelty": over_novelty - settings.extra_margin,
            "uncertain_fraction": over_fraction - settings.extra_margin,
        }

    def _cause(self, signal: Signal, status: OddStatus, frame: FrameStatistics) -> str:
        cause, usual = _CAUSES[signal].format(**vars(status)), self._calibration.appearance  # type: ignore[union-attr]
        how = (
            usual
            and signal not in ("featureless", "corridor")
            and differences(frame.appearance, usual)
        )
        return f"{cause}; the picture is {how}" if how else cause

    def _verdict(self, frame: FrameStatistics, elapsed: float, camera_fault: str) -> OddStatus:
        memory = self._memory
        status = OddStatus(
            "unknown",
            self.uncalibrated,
            uncertain_fraction=frame.uncertain_fraction,
            corridor_blob=frame.corridor_blob,
            expected_accuracy=frame.expected_accuracy,
        )
        if self._calibration is None:
            return status
        novelty, excesses = self.excesses(frame)
        if any(map(math.isnan, excesses.values())):
            return replace(status, reason="the calibration is damaged: run uncert-seg calibrate")
        worst = max(excesses, key=excesses.__getitem__)
        state = memory.monitor.update(excesses[worst], elapsed, self.settings)
        status = replace(status, novelty=novelty, evidence=memory.monitor.evidence)
        if camera_fault:
            memory.monitor.interrupt(settle_again=True)
            return replace(status, reason=camera_fault)
        if state not in ALARMS:
            settled = state == "in_odd"
            reason = "inside the calibrated ODD" if settled else "settling: too few good frames yet"
            return replace(status, state=state, reason=reason)
        reason = "recovering: frames are inside the limits, but not yet for long enough"
        if excesses[worst] > 0:
            # The gravest comes first: no calibration mends a model that cannot see.
            memory.signal = next(signal for signal, excess in excesses.items() if excess > 0)
            reason = self._cause(memory.signal, status, frame)
        return replace(status, state=state, reason=reason, signal=memory.signal)
