"""Why the limit is what it is, as a sentence."""

from uncert_seg_ros.driving.pose_history import STANDING
from uncert_seg_ros.driving.sweep import Way

_NAMES = {
    "person": "a person",
    "obstacle": "an obstacle",
    "unknown_thing": "a thing that the model does not know",
    "drop": "a drop",
    "unseen": "ground that was not seen",
}


def sentence(why: str, limit: float, way: Way, label: str, drivable: tuple[str, ...]) -> str:
    if why == "clear":
        return "the way is clear"
    name = _NAMES.get(why) or (
        f"ground that the model calls {label} (drivable_classes is {', '.join(drivable)})"
    )
    is_stopped = limit < STANDING
    where = f"{way.gap:.1f} m ahead" if way.gap >= 0.1 else "right in front"
    text = f"{'stopped' if is_stopped else 'slowed'} for {name}, {where}"
    if way.is_hidden and is_stopped:
        return f"{text}; it went out of view, so reverse until its place shows"
    if way.keeps_in_view and is_stopped:
        return f"{text}; any nearer, it would go out of the picture"
    return text
