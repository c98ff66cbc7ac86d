"""What a calibration still detects: its own footage, made worse until the monitor alarms."""

from collections.abc import Sequence

import numpy as np

from uncert_seg_ros.calibration.footage import Footage
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.frame_statistics import FrameMeter
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.synthetic.corruptions import HARMFUL

_KINDS = ("fog", "darkness", "glare", "blur", "covered lens")
_SEVERITIES = (0.2, 0.4, 0.6, 0.8, 1.0)
_PICTURES = 4
_BUILDS_UP = 0.25  # of full evidence, on average


def alarming_severities(
    calibration: Calibration,
    drives: Sequence[Footage],
    segmenter: Segmenter,
    meter: FrameMeter,
    settings: MonitorSettings,
) -> dict[str, float | None]:
    """For each kind, the least severity at which evidence builds up; None if it never does."""
    pictures = [rgb for drive in drives for rgb in drive.pictures.values()]
    if not pictures:
        return {}
    pictures = [
        pictures[i] for i in np.unique(np.linspace(0, len(pictures) - 1, _PICTURES).astype(int))
    ]

    def alarms(kind: str, severity: float) -> bool:
        evidence, needed = 0.0, _BUILDS_UP * len(pictures)
        for done, rgb in enumerate(pictures, 1):
            reading = calibration.reading(meter(segmenter(HARMFUL[kind](rgb, severity))))
            evidence += float(np.clip(max(calibration.excesses(reading, settings).values()), -1, 1))
            if abs(evidence - needed) > len(pictures) - done:
                break  # the other pictures cannot change the answer
        return evidence > needed

    return {kind: next((s for s in _SEVERITIES if alarms(kind, s)), None) for kind in _KINDS}
