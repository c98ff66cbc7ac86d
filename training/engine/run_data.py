"""The data of a run: opened and checked before the first step, and dealt out to its stages."""

from functools import partial
from pathlib import Path

import torch

from training.data.augmentation import Augmentation
from training.data.batches import DrawExample, source_example
from training.data.catalogue import open_set
from training.data.check import check_sets
from training.data.image_set import ImageSet
from training.data.instances import instance_bank
from training.data.pool import ImagePool
from training.engine.checkpoints import Split
from training.engine.cutouts import cutouts
from training.engine.teaching import taught_sets
from training.losses.supervised import rare_class_weights
from training.methods.method import Method
from training.recipes.data_schema import SetSpec
from training.recipes.schema import GammaSslStage, Recipe, Stage, TargetStage
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.classes import UNCERTAIN_ID


def _target_specs(stage: Stage) -> list[SetSpec]:
    if not isinstance(stage, TargetStage):
        return []
    return [s.model_copy(update={"limit": stage.target_limit or s.limit}) for s in stage.target]


def taught_specs(stage: Stage) -> list[SetSpec]:
    """A γ-SSL stage with a teacher of its own is taught its target."""
    has_own = isinstance(stage, GammaSslStage) and stage.teacher
    return stage.taught or (_target_specs(stage) if has_own else [])


def split_of(recipe: Recipe) -> Split:
    """The frames of the user's own folders, whose split follows from what they hold."""
    return {
        role: [
            [sample.name for sample in open_set(spec, recipe).samples] if spec.masks else None
            for spec in specs
        ]
        for role, specs in (("source", recipe.data.source), ("held_out", recipe.data.held_out))
    }


class RunData:
    def __init__(self, recipe: Recipe, out: Path, cache: Path) -> None:
        self._recipe, self._out, self._cache = recipe, out, cache
        source = self._open(recipe.data.source)
        self.source = ImagePool(source, recipe.data, recipe.class_names, cache)
        pixels = zip(recipe.class_names, self.source.class_pixels, strict=True)
        if missing := [name for name, count in pixels if not count]:
            raise InputError(
                f"no source mask holds {', '.join(missing)}: label it or drop the class"
            )
        check_sets(self._open(recipe.data.held_out))
        self.targets = {
            name: ImagePool(self._open(specs), recipe.data, (), cache)
            for name, stage in recipe.stages.items()
            if (specs := _target_specs(stage))
        }
        stages = recipe.stages.values()
        later = (spec for s in stages for spec in (*s.taught, *s.augment.sets))
        unique = {spec.model_dump_json(): spec for spec in later}
        check_sets(self._open(list(unique.values())), labelled=False)

    def _open(self, specs: list[SetSpec]) -> list[ImageSet]:
        return [open_set(spec, self._recipe) for spec in specs]

    def _fill_banks(self, augmentation: Augmentation) -> None:
        spec, recipe = augmentation.spec, self._recipe
        if spec.pastes_outliers:
            augmentation.cutouts = cutouts(self._open(spec.outliers), recipe, self._cache)
        if spec.instances:
            label_of = recipe.class_names.index
            labels = list(map(label_of, spec.instance_classes))
            if spec.pastes_outliers and any(s.unknown_ids for s in recipe.data.source):
                labels.append(UNCERTAIN_ID)
            cut_out = {label_of(name): self._open(s) for name, s in spec.instance_sets.items()}
            augmentation.set_instances(instance_bank(self.source, labels, cut_out))

    def equip(
        self, method: Method, name: str, teacher: Path | None
    ) -> list[tuple[DrawExample, int]]:
        """Give the stage's method what it needs of the data. Returns the parts of its batches."""
        recipe, stage = self._recipe, self._recipe.stages[name]
        weights = rare_class_weights(self.source.class_pixels, stage.max_class_weight)
        method.class_weights.copy_(torch.from_numpy(weights))
        self._fill_banks(method.augmentation)
        parts = method.batch_parts(self.source, self.targets.get(name))
        count, weight = stage.taught_batch_size or stage.batch_size, 1.0
        if isinstance(stage, GammaSslStage):
            teacher, weight = stage.teacher or teacher, stage.weights.distillation
            count = stage.taught_batch_size or stage.target_batch_size or count
        if teacher and (specs := taught_specs(stage)):
            sets = taught_sets(self._open(specs), teacher, recipe, self._out)
            pool = ImagePool(sets, recipe.data, recipe.class_names, self._cache)
            parts.append((partial(source_example, pool, recipe.data.jitter, weight), count))
        return parts
