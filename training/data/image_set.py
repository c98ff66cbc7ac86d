"""The one shape that every data set takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from training.recipes.data_schema import SetSpec
from training.recipes.vocabularies import coarser_names
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID
from uncert_seg_ros.support.errors import InputError


@dataclass(frozen=True)
class Sample:
    name: str
    read_image: Callable[[], np.ndarray]
    read_labels: Callable[[], np.ndarray] | None = None
    path: Path | None = None
    mask_path: Path | None = None
    model_labelled: bool = False  # its mask may then be coarser than its image

    def labels(self) -> np.ndarray:
        if self.read_labels is None:
            raise InputError(f"{self.path}: no mask")
        return self.read_labels()


@dataclass(frozen=True)
class ImageSet:
    """Samples whose labels index `class_names`, the set's own vocabulary."""

    spec: SetSpec
    samples: Sequence[Sample]
    class_names: Sequence[str] = ()

    def identity(self) -> list[object]:
        """Changes whenever the set's pictures or labels may have."""
        paths = (path for s in self.samples for path in (s.path, s.mask_path) if path)
        files = [(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in paths if p.exists()]
        return [self.spec.model_dump_json(exclude={"weight"}), list(self.class_names), files]

    def to_classes(self, model_classes: Sequence[str]) -> np.ndarray:
        """A lookup table from this set's ids to a model's. A class that is not trusted is void."""
        names = [self.spec.rename.get(name, name) for name in self.class_names]
        table, homeless = _lookup(names, model_classes)
        if homeless:
            raise InputError(
                f"{self.spec.title} has classes that the recipe lacks: {', '.join(homeless)}. "
                "Map each to a class or to void under the set's 'rename'"
            )
        if strange := sorted(set(self.spec.trusted) - set(model_classes)):
            raise InputError(
                f"{self.spec.title}: 'trusted' names {', '.join(strange)}, which the recipe lacks"
            )
        if self.spec.trusted:
            table[~np.isin(table, [model_classes.index(n) for n in self.spec.trusted])] = VOID_ID
        table[UNCERTAIN_ID] = UNCERTAIN_ID
        return table

    def common_classes(
        self, model_classes: Sequence[str]
    ) -> tuple[Sequence[str], np.ndarray, np.ndarray]:
        """The coarser of the two vocabularies, and tables into it for labels and predictions."""
        identity = np.arange(256, dtype=np.uint8)
        from_model, homeless = _lookup(model_classes, self.class_names)
        if not homeless and not self.spec.rename and len(self.class_names) < len(model_classes):
            return self.class_names, identity, from_model
        return model_classes, self.to_classes(model_classes), identity


def _lookup(names: Sequence[str], into: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    table, homeless = np.full(256, VOID_ID, np.uint8), []
    for index, name in enumerate(names):
        homes = [candidate for candidate in coarser_names(name) if candidate in into]
        if homes:
            table[index] = into.index(homes[0])
        elif name != "void":
            homeless.append(name)
    return table, homeless
