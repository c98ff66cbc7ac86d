"""The one state machine: it takes poses, commands and frames, and gives the speed limit."""

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from uncert_seg_ros.driving.clearance import Clearance
from uncert_seg_ros.driving.footprint import Footprint, Motion
from uncert_seg_ros.driving.ground import Ground
from uncert_seg_ros.driving.ground_map import GroundMap, facing
from uncert_seg_ros.driving.limit import SpeedLimit
from uncert_seg_ros.driving.released_state import released_state
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.driving.sweep import Sweep, Way
from uncert_seg_ros.driving.whereabouts import Fix, Whereabouts, towards
from uncert_seg_ros.driving.wording import sentence
from uncert_seg_ros.geometry.ground_finder import GroundFinder
from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.pose import Pose
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.geometry.sure_ground import Why
from uncert_seg_ros.odd.status import ALARMS, OddStatus
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.support.errors import InputError

_STALE = 1.0  # seconds after which a view of the ground says nothing
_COMMAND_LASTS = 0.5  # seconds
_BESIDE_WAY, _SOON = 0.25, 0.3  # metres and seconds, within which marks are tried for flatness


class SpeedLimiter:
    """It reads no clock: all times are seconds on one steady clock of the caller's choice."""

    def __init__(
        self,
        clouds: CloudSettings,
        free_space: FreeSpaceSettings,
        settings: DrivingSettings,
        model_info: ModelInfo,
        ignored: np.ndarray | None = None,
    ) -> None:
        self.settings, self.lack, self._info = settings, "", model_info
        self._finder = GroundFinder(clouds, free_space, model_info, ignored, settings.rear_camera)
        self._whereabouts, self._map = Whereabouts(), GroundMap.empty(clouds.max_range)
        self._doubted_map: GroundMap | None = None  # with the frames outside the ODD too
        self._ground: Ground | None = None
        self._command: tuple[Motion, float] | None = None

    def change(
        self, clouds: CloudSettings, free_space: FreeSpaceSettings, settings: DrivingSettings
    ) -> None:
        """Ground that is drivable now is no edge any more, and the reverse is no longer free."""
        before, now = set(self._finder.clouds.drivable_classes), set(clouds.drivable_classes)
        self._finder.clouds, self._finder.settings, self.settings = clouds, free_space, settings
        if now != before:
            added = [i for i, name in enumerate(self._info.class_names) if name in now - before]
            obstacles = self._map.obstacles
            is_open = (obstacles["why"] == Why.EDGE) & np.isin(obstacles["label"], added)
            life = self._map.life * (now > before)
            self._map = replace(self._map, obstacles=obstacles[~is_open], life=life)
            self._doubted_map = None

    def move(self, pose: Pose) -> None:
        self._whereabouts.poses.add(pose)

    def command(self, motion: Motion, now: float) -> None:
        """One that asks for rest, or is no number, leaves nothing to check."""
        size = math.hypot(motion.forward, motion.left, motion.turn)
        self._command = (motion, now) if 1e-9 < size < 1e9 else None

    @property
    def estimated_pitch(self) -> float:
        return self._finder.parallax.pitch

    def notes(self) -> dict[str, str]:
        odometry = self._whereabouts.note()
        return self._finder.notes | ({"odometry": odometry} if odometry else {})

    def observe(self, prediction: Prediction, sight: Sight, status: OddStatus) -> Ground | None:
        """None if the frame shows no ground; `lack` then says why.

        A frame whose `status` stops the robot gives distances, but leaves no trace in the map.
        """
        settings, whereabouts = self.settings, self._whereabouts
        footprint = Footprint.of(settings, sight.mount)
        ahead = facing(sight.mount.yaw if sight.mount else math.pi * settings.rear_camera)
        fix = whereabouts.locate(sight, ahead, settings.camera_delay)
        robot = fix.robot if fix.assumed is None else None
        way = self._way(footprint, ahead, sight.arrival)
        try:
            view = self._finder(prediction, sight, robot, fix.tilt, way)
        except InputError as error:
            self.lack = str(error)
            return None
        cap, self.lack = self._cap(status)[0], ""
        ground_map = self._add(view, fix, footprint, is_trusted=cap > 0)
        whereabouts.settle(fix, ahead, settings.braking)
        frame, on_map = self._finder.clouds.base_frame, fix.robot
        if robot and (pose := whereabouts.poses.newest):
            frame, on_map = pose.frame, whereabouts.poses.odometry_frame()
        self._ground = Ground(view, ground_map, self._map, fix.robot, footprint, frame, on_map)
        if robot is None:
            limit = self._sweep(self._ground, fix.arrival).ahead(self._commanded(fix.arrival), None)
            whereabouts.fastest = max(whereabouts.fastest, min(cap, float(limit.speed)))
        return self._ground

    def limit(self, status: OddStatus, now: float) -> SpeedLimit:
        fix, ground, settings = self._whereabouts.fix, self._ground, self.settings
        command, driven = self._commanded(now), self._whereabouts.speed(now)
        if not (fix and ground and abs(now - fix.arrival + fix.transit) <= _STALE):
            why = "no_geometry" if self.lack else "stale"
            reason = self.lack or "there is no fresh view of the ground"
            speed = SpeedLimit(0.0, math.nan, math.nan, reason, why, driven_speed=driven)
            return _answering(speed, command, Clearance.none(settings), why)
        cap, cap_reason = self._cap(status)

        def capped(way: Way) -> tuple[float, str]:
            is_capped = cap <= way.speed
            return (cap, cap_reason) if is_capped else (float(way.speed), way.why.name.lower())

        sweep, footprint = self._sweep(ground, now), ground.footprint
        way = sweep.ahead(command, self._whereabouts.arc)
        (limit, why), reason = capped(way), status.reason
        if why != "odd":
            label = self._info.class_names[way.label] if way.why == Why.EDGE else ""
            reason = sentence(why, limit, way, label, self._finder.clouds.drivable_classes)
        place = None if way.place is None else ground.frame_on_map.inwards(way.place)
        path = ground.frame_on_map.step_to(sweep.robot).outwards(
            footprint.swept(way.motion, way.distance)
        )
        speed = SpeedLimit(
            limit,
            way.distance,
            ground.person_distance,
            reason,
            why,
            None if place is None else (place.real, place.imag),
            path.view(float).reshape(-1, 2),
            driven,
        )

        ways = sweep.commanded(command) if command else [way]
        limit, why = capped(min(ways, key=lambda way: way.speed))
        checked = command or way.motion
        clearance = Clearance(
            *(checked.forward, checked.left, checked.turn),
            limit,
            max(limit, min(cap, *(way.past_unseen for way in ways))),
            *(settings.max_speed, settings.braking, settings.reaction_time),
            *(footprint.front, footprint.rear, footprint.width / 2),
        )
        return _answering(speed, command, clearance, why)

    def snapshot(self) -> dict[str, Any]:
        """All but the earlier pictures, which parallax gathers again within a few metres."""
        return {
            "map": self._map.snapshot(),
            "doubted_map": self._doubted_map and self._doubted_map.snapshot(),
            "whereabouts": self._whereabouts.snapshot(),
            "command": self._command and [asdict(self._command[0]), self._command[1]],
            "finder": self._finder.snapshot(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """The limit is 0 until the next frame."""
        self._ground = None
        if "odometer" in state:
            self._whereabouts, obstacles = released_state(state)
            self._map = replace(self._map, obstacles=obstacles)
            return
        self._map, command = GroundMap.restored(state["map"]), state["command"]
        self._doubted_map = state["doubted_map"] and GroundMap.restored(state["doubted_map"])
        self._whereabouts = Whereabouts.restored(state["whereabouts"])
        self._command = command and (Motion(**command[0]), float(command[1]))
        self._finder.restore(state["finder"])

    def _add(self, view: GroundView, fix: Fix, footprint: Footprint, is_trusted: bool) -> GroundMap:
        """Returns the map with this frame in it."""
        trusted, doubted, before = self._map, self._doubted_map, self._whereabouts.fix
        memory = self.settings.forget_after
        if fix.assumed is not None and before is not None:
            # A gap in the odometry must not free the robot, however long it is.
            may_forget = is_trusted and not self._whereabouts.poses.newest
            oldest = fix.arrival - memory if may_forget else -math.inf
            step = before.robot, fix.robot, footprint, facing(view.camera.mount.yaw), oldest
            trusted, doubted = trusted.held_back(*step), doubted and doubted.held_back(*step)
        if doubted and is_trusted:
            trusted, doubted = trusted.with_people_of(doubted), None
        new = (doubted or trusted).after(
            view, fix.robot, footprint, fix.arrival, memory, fix.assumed
        )
        self._map, self._doubted_map = (new, None) if is_trusted else (trusted, new)
        return new

    def _way(self, footprint: Footprint, ahead: complex, now: float) -> np.ndarray:
        """The ground on which an obstacle could soon lower the limit."""
        settings, speed, motion = self.settings, self.settings.max_speed, self._commanded(now)
        if not (motion and (motion.velocity / ahead).real > 0):
            motion = self._whereabouts.arc or Motion(ahead.real, ahead.imag)
            if self._whereabouts.poses.is_live(now):
                motion = towards(self._whereabouts.poses.motion, ahead) or motion
        blind = float(self._ground.view.starts.min()) if self._ground else 0.0
        metres = speed * (settings.reaction_time + _SOON + speed / (2 * settings.braking))
        metres = min(metres + max(1.2 * blind, settings.stop_margin), self._finder.clouds.max_range)
        return footprint.grown(_BESIDE_WAY).swept(motion, metres)

    def _commanded(self, now: float) -> Motion | None:
        motion, heard = self._command or (None, now)
        return motion if abs(now - heard) <= _COMMAND_LASTS else None

    def _sweep(self, ground: Ground, now: float) -> Sweep:
        settings = self.settings
        robot, lag, motion = self._whereabouts.present(now, settings.camera_delay)
        known = ground.ground_map, ground.obstacles, ground.view
        return Sweep(
            *known, robot, ground.footprint, settings, settings.reaction_time + lag, motion
        )

    def _cap(self, status: OddStatus) -> tuple[float, str]:
        """The limit on a clear way, and its reason."""
        settings, signals = self.settings, {status.signal, *status.out}
        is_mild = status.state in ALARMS and signals <= set(settings.slow_signals)
        if status.state == "in_odd" or settings.cautious_speed * is_mild >= settings.max_speed:
            return settings.max_speed, "clear"
        return settings.cautious_speed * is_mild, "odd"


def _answering(
    speed: SpeedLimit, command: Motion | None, clearance: Clearance, why: str
) -> SpeedLimit:
    if command is None:
        return replace(speed, clearance=clearance)
    return replace(
        speed,
        command=command,
        command_limit=clearance.limit,
        command_reason=why,
        clearance=clearance,
    )
