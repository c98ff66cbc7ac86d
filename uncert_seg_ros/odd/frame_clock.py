"""The time between frames, from stamps that cannot always be trusted."""

from dataclasses import dataclass, field

_JUMP = 1.0
# Stamps creep when they advance by less than a frame at 50 Hz, and at under a quarter of the pace
# of arrival. Slow playback and a slow simulator do only the second, and are believed.
_SHORT_STEP, _SLOW_PACE = 0.02, 0.25


@dataclass
class FrameClock:
    """A zero, repeated, creeping or backward stamp is counted, and the arrival stands in."""

    stamp: float | None = None
    arrival: float | None = None
    faults: dict[str, int] = field(default_factory=dict)

    def advance(self, stamp: float, arrival: float) -> tuple[float, bool]:
        """Seconds since the previous frame, and whether time went back as in a looped bag."""
        last_stamp, last_arrival = self.stamp, self.arrival
        self.stamp, self.arrival = stamp, arrival
        if last_stamp is None or last_arrival is None:
            if stamp == 0 and arrival != 0:
                self.faults["zero"] = 1
            return 0.0, False
        step, waited = stamp - last_stamp, max(0.0, arrival - last_arrival)
        if step >= _JUMP and last_stamp == 0:
            return waited, False  # the first stamp after zeros
        if step > 0 and step >= min(_SHORT_STEP, _SLOW_PACE * waited):
            return step, False
        kinds = {"zero": stamp == 0, "repeated": step == 0, "backward": step < 0, "creeping": True}
        kind = next(kind for kind, applies in kinds.items() if applies)
        self.faults[kind] = self.faults.get(kind, 0) + 1
        return waited, stamp != 0 and step < -_JUMP
