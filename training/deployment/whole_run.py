"""A run as its user starts it: checked for export, timed ahead, and with its teacher as a file."""

import logging
from pathlib import Path

from training.data.catalogue import open_set
from training.deployment.graphs import unfitted_model
from training.deployment.odd_calibration import calibration_sets
from training.engine.checkpoints import FINAL_CHECKPOINT, load_checkpoint
from training.engine.forecast import forecast
from training.engine.run import is_leader, train
from training.recipes.reading import ShippedBase
from training.recipes.schema import Recipe
from uncert_seg_ros.commands.harvest import TEACHER_FILE
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)
_WORTH_A_FORECAST = 200  # steps


def _look_ahead(recipe: Recipe) -> None:
    held_out = [open_set(spec, recipe) for spec in recipe.data.held_out]
    for spec in recipe.data.calibration:
        open_set(spec, recipe)
    try:
        calibration_sets(recipe, held_out)
    except InputError as error:
        log.warning("this run can be trained, but not yet exported: %s", error)
    if sum(stage.steps for stage in recipe.stages.values()) >= _WORTH_A_FORECAST:
        minutes = {name: seconds / 60 for name, seconds in forecast(recipe).items()}
        parts = ", ".join(f"{name} {value:.0f}" for name, value in minutes.items())
        log.info("from its start this takes about %.0f minutes (%s)", sum(minutes.values()), parts)


def train_for_export(recipe: Recipe, out: Path, base: ShippedBase | None = None) -> Path:
    if is_leader() and not (out / FINAL_CHECKPOINT).exists():
        _look_ahead(recipe)
    final, teacher = train(recipe, out, base=base), out / "teacher"
    if is_leader() and (teacher / FINAL_CHECKPOINT).exists() and not (out / TEACHER_FILE).exists():
        checkpoint = load_checkpoint(teacher)
        unfitted_model(checkpoint.network(), checkpoint.recipe, {}).write(out / TEACHER_FILE)
    return final
