"""A drive in one sentence, and how much attention it needs."""

from collections.abc import Mapping, Sequence
from typing import Any

Stretch = Mapping[str, Any]


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _missed_exits(exits: Mapping[str, Any]) -> str:
    missed, count = exits["missed"], len(exits["exits"])
    which = "the true exit" if count == 1 else f"{len(missed)} of {count} true exits"
    first = ", the first" if len(missed) > 1 else ""
    return f"Missed {which}{first} at {clock(missed[0][0])}: the monitor raised no alarm"


def verdict(
    figures: Mapping[str, float],
    events: Sequence[Stretch],
    doubts: Sequence[Stretch],
    exits: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """`level` is `fine` only if a live node would never have stopped the robot after start-up,
    and no true exit says that it should have."""
    missed = [_missed_exits(exits)] if exits and exits["missed"] else []
    parts = [*missed]
    if not figures["in_odd_share"]:
        first = events or doubts
        cause = first[0]["reason"] if first else "the drive is too short for a verdict"
        parts.append(f"{'Never inside the ODD' if events else 'Never judged'}: {cause}")
    elif events:
        first_alarm, left = events[0], [event for event in events if event["from_inside"]]
        if not first_alarm["from_inside"]:
            parts.append(f"Began outside the ODD: {first_alarm['reason']}")
        if left:
            times = "once, at" if len(left) == 1 else f"{len(left)} times, first at"
            parts.append(f"Left the ODD {times} {clock(left[0]['start'])}: {left[0]['reason']}")
    if doubts and figures["in_odd_share"]:
        longest = max(doubts, key=lambda doubt: doubt["end"] - doubt["start"])
        parts.append(
            f"No verdict for {figures['doubt_seconds']:.1f} s, the longest from "
            f"{clock(longest['start'])}: {longest['reason']}"
        )
    if unreadable := figures["unreadable_frames"]:
        share = unreadable / figures["frames"]
        parts.append(
            f"{unreadable:.0f} of {figures['frames']:.0f} frames ({share:.0%}) are unreadable"
        )
    return {
        "level": "alarm" if events or missed else "doubt" if parts else "fine",
        "text": ". ".join(parts or ["Inside the ODD throughout, after start-up"]) + ".",
        "seconds": figures["stopped_seconds"],
    }
