"""The decision: from what the signals measured to an OddStatus. Nothing else makes one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from uncert_seg_ros.odd.calibration import DAMAGED, Calibration
from uncert_seg_ros.odd.monitor import ALARMS, Monitor
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.signals.signal import Limits, Reading
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.odd.status import OddStatus


def figures(reading: Reading, limits: Limits) -> dict[str, float]:
    return {s.figure: float(s.value(reading, limits)) for s in SIGNALS if s.figure}


@dataclass
class Judge:
    """The node runs it on each frame, and calibration on what it has measured of its footage."""

    monitor: Monitor = field(default_factory=Monitor)
    signal: str = ""
    out: list[str] = field(default_factory=list)

    def __call__(
        self,
        reading: Reading,
        elapsed: float,
        camera_fault: str,
        calibration: Calibration,
        settings: MonitorSettings,
        looks: Callable[[], str] = str,
    ) -> OddStatus:
        """`looks` words how the picture differs from the calibration's."""
        status = OddStatus("unknown", DAMAGED, figures=figures(reading, calibration.limits))
        excesses = calibration.excesses(reading, settings)
        if any(map(math.isnan, excesses.values())):
            return status
        state = self.monitor.update(float(max(excesses.values())), elapsed, settings)
        past = [signal for signal in SIGNALS if excesses[signal.name] > 0]
        is_calm = state not in ALARMS and self.monitor.is_drained
        self.out = [] if is_calm else self.out
        self.out += [signal.name for signal in past if signal.name not in self.out]
        status = replace(status, evidence=self.monitor.evidence, inside=not past)
        if past and state in ALARMS:
            self.signal = past[0].name
        if camera_fault:
            self.monitor.interrupt(settle_again=True)
            return replace(status, reason=camera_fault)
        if state not in ALARMS:
            settled = state == "in_odd"
            reason = "inside the calibrated ODD" if settled else "settling: too few good frames yet"
            return replace(status, state=state, reason=reason)
        reason = "recovering: frames are inside the limits, but not yet for long enough"
        if past:
            reason = past[0].cause(float(past[0].value(reading, calibration.limits)))
            if past[0].tells_appearance and (how := looks()):
                reason += f"; the picture is {how}"
        return replace(status, state=state, reason=reason, signal=self.signal, out=tuple(self.out))
