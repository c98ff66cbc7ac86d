"""The one state machine: it takes poses, commands and frames, and gives the speed limit."""

import math
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any

import numpy as np

from uncert_seg_ros.driving.clearance import SLACK, Clearance
from uncert_seg_ros.driving.footprint import Footprint, Motion
from uncert_seg_ros.driving.ground import Ground
from uncert_seg_ros.driving.ground_map import GroundMap, bumper_ranges, facing
from uncert_seg_ros.driving.limit import SpeedLimit, Sweep, Way, stopping_speed
from uncert_seg_ros.driving.pose_history import STANDING, TURNING, PoseHistory
from uncert_seg_ros.driving.released_state import released_obstacles
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.driving.wording import sentence
from uncert_seg_ros.geometry.ground_finder import GroundFinder
from uncert_seg_ros.geometry.pose import Placement, Pose
from uncert_seg_ros.geometry.settings import CloudSettings, FreeSpaceSettings
from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.geometry.sure_ground import Why
from uncert_seg_ros.odd.status import ALARMS, OddStatus
from uncert_seg_ros.perception.model_file import ModelInfo
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.support.errors import InputError

_STALE = 1.0  # seconds after which a view of the ground says nothing
_COMMAND_LASTS = 0.5  # seconds
_BESIDE_WAY = 0.25  # metres, within which marks are tried for flatness
_SLIP = 0.03  # radians of measured sideways motion that are noise


@dataclass(frozen=True)
class _Frame:
    """When and where the last picture was taken."""

    arrival: float
    transit: float
    robot: Placement
    stamp: float | None  # if the odometry has the same clock
    has_odometry: bool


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
        self._poses, self._map = PoseHistory(), GroundMap.empty(clouds.max_range)
        self._doubted_map: GroundMap | None = None  # with the frames outside the ODD too
        self._frame: _Frame | None = None
        self._ground: Ground | None = None
        self._command: tuple[Motion, float] | None = None
        self._arc: Motion | None = None  # on which it last drove where the camera looks
        self._fastest = 0.0  # m/s that a robot which obeys its limit can have, at the last frame
        self._odometry_note = ""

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

    def move(self, pose: Pose) -> None:
        self._poses.add(pose)

    def command(self, motion: Motion, now: float) -> None:
        """One that asks for rest, or is no number, leaves nothing to check."""
        size = math.hypot(motion.forward, motion.left, motion.turn)
        self._command = (motion, now) if 1e-9 < size < 1e9 else None

    @property
    def estimated_pitch(self) -> float:
        return self._finder.parallax.pitch

    def notes(self) -> dict[str, str]:
        odometry = self._odometry_note or self._poses.fault
        return self._finder.notes | ({"odometry": odometry} if odometry else {})

    def observe(self, prediction: Prediction, sight: Sight, status: OddStatus) -> Ground | None:
        """None if the frame shows no ground; `lack` then says why.

        A frame whose `status` stops the robot gives distances, but leaves no trace in the map.
        """
        settings, poses, before = self.settings, self._poses, self._frame
        footprint = Footprint.of(settings, sight.mount)
        ahead = facing(sight.mount.yaw if sight.mount else math.pi * settings.rear_camera)
        frame, tilt, assumed = self._locate(sight, ahead)
        motion = self._commanded(sight.arrival)
        if not (motion and (motion.velocity / ahead).real > 0):
            motion = self._measured(ahead) or self._arc or Motion(ahead.real, ahead.imag)
        try:
            view = self._finder(
                prediction,
                sight,
                frame.robot if frame.has_odometry else None,
                tilt,
                footprint.grown(_BESIDE_WAY).swept(motion, self._look_ahead()),
            )
        except InputError as error:
            self.lack = str(error)
            return None
        is_trusted = status.state == "in_odd" or self._cap(status)[0] > 0
        ground_map = self._map if is_trusted else self._doubted_map or self._map
        if is_trusted and self._doubted_map:
            ground_map = ground_map.with_people_of(self._doubted_map)
        if assumed is not None and before is not None:
            # A gap in the odometry must not free the robot, however long it is.
            oldest = -math.inf if poses.newest else sight.arrival - settings.forget_after
            ground_map = ground_map.held_back(before.robot, frame.robot, footprint, ahead, oldest)
        ground_map = ground_map.after(
            view, frame.robot, footprint, sight.arrival, settings.forget_after, assumed
        )
        self._map, self._doubted_map = (ground_map, None) if is_trusted else (self._map, ground_map)
        if frame.has_odometry and poses.newest:
            name, placement = poses.newest.frame, poses.odometry_frame()
        else:
            name, placement = self._finder.clouds.base_frame, frame.robot
            poses.restart_at(frame.robot)
        bumper = bumper_ranges(view, footprint)
        self._ground = Ground(
            view, ground_map, self._map, frame.robot, footprint, name, placement, bumper
        )
        self._frame, self.lack = frame, ""
        self._note_motion(frame, ahead, 0.0 if before is None else frame.arrival - before.arrival)
        return self._ground

    def _look_ahead(self) -> float:
        """The metres within which an obstacle can lower the limit, and a few frames more."""
        settings, speed = self.settings, self.settings.max_speed
        blind = float(self._ground.view.starts.min()) if self._ground else 0.0
        stopping = speed * (settings.reaction_time + 0.3 + speed / (2 * settings.braking))
        return min(stopping + max(1.2 * blind, settings.stop_margin), self._finder.clouds.max_range)

    def _locate(
        self, sight: Sight, ahead: complex
    ) -> tuple[_Frame, tuple[float, float], float | None]:
        """Also returns the robot's tilt, and the way that is assumed if there is no odometry."""
        poses, before, arrival = self._poses, self._frame, sight.arrival
        if poses.is_live(arrival):
            stamp = sight.stamp if poses.shares_clock(sight.stamp, arrival) else None
            self._odometry_note = ""
            if stamp is None:
                time = poses.time_of_arrival(
                    arrival - max(sight.transit, self.settings.camera_delay)
                )
                self._odometry_note = (
                    "the odometry's stamps fit no frame, so it is matched by its time of arrival: "
                    "give both sensors one clock"
                )
            else:
                time = poses.time_of_stamp(stamp)
            # Only a tilt that brings things nearer is taken: the other may be the foot of a hill.
            pitch, roll = poses.tilt(time)
            tilt = pitch * (pitch * ahead.real > 0), roll
            return _Frame(arrival, sight.transit, poses.at(time), stamp, True), tilt, None
        if poses.stuck_for:
            cause = "the odometry's pose stands still while its twist moves"
        else:
            cause = (
                "the odometry has gaps" if poses.newest else poses.fault or "there is no odometry"
            )
        self._odometry_note = f"{cause}, so the robot is taken to drive straight on at its limit"
        way = (
            0.0 if before is None else self._fastest * min(max(arrival - before.arrival, 0), _STALE)
        )
        robot = before.robot.then(Placement(ahead * way)) if before else Placement()
        return _Frame(arrival, sight.transit, robot, None, False), (0.0, 0.0), way

    def _note_motion(self, frame: _Frame, ahead: complex, elapsed: float) -> None:
        motion = self._poses.motion
        if frame.has_odometry:
            self._fastest = abs(motion.velocity)
            if measured := self._measured(ahead):
                self._arc = measured
            elif abs(motion.velocity) >= STANDING or abs(motion.turn) >= TURNING:
                self._arc = None
        else:
            limit = min(
                self._way_ahead(self._sweep(frame.arrival), frame.arrival).speed,
                self.settings.max_speed,
            )
            self._arc, self._fastest = (
                None,
                max(limit, self._fastest - self.settings.braking * elapsed),
            )

    def _measured(self, ahead: complex) -> Motion | None:
        """The motion by odometry, if it goes where the camera looks."""
        motion = self._poses.motion
        if (motion.velocity / ahead).real < STANDING:
            return None
        return (
            replace(motion, left=0.0) if abs(motion.left) < _SLIP * abs(motion.forward) else motion
        )

    def _commanded(self, now: float) -> Motion | None:
        motion, heard = self._command or (None, now)
        return motion if abs(now - heard) <= _COMMAND_LASTS else None

    def _sweep(self, now: float) -> Sweep:
        """The part of the picture's age that odometry does not cover counts as delay."""
        frame, ground, poses, settings = self._frame, self._ground, self._poses, self.settings
        assert frame is not None and ground is not None
        since = max(0.0, now - frame.arrival)
        robot, unmeasured = frame.robot, since + max(frame.transit, settings.camera_delay)
        has_odometry = frame.has_odometry and poses.is_live(now)
        if has_odometry:
            time = poses.time_of_arrival(now)
            if frame.stamp is not None and poses.shares_clock(frame.stamp, frame.arrival):
                taken = poses.time_of_stamp(frame.stamp)
                time = max(time, taken + frame.transit + since)
                unmeasured = max(0.0, unmeasured - (time - taken))
            else:
                unmeasured = 0.0
            robot = poses.at(time)
        delay = settings.reaction_time + unmeasured
        return Sweep(
            ground.ground_map,
            ground.obstacles,
            ground.view,
            robot,
            ground.footprint,
            settings,
            delay,
            has_odometry,
        )

    def _way_ahead(self, sweep: Sweep, now: float) -> Way:
        """The slowest of the ways that the robot may take where the camera looks."""
        ahead, command = facing(sweep.view.camera.mount.yaw), self._commanded(now)
        measured = self._measured(ahead) if sweep.has_odometry else None
        if command and (command.velocity / ahead).real > 1e-3:
            way = sweep.way(command, abs(command.velocity))
            if measured and self._is_under_way(sweep):
                other = sweep.braking_way(measured, abs(measured.velocity))
                return other if other.speed < min(way.speed, self.settings.max_speed) else way
            return way
        if measured:
            return sweep.way(measured, abs(measured.velocity))
        straight = sweep.way(Motion(ahead.real, ahead.imag), 1.0)
        if self._arc is None:
            return straight
        # It stands, and may go on along its arc or leave it. A creep lets it show which.
        settings, arc = self.settings, sweep.way(self._arc, abs(self._arc.velocity))
        room = arc.last_room - settings.stop_margin / 2
        creep = min(settings.creep_speed, stopping_speed(room, sweep.delay, settings.braking))
        arc = replace(arc, speed=max(arc.speed, creep))
        return arc if arc.speed < min(straight.speed, settings.max_speed) else straight

    def _commanded_ways(self, sweep: Sweep, command: Motion) -> list[Way]:
        """A robot cannot change its motion at once, so the present one must be clear too."""
        measured, footprint = self._poses.motion, sweep.footprint
        velocities = (x.velocity + 1j * x.turn * footprint.corners() for x in (command, measured))
        ways = [
            replace(sweep, footprint=footprint.grown(SLACK)).way(
                command, footprint.fastest_point(command)
            )
        ]
        if self._is_under_way(sweep) and np.vdot(*velocities).real > 0:
            ways.append(sweep.braking_way(measured, footprint.fastest_point(measured)))
        return ways

    def _is_under_way(self, sweep: Sweep) -> bool:
        """Whether it needs much of stop_margin to stop. Slower, its measured motion is noise."""
        crawl = stopping_speed(self.settings.stop_margin / 2, sweep.delay, self.settings.braking)
        speed = sweep.footprint.fastest_point(self._poses.motion)
        return bool(sweep.has_odometry and speed > max(crawl, STANDING))

    def _cap(self, status: OddStatus) -> tuple[float, str]:
        """The limit on a clear way, and its reason."""
        settings, signals = self.settings, {status.signal, *status.out}
        is_mild = status.state in ALARMS and signals <= set(settings.slow_signals)
        if status.state == "in_odd" or settings.cautious_speed * is_mild >= settings.max_speed:
            return settings.max_speed, "clear"
        return settings.cautious_speed * is_mild, "odd"

    def limit(self, status: OddStatus, now: float) -> SpeedLimit:
        frame, ground, settings = self._frame, self._ground, self.settings
        driven = abs(self._poses.motion.velocity) if self._poses.is_live(now) else math.nan
        command = self._commanded(now)
        if (
            frame is None
            or ground is None
            or not abs(now - frame.arrival + frame.transit) <= _STALE
        ):
            why = "no_geometry" if self.lack else "stale"
            reason = self.lack or "there is no fresh view of the ground"
            speed = SpeedLimit(0.0, math.nan, math.nan, reason, why, driven_speed=driven)
            speed = replace(speed, clearance=Clearance.none(settings))
            return (
                replace(speed, command=command, command_limit=0.0, command_reason=why)
                if command
                else speed
            )
        cap, cap_reason = self._cap(status)

        def capped(way: Way) -> tuple[float, str]:
            return (
                (cap, cap_reason) if cap <= way.speed else (float(way.speed), way.why.name.lower())
            )

        sweep = self._sweep(now)
        way = self._way_ahead(sweep, now)
        limit, why = capped(way)
        reason = status.reason
        if why != "odd":
            label = self._info.class_names[way.label] if way.why == Why.EDGE else ""
            reason = sentence(why, limit, way, label, self._finder.clouds.drivable_classes)
        ways = self._commanded_ways(sweep, command) if command else [way]
        command_limit, command_reason = capped(min(ways, key=lambda way: way.speed))
        footprint = ground.footprint
        clearance = Clearance(
            *astuple(command or way.motion),
            command_limit,
            max(command_limit, min(cap, *(way.past_unseen for way in ways))),
            *(settings.max_speed, settings.braking, settings.reaction_time),
            *(footprint.front, footprint.rear, footprint.width / 2),
        )
        place = None if way.place is None else ground.frame_on_map.inwards(way.place)
        path = ground.frame_on_map.inwards(
            sweep.robot.outwards(sweep.footprint.swept(way.motion, way.distance))
        )
        return SpeedLimit(
            limit,
            way.distance,
            ground.person_distance,
            reason,
            why,
            None if place is None else (place.real, place.imag),
            np.c_[path.real, path.imag],
            driven,
            command,
            command_limit if command else math.nan,
            command_reason if command else "",
            clearance,
        )

    def snapshot(self) -> dict[str, Any]:
        """All but the earlier pictures, which parallax gathers again within a few metres."""
        frame = self._frame and asdict(self._frame)
        if frame:
            place, heading = frame["robot"]
            frame["robot"] = [place.real, place.imag, heading]
        return {
            "map": self._map.snapshot(),
            "doubted_map": self._doubted_map and self._doubted_map.snapshot(),
            "poses": self._poses.snapshot(),
            "frame": frame,
            "command": self._command and [asdict(self._command[0]), self._command[1]],
            "arc": self._arc and asdict(self._arc),
            "fastest": self._fastest,
            "finder": self._finder.snapshot(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """The limit is 0 until the next frame."""
        self._ground = None
        if "odometer" in state:
            self._restore_released(state)
            return
        self._map, self._poses = (
            GroundMap.restored(state["map"]),
            PoseHistory.restored(state["poses"]),
        )
        self._doubted_map = state["doubted_map"] and GroundMap.restored(state["doubted_map"])
        self._frame = None
        if frame := state["frame"]:
            x, y, heading = frame["robot"]
            self._frame = _Frame(**frame | {"robot": Placement(complex(x, y), float(heading))})
        command = state["command"]
        self._command = command and (Motion(**command[0]), float(command[1]))
        self._arc = state["arc"] and Motion(**state["arc"])
        self._fastest = float(state["fastest"])
        self._finder.restore(state["finder"])

    def _restore_released(self, state: dict[str, Any]) -> None:
        robot, obstacles = released_obstacles(state)
        self._map = replace(self._map, obstacles=obstacles)
        self._poses.restart_at(robot)
        if (time := state["odometer"]["time"]) is not None:
            self._frame = _Frame(float(time), 0.0, robot, None, False)
            self._fastest = abs(float(state["odometer"]["speed"]))
