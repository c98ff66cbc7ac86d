"""Every signal. The node, calibration, the report and the benchmarks all go through this table."""

from uncert_seg_ros.odd.signals.corridor import Corridor
from uncert_seg_ros.odd.signals.expected_accuracy import ExpectedAccuracy
from uncert_seg_ros.odd.signals.featureless import Featureless
from uncert_seg_ros.odd.signals.novelty import Novelty
from uncert_seg_ros.odd.signals.signal import Signal
from uncert_seg_ros.odd.signals.uncertain_fraction import UncertainFraction

# The gravest comes first, and gives an alarm its reason.
SIGNALS: list[Signal] = [
    Featureless(),
    Corridor(),
    ExpectedAccuracy(),
    Novelty(),
    UncertainFraction(),
]
