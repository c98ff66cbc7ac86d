"""The gate's parameters."""

from dataclasses import dataclass

from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import NODE_NAME, Settings, setting


@dataclass(frozen=True)
class GateSettings(Settings):
    limit_speed: bool = setting(False, "Follow the speed limit in place of leaving_odd.")
    stamped: bool = setting(False, "Take and send TwistStamped.")
    wheelbase: float = setting(0.0, "Metres; if set, angular.z is a steering angle.", (0.0, 20.0))
    cameras: tuple[str, ...] = setting((), "Namespaces of the nodes to watch.")
    rear_cameras: tuple[str, ...] = setting((), "Those of cameras that look back.")
    timeout: float = setting(0.4, "Seconds for which a limit is fresh.", (0.15, 10.0))
    max_deceleration: float = setting(0.0, "Of the fastest point, m/s²; 0: at once.", (0.0, 100.0))
    max_acceleration: float = setting(0.0, "Of the fastest point, m/s²; 0: at once.", (0.0, 100.0))
    latch: bool = setting(False, "Hold every stop until ~/release is called.")
    start_held: bool = setting(False, "Stay stopped after start-up until ~/release is called.")
    escape_speed: float = setting(
        0.0, "Unchecked backing and turning without a ~/clearance, m/s.", (0.0, 10.0)
    )
    override_speed: float = setting(0.3, "m/s that ~/override allows; 0 refuses it.", (0.0, 10.0))
    override_seconds: float = setting(10.0, "How long one ~/override lasts.", (0.1, 600.0))
    max_command_age: float = setting(0.5, "Seconds that a stamp may be off; 0: any.", (0.0, 60.0))

    def __post_init__(self) -> None:
        super().__post_init__()
        # A parameter file may share the node's form of it, front=/front/image_raw.
        object.__setattr__(self, "cameras", tuple(x.split("=")[0].strip() for x in self.cameras))
        if strange := [name for name in self.rear_cameras if name not in self.cameras]:
            raise InputError(f"rear_cameras names '{strange[0]}', which is not among cameras")

    def topics(self) -> dict[str, str]:
        """The topic that is followed, by camera."""
        topic = "speed_limit" if self.limit_speed else "leaving_odd"
        return {name: f"{name}/{NODE_NAME}/{topic}" for name in self.cameras} or {"camera": topic}
