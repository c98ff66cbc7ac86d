"""Which sections of a parameter file are for a node, by ROS's own rule.

The launch file runs this by its path, outside the package's environment, so it imports only the
standard library. A `tree` is what PyYAML or ruamel.yaml composes.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Sections = dict[str, dict[str, Any]]  # by node name, which may hold wildcards
_TRUE, _FALSE = (
    "Y y yes Yes YES true True TRUE on On ON",
    "N n no No NO false False FALSE off Off OFF",
)
_MISNAMED = r"/(?!uncert_seg(_gate)?$)uncert\w*$"  # such as the package's name
_FLAGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def _value(tree: Any) -> Any:
    if tree.id == "sequence":  # rclpy fails on an empty list; our lists may be text
        return [_value(item) for item in tree.value] or ""
    if tree.id == "mapping":
        return ""
    if tree.style:  # quoted text stays text
        return tree.value
    for number in (int, float) if "_" not in tree.value else ():
        with suppress(ValueError):
            return number(tree.value)
    return _FLAGS.get(tree.value, tree.value)


def _leaves(tree: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if tree.id == "mapping":
        for key, branch in tree.value:
            yield from _leaves(branch, (*keys, str(key.value)))
    if tree.id != "mapping" or not tree.value:
        yield keys, _value(tree)


def sections_of(tree: Any) -> Sections:
    found: Sections = {}
    for keys, value in _leaves(tree) if tree else ():
        if "ros__parameters" in keys:
            at = keys.index("ros__parameters")
            section = found.setdefault("".join(f"/{key.strip('/')}" for key in keys[:at]), {})
            section |= {".".join(keys[at + 1 :]): value} if keys[at + 1 :] else {}
    return found


def is_for(section: str, node: str) -> bool:
    pattern = re.escape(section).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
    return bool(re.fullmatch(pattern, node))


def values_for(sections: Sections, node: str) -> dict[str, Any]:
    """`node` is a full name. A later section wins, however general it is."""
    return {
        k: v for name, values in sections.items() if is_for(name, node) for k, v in values.items()
    }


def passed_over(sections: Sections, node: str) -> list[str]:
    """The sections that seem to be meant for this node, if none of them reaches it."""
    own = node[node.rindex("/") :]
    named = [name for name in sections if name.endswith(own) or re.search(_MISNAMED, name)]
    if any(is_for(name, node) for name in named):
        return []
    return [name for name in named if set(sections[name]) != {"cameras"}]  # that is the process's


def fault(sections: Sections, node: str) -> str:
    """Why this node would run on defaults where the file means otherwise; empty if it would not.

    Beside a common section, one for a neighbour may stand alone, as for one camera of two.
    """
    space, _, name = node.rpartition("/")
    parent, missed = space.rpartition("/")[0], passed_over(sections, node)
    neighbours = [f"{parent}/{section.split('/')[-2]}/{name}" for section in missed]
    are_neighbours = all(space and is_for(*pair) for pair in zip(missed, neighbours, strict=True))
    if are_neighbours and any(is_for(section, node) for section in sections):
        return ""
    others = f", only for {', '.join(sections)}" * bool(sections)
    return f"has no 'ros__parameters' for {node}{others}: put them under '/**/{name}:'"
