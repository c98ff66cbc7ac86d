"""The robot and its speed limit: the node's parameters, and replay's too."""

from dataclasses import dataclass

from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import Settings, setting

_SIGNALS = [signal.name for signal in SIGNALS if signal.may_slow]


@dataclass(frozen=True)
class DrivingSettings(Settings):
    robot_width: float = setting(0.8, "Metres, with the room wanted at each side.", (0.05, 10.0))
    robot_front: float = setting(0.0, "Metres from the camera to the robot's front.", (0.0, 10.0))
    robot_rear: float = setting(
        0.0,
        "Metres from base_frame to the rear; 0: half of robot_width.",
        (0.0, 20.0),
    )
    rear_camera: bool = setting(False, "The camera looks back, so its limit is for reversing.")
    braking: float = setting(2.0, "Deceleration that the robot always reaches, m/s².", (0.05, 15.0))
    reaction_time: float = setting(0.3, "Seconds from a limit to full braking.", (0.0, 5.0))
    camera_delay: float = setting(0.1, "Seconds from exposure to arrival, at least.", (0.0, 2.0))
    stop_margin: float = setting(0.5, "Metres left in front after a stop.", (0.0, 20.0))
    max_speed: float = setting(2.0, "The limit on a clear way, m/s.", (0.01, 50.0), live=True)
    creep_speed: float = setting(0.3, "The limit over ground never in view, m/s.", (0.0, 2.0))
    slow_signals: tuple[str, ...] = setting(
        (), "Signals whose alarm gives cautious_speed, not 0.", live=True
    )
    cautious_speed: float = setting(
        0.5, "The limit under slow_signals, m/s.", (0.0, 50.0), live=True
    )
    forget_after: float = setting(
        10.0,
        "Seconds that free ground is remembered; without odom, obstacles too.",
        (0.0, 86400.0),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if strange := [name for name in self.slow_signals if name not in _SIGNALS]:
            raise InputError(
                f"slow_signals names '{strange[0]}', which slow driving cannot answer; "
                f"choose from {', '.join(_SIGNALS)}"
            )
