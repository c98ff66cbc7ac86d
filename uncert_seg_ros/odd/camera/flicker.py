"""Blank frames between good ones."""

import math
from dataclasses import dataclass, field

from uncert_seg_ros.odd.camera.fault import Fault, Sight
from uncert_seg_ros.odd.settings import MonitorSettings

_DROPOUT_SECONDS = 1.2  # two that begin within this are a fault, for as long again


@dataclass
class Flicker(Fault):
    was_blank: bool = False
    dropouts: list[float] = field(default_factory=list)  # seconds since the last two began

    def check(self, sight: Sight, settings: MonitorSettings) -> str:
        self.dropouts = [age + sight.elapsed for age in self.dropouts]
        if sight.is_blank and not self.was_blank:
            self.dropouts = [*self.dropouts[-1:], 0.0]
        self.was_blank = sight.is_blank
        older, newer = [math.inf, math.inf, *self.dropouts][-2:]
        flickers = newer < _DROPOUT_SECONDS and older - newer < _DROPOUT_SECONDS
        return "the camera flickers: blank frames come between its pictures" if flickers else ""
