"""From the map and a motion to the speed from which the robot can still stop."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from uncert_seg_ros.driving.clearance import SLACK
from uncert_seg_ros.driving.footprint import Footprint, Motion
from uncert_seg_ros.driving.ground_map import GroundMap, facing
from uncert_seg_ros.driving.obstacles import TRUSTED_HEIGHT, Source
from uncert_seg_ros.driving.pose_history import STANDING
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.driving.whereabouts import towards
from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sure_ground import Why

_IN_VIEW = 1.1  # the robot stops this times as far from a thing as where it would go out of view


def stopping_speed(room: Any, delay: float, braking: float) -> Any:
    """The v for which v·delay + v²/(2·braking) is `room`, which may be an array."""
    return braking * (np.sqrt(delay * delay + 2 * np.maximum(room, 0.0) / braking) - delay)


@dataclass(frozen=True)
class Way:
    """What the map says of one motion."""

    motion: Motion  # scaled so that it goes one metre in a second
    speed: float
    distance: float  # that is clear
    why: Why
    place: complex | None  # of what sets the speed, on the map
    gap: float  # to that
    label: int = 0
    is_hidden: bool = False  # it is remembered, and not in view
    keeps_in_view: bool = False  # the robot stays farther from it than stop_margin
    last_room: float = math.inf  # to the first obstacle
    past_unseen: float = math.inf  # the speed, if ground that was not seen were free


@dataclass(frozen=True)
class Sweep:
    """The robot on the map at one moment."""

    ground_map: GroundMap
    obstacles: np.ndarray
    view: GroundView
    robot: Placement
    footprint: Footprint
    settings: DrivingSettings
    delay: float  # seconds until it brakes
    measured: Motion | None  # by odometry

    def ahead(self, command: Motion | None, arc: Motion | None) -> Way:
        """The slowest of the ways that the robot may take where the camera looks."""
        settings, ahead = self.settings, facing(self.view.camera.mount.yaw)
        measured = towards(self.measured, ahead)
        if command and (command.velocity / ahead).real > 1e-3:
            ways = [self.way(command, abs(command.velocity))]
            if measured and self._is_under_way(measured):
                ways.append(self._braking_way(measured, abs(measured.velocity)))
        elif measured:
            ways = [self.way(measured, abs(measured.velocity))]
        else:
            ways = [self.way(Motion(ahead.real, ahead.imag), 1.0)]
            if arc:  # it stands, and may go on along its arc or leave it; a creep shows which
                way = self.way(arc, abs(arc.velocity))
                creep = self._speed(way.last_room - settings.stop_margin / 2)
                ways.append(replace(way, speed=max(way.speed, min(creep, settings.creep_speed))))
        return min(ways, key=lambda way: min(way.speed, settings.max_speed))

    def commanded(self, command: Motion) -> list[Way]:
        """For the fastest point. A motion cannot change at once, so the present one counts too."""
        footprint, measured = self.footprint, self.measured
        wider = replace(self, footprint=footprint.grown(SLACK))
        ways = [wider.way(command, footprint.fastest_point(command))]
        if measured and self._is_under_way(measured):
            corners = (x.velocity + 1j * x.turn * footprint.corners() for x in (command, measured))
            if np.vdot(*corners).real > 0:
                ways.append(self._braking_way(measured, footprint.fastest_point(measured)))
        return ways

    def _is_under_way(self, measured: Motion) -> bool:
        """Whether it needs much of stop_margin to stop. Slower, a measured motion is noise."""
        crawl = max(self._speed(self.settings.stop_margin / 2), STANDING)
        return bool(self.footprint.fastest_point(measured) > crawl)

    def way(self, motion: Motion, pace: float) -> Way:
        """Distances and speeds are those of a point that `motion` moves at `pace`."""
        motion, settings = motion.times(1 / pace), self.settings
        seen, unseen_place = self._seen(motion)
        margin = 0 if settings.creep_speed else settings.stop_margin
        speed = max(self._speed(seen - margin), settings.creep_speed)
        way = Way(motion, speed, seen, Why.UNSEEN, unseen_place, seen)
        gaps = self.footprint.contact(self.robot.inwards(self.obstacles["place"]), motion)
        is_met = gaps < self.view.camera.reach
        if not is_met.any():
            return way
        met, gaps = self.obstacles.compress(is_met), gaps[is_met]
        speeds, nearest = self._speeds(met, gaps, motion), float(gaps.min())
        first = np.lexsort((gaps, speeds))[0]
        # The free cells end a little before each obstacle, which is the cause then.
        if speeds[first] > speed and nearest > seen + 0.6:
            return replace(way, last_room=nearest, past_unseen=float(speeds[first]))
        return Way(
            motion,
            min(speed, float(speeds[first])),
            nearest if nearest < seen + 0.6 else seen,
            Why(met["why"][first]),
            complex(met["place"][first]),
            float(gaps[first]),
            int(met["label"][first]),
            bool(self.ground_map.time - met["last_seen"][first] > 0.5),
            bool(gaps[first] > settings.stop_margin),
            nearest,
            float(speeds[first]),
        )

    def _braking_way(self, motion: Motion, pace: float) -> Way:
        """For a motion that the robot is told to leave: it need only be able to stop on it."""
        motion = motion.times(1 / pace)
        gaps = self.footprint.contact(self.robot.inwards(self.obstacles["place"]), motion)
        if not (gaps < self.view.camera.reach).any():
            return Way(motion, math.inf, math.inf, Why.CLEAR, None, math.inf)
        first, gap = self.obstacles[gaps.argmin()], float(gaps.min())
        speed = float(self._speed(gap - self.settings.stop_margin))
        return Way(
            motion,
            speed,
            gap,
            Why(first["why"]),
            complex(first["place"]),
            gap,
            int(first["label"]),
            past_unseen=speed,
        )

    def _speed(self, room: Any) -> Any:
        return stopping_speed(room, self.delay, self.settings.braking)

    def _seen(self, motion: Motion) -> tuple[float, complex | None]:
        """How far the footprint stays on ground that was seen, and the first place that was not."""
        cell, reach = 1.5 * self.ground_map.cell, self.view.camera.reach
        length = min(reach, math.pi / max(abs(motion.turn), 1e-9))
        along = np.arange(0, length + cell, cell)
        points = self.robot.outwards(motion.carry(self.footprint.leading_edge(motion, cell), along))
        is_free = self.ground_map.is_free(points)
        if self.measured is None:  # the way that it came is only assumed
            is_free &= (motion.velocity / facing(self.view.camera.mount.yaw)).real >= 0.5
        if is_free.all():
            return reach, None
        step, point = np.unravel_index(is_free.argmin(), is_free.shape)
        return max(0.0, float(along[step]) - 1.2 * cell), complex(points[step, point])

    def _speeds(self, obstacles: np.ndarray, gaps: np.ndarray, motion: Motion) -> np.ndarray:
        """A thing that stays in view can be seen to leave, so the robot stops in time for that."""
        view, settings, camera = self.view, self.settings, self.view.camera
        ahead, margin = facing(camera.mount.yaw), settings.stop_margin
        if (motion.velocity / ahead).real < 0.5:
            return np.asarray(self._speed(gaps - margin))
        bumper = ((self.footprint.corners() - camera.on_robot.place) / ahead).real.max()
        column = camera.grid.column(np.array([ahead * np.exp(-1j * camera.mount.yaw)]))[0][0]
        blind = view.starts[column] if view.starts[column] < camera.reach else view.starts.min()
        may_leave = (obstacles["why"] != Why.EDGE.value) & (obstacles["why"] != Why.DROP.value)
        may_leave |= (obstacles["source"] != Source.FOOT.value) | (self.measured is None)
        points = self.robot.then(camera.on_robot).inwards(obstacles["place"])
        may_leave &= camera.grid.column(points)[1] | (
            np.abs(points.imag) < self.footprint.width / 2
        )
        with_foot = self._speed(gaps - np.maximum(margin, (_IN_VIEW * blind - bumper) * may_leave))
        top_leaves = blind * (1 - TRUSTED_HEIGHT * obstacles["height"] / camera.height)
        with_top = self._speed(gaps - np.maximum(margin, _IN_VIEW * top_leaves - bumper))
        is_foot = obstacles["source"] == Source.FOOT.value
        if view.holes is not None and self.measured is not None:  # depth goes on measuring it
            return np.asarray(np.maximum(with_foot, with_top * is_foot))
        # Once its foot is out of view, only the odometry or its width tells its range.
        is_ranged = (obstacles["width"] > 0) | (is_foot & (self.measured is not None))
        is_ranged &= (obstacles["why"] == Why.PERSON.value) | (
            obstacles["why"] == Why.OBSTACLE.value
        )
        return np.asarray(
            np.maximum(with_foot, np.minimum(with_top, settings.creep_speed) * is_ranged)
        )
