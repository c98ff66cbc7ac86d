"""The file in which `simulate` keeps its drives. Several runs may add to one at the same time."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uncert_seg_ros.support.errors import InputError, one_line
from uncert_seg_ros.support.files import drafting, write_json
from uncert_seg_ros.synthetic.hard_scenes import KINDS as HARD_KINDS

FORMAT_VERSION = 2
_REMEDY = "name another file, or give --overwrite"
_NUMBER = (int, float)
_SCENE_FIELDS = {"suite": str, "seed": int, "kind": str, "obstacle": str, "speed": _NUMBER}
_DRIVE_FIELDS = {
    "hit_at": (*_NUMBER, type(None)),
    "could_brake": bool,
    "gap": (*_NUMBER, type(None)),
    "mean_speed": _NUMBER,
}
_HARD_FIELDS = {"stood": _NUMBER, "after_stop": _NUMBER}

Record = dict[str, Any]  # a scene, and each driver's drive through it
Records = dict[tuple[str, int], Record]  # by suite and seed


def _check(entry: Mapping[str, Any], fields: Mapping[str, Any]) -> None:
    for name, kind in fields.items():
        if not isinstance(entry[name], kind):
            raise TypeError(f"'{name}' is {json.dumps(entry[name])[:40]}")


def _upgrade_and_check(content: dict[str, Any]) -> None:
    version = content["setup"]["format_version"]
    if version > FORMAT_VERSION:
        raise ValueError("a later release wrote it")
    if version == 1:
        basic = {"suite": "basic", "speed": 5.0}
        content["scenes"] = [basic | record for record in content["scenes"]]
    _check(content, {"scenes": list})
    for record in content["scenes"]:
        _check(record, _SCENE_FIELDS | {"drives": dict})
        if not record["speed"] > 0:
            raise ValueError(f"'speed' is {record['speed']}")
        for drive in record["drives"].values():
            _check(drive, _DRIVE_FIELDS | (_HARD_FIELDS if record["kind"] in HARD_KINDS else {}))


def _read(path: Path) -> dict[str, Any]:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file")
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        _upgrade_and_check(content)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise InputError(
            f"{path} is not a sound record of simulate ({cause}): {_REMEDY}"
        ) from error
    return content


def _by_scene(content: dict[str, Any]) -> Records:
    return {(record["suite"], record["seed"]): record for record in content["scenes"]}


def read_records(path: Path) -> Records:
    """Of any release, whatever the model and the parameters were."""
    return _by_scene(_read(path))


class RecordFile:
    """It holds the drives of one setup. Keys that a user has added stay where they are."""

    def __init__(self, path: Path, setup: Mapping[str, Any], overwrite: bool) -> None:
        self._path, self._setup = path.resolve(), {"format_version": FORMAT_VERSION, **setup}
        self._known: Records = {}
        with self._turn():
            if overwrite or not self._path.exists():
                write_json(self._path, self._own_keys() | {"setup": self._setup, "scenes": []})
        self.exchange()

    def exchange(self, *new: Record) -> Records:
        """Stores the new records, and returns all that this run and others have stored."""
        with self._turn():
            content = self._content()
            stored = _by_scene(content)
            merged = self._known | stored  # if another run has started the file anew, ours return
            for record in new:
                before = merged.get(key := (record["suite"], record["seed"]), {"drives": {}})
                merged[key] = before | record | {"drives": record["drives"] | before["drives"]}
            if merged != stored:
                write_json(self._path, content | {"scenes": [merged[k] for k in sorted(merged)]})
        self._known = merged
        return merged

    @contextmanager
    def _turn(self) -> Iterator[None]:
        name = hashlib.sha256(os.fsencode(self._path.name)).hexdigest()[:16]
        with drafting(self._path.parent, name, wait=True):
            yield

    def _own_keys(self) -> dict[str, Any]:
        try:
            return _read(self._path)
        except (FileNotFoundError, InputError):
            return {}

    def _content(self) -> dict[str, Any]:
        if not self._path.exists():
            return {"setup": self._setup, "scenes": []}
        content = _read(self._path)
        if content["setup"]["format_version"] < FORMAT_VERSION:
            raise InputError(
                f"{self._path} holds the drives of an earlier release, which --show prints. "
                f"To drive, {_REMEDY}"
            )
        if not content["scenes"]:  # as after a run whose settings failed in the first scene
            return content | {"setup": content["setup"] | self._setup}
        if others := [name for name, x in self._setup.items() if content["setup"].get(name) != x]:
            raise InputError(
                f"{self._path} was driven with other {' and '.join(others)}: {_REMEDY}"
            )
        return content
