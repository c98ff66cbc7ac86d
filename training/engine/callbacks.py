"""What happens beside the steps: checkpoints, pictures, progress and collapse reports."""

import logging
import time
from pathlib import Path
from typing import Any

import lightning
import numpy as np
from lightning.pytorch.loggers import TensorBoardLogger
from tqdm import tqdm

from training.engine.checkpoints import Check, LabelRecord, stamp
from training.methods.method import Method, as_deployed
from training.networks.segmentation import channels_first
from training.recipes.palette import class_colours
from uncert_seg_ros.support.files import staged

log = logging.getLogger(__name__)


def _is_due(trainer: lightning.Trainer, every: int) -> bool:
    return trainer.global_step % every == 0 or trainer.global_step == trainer.max_steps


class WholeCheckpoints(lightning.Callback):
    """Replaces the checkpoint in one rename, so that a kill leaves the old one or the new."""

    def __init__(self, path: Path, every: int, labels: LabelRecord, history: list[Check]) -> None:
        self.path, self.every, self.labels, self.history = path, every, labels, history

    def on_save_checkpoint(self, trainer: Any, method: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(
            stamp(method.recipe, method.collapse.verdict(), self.labels, self.history)
        )

    def on_train_batch_end(self, trainer: lightning.Trainer, method: Any, *_: Any) -> None:
        if not _is_due(trainer, self.every):
            return
        method.refuse_divergence()
        if trainer.is_global_zero:
            with staged(self.path) as draft:
                trainer.save_checkpoint(draft, weights_only=False)
        else:
            trainer.save_checkpoint(self.path, weights_only=False)  # only joins the barrier


class Pictures(lightning.Callback):
    """Rows of image, labels and uncertain pixels, for the source and the target."""

    def __init__(self, every: int) -> None:
        self.every = every

    def on_train_batch_end(
        self, trainer: lightning.Trainer, method: Any, outputs: Any, batch: Any, batch_index: int
    ) -> None:
        if not _is_due(trainer, self.every) or not isinstance(trainer.logger, TensorBoardLogger):
            return
        palette = np.array(class_colours(method.recipe), np.uint8)
        for title, key in (("source", "source"), ("target", "student_view")):
            if key not in batch:
                continue
            images = batch[key][:4].byte()
            with as_deployed(method.network):
                labels, score, _ = method.network(channels_first(images))
            uncertain = (score < method.network.gamma).cpu().numpy()[..., None].repeat(3, axis=3)
            panels = [images.cpu().numpy(), palette[labels.cpu()], uncertain.astype(np.uint8) * 255]
            sheet = np.vstack(list(np.concatenate(panels, axis=2)))
            trainer.logger.experiment.add_image(
                title, sheet, trainer.global_step, dataformats="HWC"
            )


class Progress(lightning.Callback):
    """A bar on a terminal, a line now and then in a log file, and a warning on collapse."""

    def __init__(self, stage: str, every: int) -> None:
        self.stage, self.every = stage, every

    def on_train_start(self, trainer: lightning.Trainer, method: Any) -> None:
        self.first_step, self.started = trainer.global_step, time.monotonic()
        self.bar = tqdm(
            desc=self.stage,
            total=trainer.max_steps,
            initial=self.first_step,
            disable=None if trainer.is_global_zero else True,
        )

    def on_train_batch_end(self, trainer: lightning.Trainer, method: Any, *_: Any) -> None:
        self.bar.update()
        if not (_is_due(trainer, self.every) or _is_due(trainer, method.recipe.trainer.log_every)):
            return  # reading a figure waits for the device
        method.refuse_divergence()
        figures = " ".join(f"{name}={float(x):.3f}" for name, x in method.figures.items())
        self.bar.set_postfix_str(figures, refresh=False)
        if trainer.is_global_zero and _is_due(trainer, self.every):
            self._report(trainer, method, figures)

    def _report(self, trainer: lightning.Trainer, method: Method, figures: str) -> None:
        step = trainer.global_step
        if self.bar.disable:
            pace = (time.monotonic() - self.started) / (step - self.first_step)
            log.info(
                "%s %d/%d, %.2f s a step: %s", self.stage, step, trainer.max_steps, pace, figures
            )
        if verdict := method.collapse.verdict():
            log.warning("collapse in %s at step %d: %s", self.stage, step, verdict)

    def on_train_end(self, trainer: lightning.Trainer, method: Any) -> None:
        self.bar.close()
