"""The gates that hold unless they are turned off. Each fails only for a clear loss."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from uncert_seg_ros.comparison.changes import Comparison
from uncert_seg_ros.comparison.gates import Finding

# A harmless change can tip one alarm over, which then lasts for `recover_after` and a little more.
_LEAST_SECONDS = 3.0
_OF_ALL_TIME, _OF_ONE_DRIVE = 0.05, 0.25
_MORE_STOPS, _MORE_STOPS_SHARE = 2, 0.25
_OF_PEOPLE, _OF_SURE_PEOPLE, _OF_THINGS = 0.02, 0.1, 0.05

Trial = tuple[bool, str]  # whether it fails, and what was found as a sentence


def _time_lost(comparison: Comparison, figure: str, words: str) -> Iterator[Trial]:
    """Over all drives, and on each one, since a sum can hide a site that no longer works."""
    drives: list[Any] = [
        (title, *(d.summary["figures"].get(figure) for d in (x.old, x.new)), x.new.duration)
        for title, x in zip(comparison.titles, comparison.changes, strict=True)
    ]
    if not (drives := [drive for drive in drives if None not in drive]):
        return
    old, new, total = (sum(drive[column] for drive in drives) for column in (1, 2, 3))
    allowed = min(max(_LEAST_SECONDS, _OF_ALL_TIME * total), _OF_ONE_DRIVE * total)
    yield (
        is_worse := new - old > allowed + 1e-6,
        f"The new model {words} for {new:.1f} s of {total:.1f} s, and the old one for {old:.1f} s; "
        f"{allowed:.1f} s more are allowed.",
    )
    for name, old, new, total in () if is_worse else drives:
        if new - old > max(_LEAST_SECONDS, _OF_ONE_DRIVE * total):
            yield (
                True,
                f"In {name} the new model {words} for {new:.1f} s of {total:.1f} s, and the old "
                f"one for {old:.1f} s.",
            )


def _in_odd(comparison: Comparison) -> Iterator[Trial]:
    return _time_lost(comparison, "stopped_seconds", "is outside the ODD")


def _stops(comparison: Comparison) -> Iterator[Trial]:
    yield from _time_lost(comparison, "standstill_seconds", "stops the robot")
    if (stops := comparison.figures.get("stops")) and not math.isnan(stops.change):
        allowed = int(max(_MORE_STOPS, _MORE_STOPS_SHARE * stops.old))
        yield (
            stops.change > allowed,
            f"The number of stops went from {stops.old:.0f} to {stops.new:.0f}; "
            f"{allowed} more are allowed.",
        )
    if (speed := comparison.figures.get("mean_speed_limit")) and speed.new < speed.old / 2:
        yield True, f"Its mean speed limit fell from {speed.old:.2f} to {speed.new:.2f} m/s."


def _people(comparison: Comparison) -> Iterator[Trial]:
    missed, people = (comparison.figures.get(name) for name in ("people_missed", "people"))
    if missed and people and people.old > 0 and not math.isnan(missed.change):
        allowed = int(max(1, _OF_PEOPLE * people.old))
        yield (
            missed.change > allowed,
            f"The new model misses {missed.new:.0f} of {people.old:.0f} labelled people, and the "
            f"old one {missed.old:.0f}; {allowed} more may be missed.",
        )
    sure, lost, gained = map(comparison.count, ("sure_people", "people_lost", "people_gained"))
    if sure:
        allowed = int(max(2, _OF_SURE_PEOPLE * sure))
        yield (
            lost - gained > allowed,
            f"Of {sure} near people that the old model is sure of, the new one misses {lost}, and "
            f"it finds {gained} others; a net loss of {allowed} is allowed.",
        )


def _unknown_things(comparison: Comparison) -> Iterator[Trial]:
    both, lost, gained = (
        comparison.count(f"unknown_things_{x}") for x in ("of_both", "lost", "gained")
    )
    if both:
        # Things at the threshold tip either way: the net loss must be two standard deviations.
        allowed = int(max(2, _OF_THINGS * both, 2 * math.sqrt(lost + gained)))
        yield (
            lost - gained > allowed,
            f"Of {both} unknown things pasted on the ground, {lost} block only the old model and "
            f"{gained} only the new one; a net loss of {allowed} is allowed.",
        )


# Each gate's title, its trials, and why there may be none.
DEFAULT_GATES: dict[str, tuple[str, Callable[[Comparison], Iterator[Trial]], str]] = {
    "in_odd": ("Time in the ODD", _in_odd, "a result lacks its frames.csv"),
    "stops": ("Stops", _stops, "without the camera's geometry there is no speed limit"),
    "people": ("People", _people, "the frames show no labelled or near people"),
    "unknown_things": (
        "Doubt of unknown things",
        _unknown_things,
        "a result is of an earlier release, or the models are sure of no ground in common",
    ),
}


def _never_drives(comparison: Comparison) -> bool:
    figures = (comparison.figures.get(name) for name in ("in_odd_share", "mean_speed_limit"))
    return any(found and max(found.old, found.new) < 0.01 for found in figures)


def default_finding(name: str, comparison: Comparison) -> Finding:
    title, trials_of, lack = DEFAULT_GATES[name]
    if not (trials := list(trials_of(comparison))):
        return Finding(name, "unmeasured", f"Not measured: {lack}.", name, title=title)
    failed = [text for fails, text in trials if fails]
    if not failed and name in ("in_odd", "stops") and _never_drives(comparison):
        text = "Not measured: neither model lets the robot drive on these recordings."
        return Finding(name, "unmeasured", text, name, title=title)
    text = " ".join(failed[:3] or [text for _, text in trials])
    return Finding(name, "failed" if failed else "passed", text, name, title=title)
