"""Small typed settings that describe and check themselves, for the node and replay alike."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from typing import Any, TypeVar

from uncert_seg_ros.support.errors import InputError

NODE_NAME = "uncert_seg"
S = TypeVar("S", bound="Settings")
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: "a list of names",
}


def setting(
    default: Any,
    description: str,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    live: bool = False,
) -> Any:
    """A dataclass field. A `live` one may change while the node runs."""
    about = {"description": description, "limits": limits, "choices": choices, "live": live}
    return field(default=default, metadata=about)


def _checked(spec: Field[Any], value: Any) -> Any:
    kind, limits, choices = type(spec.default), spec.metadata["limits"], spec.metadata["choices"]
    if kind is float and type(value) is int:
        value = float(value)
    if kind is tuple and isinstance(value, str):  # as a launch argument gives a list
        value = [name.strip() for name in value.split(",") if name.strip()]
    if kind is tuple and isinstance(value, list) and all(isinstance(x, str) for x in value):
        value = tuple(filter(None, value))
    if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
        raise InputError(f"{spec.name} must be {_KINDS[kind]}, not {value!r}")
    if limits and not limits[0] <= value <= limits[1]:
        raise InputError(f"{spec.name} must be from {limits[0]} to {limits[1]}, not {value}")
    if choices and value not in choices:
        raise InputError(f"{spec.name} must be one of {', '.join(choices)}, not '{value}'")
    return value


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for spec in fields(self):
            object.__setattr__(self, spec.name, _checked(spec, getattr(self, spec.name)))

    @classmethod
    def pick(cls: type[S], values: Mapping[str, Any]) -> S:
        """From the keys that are this class's own."""
        return cls(**{spec.name: values[spec.name] for spec in fields(cls) if spec.name in values})


def unknown_key(key: str, known: list[str]) -> str:
    guesses = get_close_matches(key, known, 1)
    return f"unknown parameter '{key}'" + (f": did you mean '{guesses[0]}'?" if guesses else "")
