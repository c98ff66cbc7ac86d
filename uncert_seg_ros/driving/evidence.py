"""What one frame does to the map's obstacles: it shows each again, shows ground in its place, or
says nothing of it. And it shows new ones.
"""

from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.driving.near_things import Things, nearest_ranges
from uncert_seg_ros.driving.obstacles import (
    CONFIRMED,
    OBSTACLE,
    ONE_FRAME,
    RECALLED,
    TRUSTED_HEIGHT,
    Source,
    is_confirmed,
    joined,
)
from uncert_seg_ros.geometry.ground_view import GroundView
from uncert_seg_ros.geometry.pose import Placement
from uncert_seg_ros.geometry.sure_ground import Why

# Ground must show in an obstacle's place for as long as the obstacle has, within these seconds.
_SHORTEST_PATIENCE = 0.25
_PATIENCE = {Why.PERSON: 0.45, Why.OBSTACLE: 0.45, Why.UNKNOWN_THING: 1.5, Why.DROP: 1.5}
_LONGEST_PATIENCE = np.array([_PATIENCE.get(why, 0) for why in Why], np.float32)
_NEW_VIEW = 0.5  # metres driven, after which a miss counts twice: it is not the same error again
_FADING = 0.3  # of the time shown; one that was missed for longer goes on fading under the picture
_BESIDE, _BEYOND, _ROWS = 0.1, 0.15, 2.5  # metres, and rows, by which a foot's place may be off
_SIDEWAYS = np.array([0, -1, 1, -0.5, 0.5])[:, None]  # shares of _BESIDE
_CLOSING = 2.0  # metres that a thing can come nearer between two frames
_HIPS, _BODY = (1.3, 4.0), 0.45  # times as far that a person without legs seems; metres wide
_SHORT_PERSON = 1.0  # metres
_TALLER_THAN_MARK = 0.2  # metres; a flat piece at the foot of such a thing does not erase it
_RIM = 0.25  # the share of a known thing's width that may be new


@dataclass(frozen=True)
class Look:
    """One frame, and how the camera stood on the map."""

    view: GroundView
    camera: Placement
    time: float
    weight: float  # seconds for which it counts
    driven: float  # metres since the last frame
    slack: float | None  # without odometry: the metres that are only assumed to be driven
    bumper: np.ndarray  # for each bearing, the range at which it leaves the robot
    in_lane: np.ndarray  # whether its view begins straight ahead of the robot
    is_first: bool


def updated(obstacles: np.ndarray, look: Look) -> np.ndarray:
    """With the oldest first."""
    points = look.camera.inwards(obstacles["place"])
    columns, inside = look.view.camera.grid.column(points)
    inside &= look.view.ranges[columns] > 0
    meeting = _Meeting(obstacles.compress(inside), columns[inside], np.abs(points[inside]), look)
    new = meeting.sightings()
    return joined([obstacles.compress(~inside), meeting.survivors(), *new])


class _Meeting:
    """Of a frame with the obstacles on its bearings. Arrays have one value for each of these."""

    def __init__(
        self, old: np.ndarray, columns: np.ndarray, ranges: np.ndarray, look: Look
    ) -> None:
        view, camera = look.view, look.view.camera
        self.old, self.columns, self.ranges, self.look, self.view = old, columns, ranges, look, view
        self.count, self.is_person = len(view.ranges), old["why"] == Why.PERSON.value
        self.is_hole = old["why"] == Why.UNSEEN.value
        self.error = _BEYOND + _ROWS * camera.range_error(ranges)
        self.spread = np.ceil(np.arctan2(_BESIDE, ranges) / camera.grid.step).astype(int)
        beside = columns + (self.spread * _SIDEWAYS).astype(int)
        beside = np.minimum(np.maximum(beside, 0), self.count - 1)
        self.beside = beside  # five bearings for each, with its own first
        # A thing that plainly shows again was there while it was missed. Mere doubt starts anew.
        self.is_plain = (view.is_plain & (view.credit == 1))[columns]
        self.has_lapsed = (old["missed"] > _SHORTEST_PATIENCE) & ~is_confirmed(old) & ~self.is_plain

        # A foot near an old one is that obstacle again, and takes its place.
        ends = view.ranges[beside]
        is_not_hidden = ends > ranges - self.error
        self.same = (view.blocked & ~view.cut_off)[beside] & is_not_hidden & ~self.is_hole
        self.same &= ends < ranges + self.error + (look.slack or 0)
        # What covers the lower edge may be the top of one that is under it.
        self.looming = view.cut_off[beside] & is_not_hidden & ~self.is_hole
        self.looms = self.looming.any(axis=0)
        self.lowest_ray = camera.height - view.lower_slopes[columns] * ranges
        self.still_shows = self.looms & (old["height"] + _BEYOND > self.lowest_ray)

        # The network often loses a person who is very near.
        self.why, self.known = view.why.copy(), self.looms & is_confirmed(old)
        lost = columns[self.known & self.is_person & (look.time - old["last_seen"] < 0.5)]
        self.why[lost[view.cut_off[lost] & (self.why[lost] != Why.EDGE.value)]] = Why.PERSON
        # And it often takes a person's feet for an unknown thing.
        was_tall = old["height"] >= min(_SHORT_PERSON, 0.9 * camera.height)
        self.again = again = self.beside[self.same & self.is_person & was_tall & is_confirmed(old)]
        self.why[again[self.why[again] == Why.UNKNOWN_THING.value]] = Why.PERSON
        self.things = Things.of(view, self.why)
        if len(lost):
            has_person = self.things.greatest(view.cut_off & (self.why == Why.PERSON.value))
            self.why[has_person & self.things.is_whole & view.cut_off] = Why.PERSON

    def _greatest(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each bearing."""
        found, order = np.zeros(self.count, np.float32), values.argsort()
        found[columns[order]] = values[order]
        return found

    def _covered(self, which: np.ndarray, wider: int = 1) -> np.ndarray:
        """The bearings on which these obstacles lie."""
        columns, spread, count = self.columns[which], wider * self.spread[which], self.count
        starts = np.bincount(np.maximum(columns - spread, 0), minlength=count)
        ends = np.bincount(columns + spread + 1, minlength=count)
        return np.asarray((starts - ends[:count]).cumsum() > 0)

    def _explained(self) -> np.ndarray:
        """The bearings that are cut off by a thing whose place is known."""
        view, known = self.view, self.known & (self.old["source"] == Source.FOOT.value)
        if self.look.slack is not None or not known.any():
            return np.zeros(self.count, bool)
        covered = self._covered(known, 2)
        if (is_person := view.cut_off & (self.why == Why.PERSON.value)).any():
            covered[is_person] = self._covered(known & self.is_person, 2)[is_person]
        is_rim = self.things.is_whole & (self.things.share(view.cut_off & ~covered) < _RIM)
        return np.asarray(view.cut_off & (covered | is_rim))

    def _earlier(self) -> np.ndarray:
        """For each bearing, for how long its obstacle has shown before."""
        shown, continued = self.old["shown"], self.same | (self.looming & self.still_shows)
        was_seen, continued = shown >= self.look.weight * 0.9, continued & ~self.has_lapsed
        there = shown + self.old["missed"] * (was_seen & self.is_plain)
        earlier = self._greatest(self.columns[continued[0]], there[continued[0]])
        # A thing that moves sideways counts at once, but has not been in its new place for long.
        for least, which in ((self.look.weight, was_seen), (CONFIRMED, is_confirmed(self.old))):
            columns = self.beside[continued & which]
            earlier[columns] = np.maximum(earlier[columns], least)
        return earlier

    def sightings(self) -> list[np.ndarray]:
        """The obstacles that this frame shows."""
        look, view, things, why = self.look, self.view, self.things, self.why
        directions, earlier = view.camera.grid.directions, self._earlier()
        new = np.zeros(self.count, OBSTACLE)
        # A drop lies just over its edge, and so not on the free ground before it.
        ranges = view.ranges + _BEYOND * (why == Why.DROP.value)
        new["place"], new["last_seen"] = look.camera.outwards(ranges * directions), look.time
        new["shown"] = np.minimum(earlier + look.weight * view.credit, 10)
        new["why"], new["label"], new["hangs"] = why, view.labels, view.hangs
        new["height"] = view.heights
        tall = self.again[why[self.again] == Why.PERSON.value]
        new["height"][tall] = np.maximum(view.heights[tall], min(_SHORT_PERSON, view.camera.height))
        new["width"] = -things.greatest(-ranges) * things.angles * (things.is_whole & (earlier > 0))
        found, explained = self._holes(), self._explained()
        if not view.cut_off.any():
            return [new.compress(view.blocked), *found]

        measured = self.known & self.still_shows
        widths = things.greatest(
            self._greatest(self.columns[measured], self.old["width"][measured])
        )
        new["width"] = np.where(things.greatest(view.cut_off), widths, new["width"])
        new["height"][view.cut_off] = (view.camera.height - view.cover_slopes * ranges)[
            view.cut_off
        ]
        new["source"] = view.cut_off * np.uint8(Source.FARTHEST)
        was_near = self.old["source"] == Source.NEAREST.value
        may_be_post = (
            self._covered(was_near) if was_near.any() else np.full(self.count, look.is_first)
        )
        nearest = nearest_ranges(
            view, things, why == Why.PERSON.value, widths, look.in_lane, may_be_post
        )
        nearest = np.maximum(nearest, look.bumper)
        if (is_near := view.cut_off & ~explained & (nearest < view.starts)).any():
            near = new.compress(is_near)
            near["place"] = look.camera.outwards((nearest * directions)[is_near])
            near["height"] = (view.camera.height - view.cover_slopes * nearest)[is_near]
            near["source"], near["width"] = Source.NEAREST, (widths * things.is_whole)[is_near]
            found.append(near)
        return [new.compress(view.blocked & ~explained), *found]

    def _holes(self) -> list[np.ndarray]:
        """They block only where the ground was never seen, so that it is not crept over."""
        starts, camera = self.view.hole_starts, self.view.camera
        if starts is None:
            return []
        has_hole = starts < camera.reach
        holes = np.zeros(np.count_nonzero(has_hole), OBSTACLE)
        places = (starts[has_hole] + _BEYOND) * camera.grid.directions[has_hole]
        holes["place"], holes["last_seen"] = self.look.camera.outwards(places), self.look.time
        holes["why"] = Why.UNSEEN
        return [holes]

    def _has_lost_its_legs(self) -> np.ndarray:
        """Legs that are taken for ground make a person seem far, but too wide to have gone."""
        if not self.is_person.any():
            return self.is_person
        view, is_farther = self.view, self.view.ranges[self.columns] > _HIPS[0] * self.ranges
        is_body = (self.why == Why.PERSON.value) | (self.why == Why.UNKNOWN_THING.value)
        is_body &= view.ranges < _HIPS[1] * self.ranges[self.is_person].min()
        runs = np.concatenate([is_body[:1], is_body[1:] != is_body[:-1]]).cumsum()
        angles = (np.bincount(runs)[runs] * is_body)[self.columns] * view.camera.grid.step
        is_wide = angles * self.ranges > _BODY
        return np.asarray(self.is_person & is_confirmed(self.old) & is_wide & is_farther)

    def survivors(self) -> np.ndarray:
        """The old obstacles that stay, with what this frame adds."""
        look, view, old, columns, ranges = self.look, self.view, self.old, self.columns, self.ranges
        camera, shown, heights, hangs = view.camera, old["shown"], old["height"], old["hangs"]
        starts, ends = view.starts[columns], view.ranges[columns]
        is_passed, is_under = ranges < ends, ranges < starts - 0.05
        was_near, is_held = old["source"] == Source.NEAREST.value, self._has_lost_its_legs()
        # Under the lower edge, only a thing that would still reach into the picture can be missed.
        would_show = np.where(hangs, heights, TRUSTED_HEIGHT * heights) > self.lowest_ray + 0.03
        would_show |= heights > 0.95 * camera.height  # it reached the horizon
        missed = is_passed & ~self.is_hole & (~is_under | would_show | was_near)
        if hangs.any():
            highest_ray = camera.height - camera.slope(camera.watched.last)[columns] * ranges
            missed &= ~hangs | (heights + 2 * _BEYOND < highest_ray)
        missed |= is_under & (old["missed"] > _FADING * shown)
        weight = look.weight * (1 + min(look.driven / _NEW_VIEW, 1))
        old["missed"] = (old["missed"] + weight * missed) * ~(self.looms | is_held)
        patience = np.maximum(np.minimum(shown, _LONGEST_PATIENCE[old["why"]]), _SHORTEST_PATIENCE)

        # A thing that comes nearer hides where it was, and that is its second frame.
        is_fresh = (look.time - old["last_seen"] < 0.25) & ~is_confirmed(old) & ~self.is_hole
        is_fresh &= ~self.has_lapsed
        is_hidden = view.blocked[columns] & ~is_passed & (ranges < ends + _CLOSING)
        shown += look.weight * view.credit[columns] * (is_fresh & (self.still_shows | is_hidden))
        old["last_seen"][self.still_shows | is_held] = look.time
        looming = np.flatnonzero(self.looms)
        cover = view.cover_slopes[self.beside[:, looming]].min(axis=0) * ranges[looming]
        heights[looming] = np.minimum(heights[looming], camera.height - cover)

        is_flat = is_passed & (ranges < view.flat_marks[columns]) & (ranges > starts - self.error)
        is_flat &= ~(view.blocked[columns] & (ends < 2 * ranges) & (heights > _TALLER_THAN_MARK))
        # Without odometry, what this frame shows of a near thing is better than what is assumed.
        is_renewed = (self.looms & was_near) | (self.still_shows & (look.slack is not None))
        gone = self.same.any(axis=0) | is_renewed | (is_flat & ~self.is_person)
        gone |= self.has_lapsed & self.looms
        # It stops blocking, but is remembered a little longer, in case it only flickers.
        is_out = old["missed"] > patience
        shown[is_out] = np.minimum(shown[is_out], ONE_FRAME)
        return old.compress(~(gone | (is_out & (look.time - old["last_seen"] > RECALLED))))
