"""Arrays that are made once and kept in one file, which every worker and rank maps."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from uncert_seg_ros.support.files import staged

Row = Sequence[np.ndarray]


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _write(folder: Path, rows: Iterable[Row]) -> None:
    places, kinds = [], []
    with staged(folder) as draft:
        draft.mkdir()
        with (draft / "arrays.bin").open("wb") as stream:
            for row in rows:
                kinds = [(array.dtype.str, array.ndim) for array in row]
                for array in row:
                    stream.write(bytes(-stream.tell() % 8))
                    places.append([stream.tell(), *array.shape, 1, 1][:4])
                    stream.write(np.ascontiguousarray(array).data)
        np.save(draft / "places.npy", np.array(places).reshape(-1, len(kinds), 4))
        (draft / "kinds.json").write_text(json.dumps(kinds))


class ArrayStore:
    """`make_rows` is called only if `folder` is not there. Each column keeps one type and rank."""

    def __init__(self, folder: Path, make_rows: Callable[[], Iterable[Row]]) -> None:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _write(folder, make_rows())
        self._folder = folder
        self._places = np.load(folder / "places.npy")
        self._kinds = json.loads((folder / "kinds.json").read_bytes())

    @cached_property
    def _mapped(self) -> np.ndarray:
        return np.memmap(self._folder / "arrays.bin", np.uint8, "r")

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker maps the file itself: pickling would copy it."""
        return {name: value for name, value in vars(self).items() if name != "_mapped"}

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, row: int) -> list[np.ndarray]:
        return [
            np.ndarray(shape[:rank], kind, self._mapped.data, offset)
            for (offset, *shape), (kind, rank) in zip(
                self._places[row].tolist(), self._kinds, strict=True
            )
        ]
