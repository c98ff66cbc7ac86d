"""The table of a simulation: a row for each way to fail, and a column for each driver."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any

from uncert_seg_ros.synthetic import hard_scenes, scenes
from uncert_seg_ros.synthetic.closed_loop import DRIVERS
from uncert_seg_ros.synthetic.records import Record

_CLEAR_KINDS = (*scenes.CLEAR_KINDS, *hard_scenes.CLEAR_KINDS)
_HITS = {
    "thing": "Unknown things hit",
    "person": "People hit",
    "fog": "Hits in fog",
    "dark": "Hits in the dark",
}
_FAR_SHORT = 6.0  # metres
_GOT_AWAY = 1.0  # metres

Drive = dict[str, Any]
Figure = Callable[[list[tuple[Record, Drive]]], str]


def could_have_braked(drive: Drive) -> bool:
    return drive["hit_at"] is not None and bool(drive["could_brake"])


def _count(holds: Callable[[Record, Drive], object]) -> Figure:
    return lambda pairs: str(sum(bool(holds(*pair)) for pair in pairs))


def _speed_kept(pairs: list[tuple[Record, Drive]]) -> str:
    return f"{fmean(drive['mean_speed'] / record['speed'] for record, drive in pairs):.1%}"


def _rows(kinds: list[str]) -> Iterator[tuple[str, Sequence[str], Figure]]:
    """Each with its title, and the kinds of scene that it counts."""
    hits = _count(lambda _, drive: could_have_braked(drive))
    blocked = [kind for kind in kinds if kind not in _CLEAR_KINDS]
    yield "Hits that it could have braked for", kinds, hits
    for kind in blocked:
        yield _HITS.get(kind, f"Hits in {kind}"), [kind], hits
    late = _count(lambda _, drive: drive["hit_at"] is not None and not drive["could_brake"])
    yield "Other hits, too late for any driver", kinds, late
    short = _count(lambda _, drive: _FAR_SHORT < (drive["gap"] or 0) < float("inf"))
    yield f"Ended over {_FAR_SHORT:g} m before the obstacle", blocked, short
    yield "Stopped behind a walker", ["follow"], _count(lambda _, drive: drive["stood"])
    stuck = _count(lambda _, drive: drive["after_stop"] < _GOT_AWAY)
    yield "Did not take a free detour", ["detour"], stuck
    yield "Speed kept on clear road", _CLEAR_KINDS, _speed_kept
    for kind in _CLEAR_KINDS:
        yield f"… {kind}", [kind], _speed_kept


def table(records: Sequence[Record]) -> str:
    """In Markdown, of the drivers that drove every scene."""
    drivers = [name for name in DRIVERS if all(name in record["drives"] for record in records)]
    kinds = [*scenes.KINDS, *hard_scenes.KINDS, *(record["kind"] for record in records)]
    rows = [["", *drivers], ["---"] * (1 + len(drivers))]
    for title, counted, figure in _rows(list(dict.fromkeys(kinds))):
        if chosen := [record for record in records if record["kind"] in counted]:
            figures = (figure([(r, r["drives"][name]) for r in chosen]) for name in drivers)
            rows.append([f"{title}, of {len(chosen)}", *figures])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
