"""The names of a foreign graph's classes, from the command line or a file."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path

from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.support.errors import InputError

_ID = r"(?P<id>\d+)(?:\.0+)?"
# A number after a space alone is a part of the name, as in "lane 2".
_NUMBERED = (rf"{_ID}[\s:,;=]+(?P<name>.+)", rf"(?P<name>.+?) *[\t:,;=]\s*{_ID}")
_COLOUR = r"(?:[\s,;]+\d{1,3}){3}$"


def _json_rows(text: str, path: Path) -> list[str]:
    """A list of names, a table between ids and names, or a Hugging Face config.json."""
    try:
        listed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if isinstance(listed, dict):
        listed = listed.get("id2label", listed)
    if isinstance(listed, dict) and all(isinstance(x, str | int) for x in listed.values()):
        return [f"{key},{value}" for key, value in listed.items()]
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        return [f"{index},{name}" for index, name in enumerate(listed)]
    raise InputError(f"{path} must hold a list of class names, or a table from ids to names")


def _text_rows(text: str, path: Path) -> list[str]:
    try:  # a spreadsheet adds quotes and empty cells
        rows = [",".join(cells).strip(" \t,;") for cells in csv.reader(text.splitlines())]
    except csv.Error as error:
        raise InputError(f"{path} must have a class on each line: {error}") from error
    rows = [row for row in rows if row and not row.startswith("#")]
    plain = [row for row in rows if not re.search(_COLOUR, row)]
    if 0 < len(plain) < len(rows):
        raise InputError(
            f"{path} gives some lines a colour, but not {plain[0]!r}: remove that line"
        )
    return [re.sub(_COLOUR, "", row) for row in rows]


def _listed_classes(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} must be UTF-8 text, with a class on each line") from error
    rows = (_json_rows if path.suffix.lower() == ".json" else _text_rows)(text, path)
    readings = [[re.fullmatch(pattern, row) for row in rows] for pattern in _NUMBERED]
    numbered = max(readings, key=lambda found: sum(map(bool, found)))
    by_id = {int(found["id"]): found["name"].strip('"') for found in numbered if found}
    if not by_id:
        return rows
    if plain := [row for row, found in zip(rows, numbered, strict=True) if not found]:
        raise InputError(f"{path} numbers some lines, but not {plain[0]!r}: number all or none")
    if sorted(by_id) != list(range(len(rows))):
        raise InputError(f"{path} must number its classes from 0, each once")
    return [by_id[index] for index in range(len(rows))]


def class_names(given: Sequence[str]) -> list[str]:
    """The names themselves, or one file that lists them."""
    names = list(given)
    if len(given) == 1:
        if not (path := Path(given[0]).expanduser()).is_file():
            raise InputError(
                f"--classes: there is no file {given[0]}, and one class is too few. For a graph "
                "with one channel, name the rest first, as in --classes other road"
            )
        names = _listed_classes(path)
    if not 2 <= len(set(names)) == len(names) <= UNCERTAIN_ID:
        raise InputError(
            f"--classes needs 2 to {UNCERTAIN_ID} names, each once, in the graph's order"
        )
    return names
