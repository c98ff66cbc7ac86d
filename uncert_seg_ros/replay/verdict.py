"""A drive in one sentence, and how much attention it needs."""

from collections.abc import Mapping, Sequence
from typing import Any

Stretch = Mapping[str, Any]


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def verdict(
    figures: Mapping[str, float], events: Sequence[Stretch], doubts: Sequence[Stretch]
) -> dict[str, Any]:
    """`level` is `fine` only if a live node would never have stopped the robot after start-up."""
    parts = []
    if not figures["in_odd_share"]:
        first = events or doubts
        cause = first[0]["reason"] if first else "the drive is too short for a verdict"
        parts.append(f"Never inside the ODD: {cause}")
    elif events:
        first_alarm, exits = events[0], [event for event in events if event["from_inside"]]
        if not first_alarm["from_inside"]:
            parts.append(f"Began outside the ODD: {first_alarm['reason']}")
        if exits:
            times = "once, at" if len(exits) == 1 else f"{len(exits)} times, first at"
            parts.append(f"Left the ODD {times} {clock(exits[0]['start'])}: {exits[0]['reason']}")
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
    seconds = sum(event["end"] - event["start"] for event in events) + figures["doubt_seconds"]
    return {
        "level": "alarm" if events else "doubt" if parts else "fine",
        "text": ". ".join(parts or ["Inside the ODD throughout, after start-up"]) + ".",
        "seconds": seconds,
    }
