"""A drive in a few sentences, and how much attention it needs."""

from collections.abc import Iterator
from typing import Any

from uncert_seg_ros.replay.figures import clock
from uncert_seg_ros.replay.results import Summary
from uncert_seg_ros.replay.stops import CAUSES, ranked_causes

# The most urgent first. A robot is `stuck` if its limit is 0 for most of the drive.
LEVELS = ("failed", "stuck", "alarm", "doubt", "stops", "fine")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _missed_exits(exits: dict[str, Any] | None) -> Iterator[str]:
    if exits and (missed := exits["missed"]):
        count = len(exits["exits"])
        which = "the true exit" if count == 1 else f"{len(missed)} of {count} true exits"
        first = ", the first" if len(missed) > 1 else ""
        yield f"Missed {which}{first} at {clock(missed[0][0])}: the monitor raised no alarm"


def _exits_and_doubts(summary: Summary) -> Iterator[str]:
    figures, events, doubts = summary["figures"], summary["events"], summary["doubts"]
    if not figures["in_odd_share"]:
        first = events or doubts
        cause = first[0]["reason"] if first else "the drive is too short for a verdict"
        yield f"{'Never inside the ODD' if events else 'Never judged'}: {cause}"
    else:
        if events and not events[0]["from_inside"]:
            yield f"Began outside the ODD: {events[0]['reason']}"
        if left := [event for event in events if event["from_inside"]]:
            times = _times(len(left)) + (", at" if len(left) == 1 else ", first at")
            yield f"Left the ODD {times} {clock(left[0]['start'])}: {left[0]['reason']}"
        if doubts:
            longest = max(doubts, key=lambda doubt: doubt["end"] - doubt["start"])
            yield (
                f"No verdict for {figures['doubt_seconds']:.1f} s, the longest from "
                f"{clock(longest['start'])}: {longest['reason']}"
            )
    if unreadable := figures["unreadable_frames"]:
        share = unreadable / figures["frames"]
        yield f"{unreadable:.0f} of {figures['frames']:.0f} frames ({share:.0%}) are unreadable"


def _stops(summary: Summary, is_stuck: bool) -> Iterator[str]:
    figures, stops = summary["figures"], summary["stops"]
    if not stops:
        return
    seconds, causes = figures["standstill_seconds"], ranked_causes(stops)
    main = causes[0]["limit_reason"]
    how = f"Stopped {_times(len(stops))}, for {seconds:.1f} s of {figures['duration']:.1f} s"
    if not figures["mean_speed_limit"]:
        how = "The robot was never allowed to move"
    text = f"{how}, {'mostly ' * (len(causes) > 1)}because of {CAUSES[main]}"
    if is_stuck and main != "odd":  # whose reason the other sentences give
        text += f": {causes[0]['longest']['reason']}"
    yield text
    if needless := figures.get("needless_stops"):
        which = f"{needless} of them {'was' if needless == 1 else 'were'}"
        if needless == len(stops):
            which = "All were" if needless > 1 else "This stop was"
        yield f"{which} probably needless: the robot drove on"


def verdict(summary: Summary) -> dict[str, Any]:
    """`level` is `fine` only if a live node would never have stopped the robot after start-up,
    and no true exit says that it should have."""
    figures, missed = summary["figures"], list(_missed_exits(summary["odd"]))
    standstill = figures.get("standstill_seconds", 0)
    after_start_up = figures["in_odd_share"] * figures["duration"] + figures["stopped_seconds"]
    never_moves = summary["stops"] and not figures["mean_speed_limit"]
    is_stuck = bool(2 * standstill > after_start_up or never_moves)
    of_monitor, of_stops = list(_exits_and_doubts(summary)), list(_stops(summary, is_stuck))
    holds = (False, is_stuck, summary["events"] or missed, of_monitor, of_stops, True)
    calm = "Inside the ODD throughout, after start-up"
    parts = [*missed, *of_stops, *(of_monitor or [calm] * (not missed))]
    if figures.get("stops") == 0:
        parts.append("It never had to stop")
    return {
        "level": next(level for level, held in zip(LEVELS, holds, strict=True) if held),
        "text": ". ".join(part.rstrip(".") for part in parts) + ".",
        "seconds": max(figures["stopped_seconds"], standstill),
    }
