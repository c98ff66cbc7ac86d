"""The data of a run: opened and checked before the first step, and dealt out to its stages."""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np
import torch

from training.data.augmentation import Augmentation
from training.data.batches import DrawExample, source_example
from training.data.catalogue import open_set
from training.data.check import check_sets
from training.data.image_set import ImageSet
from training.data.instances import instance_bank, near_instance_bank
from training.data.pool import ImagePool
from training.engine.checkpoints import LabelRecord
from training.engine.cutouts import cutouts
from training.engine.pseudo_labels import pseudo_labelled_sets
from training.losses.supervised import rare_class_weights
from training.methods.method import Method
from training.recipes.data_schema import SetSpec
from training.recipes.schema import Recipe
from uncert_seg_ros.perception.classes import UNCERTAIN_ID
from uncert_seg_ros.support.errors import InputError


def label_files(recipe: Recipe) -> list[Path]:
    """The source's masks, and the images too in the user's own folders."""
    sets = [open_set(spec, recipe) for spec in recipe.data.source]
    pairs = ((x.mask_path, x.path if s.spec.masks else None) for s in sets for x in s.samples)
    return list(dict.fromkeys(path for pair in pairs for path in pair if path and path.is_file()))


def label_record(recipe: Recipe) -> LabelRecord:
    """By content, so that a copy of the data is the same data."""
    digest = hashlib.sha256()
    for path in label_files(recipe):
        digest.update(path.read_bytes())
    split = {
        role: [
            [sample.name for sample in open_set(spec, recipe).samples] if spec.masks else None
            for spec in specs
        ]
        for role, specs in (("source", recipe.data.source), ("held_out", recipe.data.held_out))
    }
    return LabelRecord(split, digest.hexdigest())


class RunData:
    def __init__(self, recipe: Recipe, out: Path, cache: Path) -> None:
        self._recipe, self._out, self._cache = recipe, out, cache
        source = self._open(recipe.data.source)
        self.source = ImagePool(source, recipe.data, recipe.class_names, cache)
        self._refuse_missing_classes()
        check_sets(self._open(recipe.data.held_out))
        self.targets = {
            name: ImagePool(self._open(specs), recipe.data, (), cache)
            for name, stage in recipe.stages.items()
            if (specs := stage.target_sets)
        }
        stages = recipe.stages.values()
        later = (spec for s in stages for spec in (*s.pseudo_labelled, *s.augment.sets))
        unique = {spec.model_dump_json(): spec for spec in later}
        check_sets(self._open(list(unique.values())), labelled=False)

    def _open(self, specs: list[SetSpec]) -> list[ImageSet]:
        return [open_set(spec, self._recipe) for spec in specs]

    def _refuse_missing_classes(self) -> None:
        data, classes = self._recipe.data, self._recipe.class_names
        lacking = self.source.class_pixels == 0
        if not lacking.any():
            return
        names = np.array(classes)
        split = [s.model_copy(update={"split": "val"}) for s in data.source if s.val_share]
        if split:
            held_out = ImagePool(self._open(split), data, classes, self._cache)
            if (lost := names[lacking & (held_out.class_pixels > 0)]).size:
                raise InputError(
                    f"only the masks that val_share holds out have {', '.join(lost)}: label it in "
                    "an earlier frame or another sub-folder too, or lower val_share"
                )
        raise InputError(
            f"no source mask holds {', '.join(names[lacking])}: label it or drop the class"
        )

    def _fill_banks(self, augmentation: Augmentation) -> None:
        spec, recipe = augmentation.spec, self._recipe
        if spec.pastes_outliers:
            augmentation.cutouts = cutouts(self._open(spec.outliers), recipe, self._cache)
        label_of = recipe.class_names.index
        cut_out = {label_of(name): self._open(s) for name, s in spec.instance_sets.items()}
        if spec.instances:
            labels = list(map(label_of, spec.instance_classes))
            if spec.pastes_outliers and any(s.unknown_ids for s in recipe.data.source):
                labels.append(UNCERTAIN_ID)
            augmentation.instances = instance_bank(self.source, labels, cut_out)
        if spec.near_instances:
            augmentation.near_instances = near_instance_bank(cut_out, self._cache)

    def equip(
        self, method: Method, name: str, teacher: Path | None
    ) -> list[tuple[DrawExample, int]]:
        """Give the stage's method what it needs of the data. Returns the parts of its batches."""
        recipe, stage = self._recipe, self._recipe.stages[name]
        weights = rare_class_weights(self.source.class_pixels, stage.max_class_weight)
        method.class_weights.copy_(torch.from_numpy(weights))
        self._fill_banks(method.augmentation)
        parts = method.batch_parts(self.source, self.targets.get(name))
        specs, count, weight, own_teacher = stage.pseudo_labels
        if specs and (teacher := own_teacher or teacher):
            sets = pseudo_labelled_sets(self._open(specs), teacher, recipe, self._out)
            pool = ImagePool(sets, recipe.data, recipe.class_names, self._cache)
            parts.append((partial(source_example, pool, recipe.data.jitter, weight), count))
        return parts
