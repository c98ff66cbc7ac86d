"""Running a recipe's stages in turn, each from where it last stopped."""

import itertools
import logging
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader

from training.data.batches import Batches
from training.engine.callbacks import Pictures, Progress, WholeCheckpoints
from training.engine.checkpoints import (
    FINAL_CHECKPOINT,
    Check,
    LabelRecord,
    load_checkpoint,
    save_network,
)
from training.engine.pseudo_labels import teacher_recipe
from training.engine.run_data import RunData, label_files, label_record
from training.engine.saved_recipe import save_recipe
from training.engine.source_prototypes import recompute_prototypes
from training.engine.validation import Validation, check_network, clearly_worse
from training.engine.warm_start import earlier_weights, warm_start
from training.methods.registry import METHODS
from training.networks.build import build_network
from training.networks.frames import device_for
from training.networks.segmentation import SegmentationNetwork
from training.recipes.data_schema import TeacherSpec
from training.recipes.reading import ShippedBase
from training.recipes.schema import Recipe
from training.recipes.stages import TeachingStage
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import remove_drafts
from uncert_seg_ros.support.ownership import sole_writer

log = logging.getLogger(__name__)
CACHE_FOLDER = ".decoded_frames"


@dataclass(frozen=True)
class _StepsFrom:
    """An endless sampler: with a length, Lightning would count a resumed run's steps twice."""

    first: int

    def __iter__(self) -> Iterator[int]:
        return itertools.count(self.first)


def _settings_up_to(recipe: Recipe, stage: str) -> dict[str, Any]:
    """All that a stage's weights depend on; hardware and later stages may change freely."""
    settings = recipe.model_dump(include={"seed", "classes", "init", "network", "teacher"})
    settings["data"] = recipe.data.model_dump(exclude={"root", "held_out", "calibration"})
    for name, spec in recipe.stages.items():
        settings[f"stages.{name}"] = spec.model_dump()
        if name == stage:
            break
    return settings


def _stage_path(out: Path, stage: str) -> Path:
    return out / f"stage_{stage}.ckpt"


def _steps_done(recipe: Recipe, stage: str, out: Path) -> int:
    if not _stage_path(out, stage).exists():
        return 0
    saved = load_checkpoint(_stage_path(out, stage))
    before, now = _settings_up_to(saved.recipe, stage), _settings_up_to(recipe, stage)
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        raise InputError(
            f"{out} holds a run with another {', '.join(changed)}: "
            "resume with its recipe.yaml, or choose another --out"
        )
    return saved.step


def _refuse_changed_labels(recipe: Recipe, out: Path, now: LabelRecord) -> None:
    paths = [*(_stage_path(out, name) for name in recipe.stages), out / FINAL_CHECKPOINT]
    first = next((path for path in paths if path.exists()), None)
    if first is None:
        return
    then = load_checkpoint(first).labels
    other_frames = then.split and now.split and then.split["source"] != now.split["source"]
    if other_frames or then.source_digest not in (None, now.source_digest):
        raise InputError(
            f"the labelled frames or their masks have changed since the run in {out} began: "
            f"choose another --out, and add init={out if paths[-1].exists() else first} to start "
            "from its weights"
        )
    if then.source_digest is None:  # a file's date is only a hint, since copying changes it too
        began = first.stat().st_mtime
        if newer := [path for path in label_files(recipe) if path.stat().st_mtime > began]:
            log.warning(
                "%d labelled file(s), such as %s, are newer than the run in %s. If they have "
                "changed, it has not learnt from them: choose another --out",
                *(len(newer), newer[0], out),
            )


def _callbacks(
    recipe: Recipe, stage: str, out: Path, cache: Path, labels: LabelRecord, history: list[Check]
) -> list[lightning.Callback]:
    every = recipe.trainer.checkpoint_every
    is_trained = bool(recipe.init) or stage != next(iter(recipe.stages))
    return [
        Validation(stage, history, cache, is_trained),
        WholeCheckpoints(_stage_path(out, stage), every, labels, history),
        Pictures(every),
        Progress(stage, every),
    ]


def _trainer(
    recipe: Recipe, stage: str, out: Path, callbacks: list[lightning.Callback]
) -> lightning.Trainer:
    spec = recipe.trainer
    several = spec.devices * spec.num_nodes > 1
    on_gpu = spec.accelerator != "cpu" and torch.cuda.is_available()
    if spec.accelerator == "gpu" and not on_gpu:
        raise InputError("trainer.accelerator is gpu, but PyTorch finds no CUDA device")
    return lightning.Trainer(
        accelerator="gpu" if on_gpu else "cpu",
        devices=spec.devices,
        num_nodes=spec.num_nodes,
        precision=spec.precision,
        strategy=DDPStrategy(find_unused_parameters=True) if several else "auto",
        sync_batchnorm=several and on_gpu,
        use_distributed_sampler=False,
        gradient_clip_val=recipe.stages[stage].max_gradient_norm,
        max_steps=recipe.stages[stage].steps,
        logger=TensorBoardLogger(out, name="tensorboard", version=stage, default_hp_metric=False),
        log_every_n_steps=spec.log_every,
        callbacks=callbacks,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _teacher(recipe: Recipe, name: str, out: Path, cache: Path) -> Path | None:
    """The recipe's teacher, trained first if the stage needs it."""
    if not isinstance(recipe.teacher, TeacherSpec):
        return recipe.teacher
    if not recipe.stages[name].pseudo_labelled:
        return None
    return train(teacher_recipe(recipe, recipe.teacher), out / "teacher", cache)


def _fit_stage(
    network: SegmentationNetwork,
    recipe: Recipe,
    name: str,
    trainer: lightning.Trainer,
    done: int,
    data: RunData,
    out: Path,
) -> None:
    stage, teacher = recipe.stages[name], _teacher(recipe, name, out, data.source.cache)
    seed = zlib.crc32(f"{recipe.seed} {name}".encode())
    torch.manual_seed(seed)
    network.forget_gamma()  # a resumed stage reads its own back
    method = METHODS[stage.method](network, recipe, stage).train()
    method.seed = seed
    parts = data.equip(method, name, teacher)
    if any(count % trainer.world_size for _, count in parts):
        raise InputError(f"stages.{name}: batch sizes must be multiples of {trainer.world_size}")
    loader = DataLoader(
        Batches(parts, seed, trainer.global_rank, trainer.world_size),
        batch_size=None,
        sampler=_StepsFrom(done),
        num_workers=recipe.trainer.workers,
        pin_memory=trainer.strategy.root_device.type == "cuda",
    )
    resume_from = _stage_path(out, name) if done else None
    trainer.fit(method, loader, ckpt_path=resume_from, weights_only=True)
    trainer.strategy.barrier()


def _is_finished(recipe: Recipe, out: Path) -> bool:
    final = out / FINAL_CHECKPOINT
    return final.exists() and load_checkpoint(final).recipe == recipe


def _refuse_another_run(recipe: Recipe, out: Path) -> None:
    """Unless stages are there to go on from, a final checkpoint in `out` is another's work."""
    can_go_on = any(_stage_path(out, name).exists() for name in recipe.stages)
    if not can_go_on and (out / FINAL_CHECKPOINT).exists() and not _is_finished(recipe, out):
        raise InputError(f"{out} holds another finished run: choose another --out")


def _first_network(recipe: Recipe, fresh: bool) -> SegmentationNetwork:
    name, first = next(iter(recipe.stages.items()))
    if fresh and first.needs_trained_network and not recipe.init:
        raise InputError(
            f"stage {name} learns from a trained network: add init=RUN, or a supervised stage first"
        )
    torch.manual_seed(recipe.seed)
    network = build_network(recipe, download=fresh and recipe.init is None)
    if fresh and recipe.init:
        earlier = earlier_weights(recipe.init)
        new_classes = [x for x in recipe.class_names if x not in earlier.class_names]
        if new_classes and isinstance(first, TeachingStage) and first.has_frozen_teacher:
            raise InputError(
                f"stage {name} keeps {recipe.init} as its teacher, which lacks the class "
                f"'{new_classes[0]}': put a distillation stage before it"
            )
        left_new = warm_start(network, recipe, earlier)
        log.info("warm start from %s; %d tensors start anew", recipe.init, len(left_new))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _ends_worse(
    network: SegmentationNetwork, recipe: Recipe, cache: Path, history: list[Check]
) -> str | None:
    if not any(check.step == 0 for check in history):
        return None  # it began untrained
    ended = check_network(network.to(device_for(recipe)), recipe, cache, "", 0)
    network.cpu()
    return clearly_worse(history, [check for check in ended if check.scoring == network.scoring])


def is_leader() -> bool:
    """Each rank runs the whole command, and its launcher numbers it."""
    return all(
        os.environ.get(name, "0") == "0"
        for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
    )


def train(
    recipe: Recipe, out: Path, cache: Path | None = None, base: ShippedBase | None = None
) -> Path:
    """Train into `out`, resuming what is there. Returns the final checkpoint.

    Decoded frames go to `cache`, or else into `out` until the run ends.
    """
    with sole_writer(out) if is_leader() else nullcontext():
        return _train(recipe, out, cache, base)


def _train(recipe: Recipe, out: Path, cache: Path | None, base: ShippedBase | None) -> Path:
    labels = label_record(recipe)
    done = {name: _steps_done(recipe, name, out) for name in recipe.stages}
    _refuse_another_run(recipe, out)
    _refuse_changed_labels(recipe, out, labels)
    if _is_finished(recipe, out):
        return out / FINAL_CHECKPOINT
    network = _first_network(recipe, fresh=not any(done.values()))
    try:
        data = RunData(recipe, out, cache or out / CACHE_FOLDER)
    except InputError:
        shutil.rmtree(out / CACHE_FOLDER, ignore_errors=True)
        with suppress(OSError):  # unless it holds something
            out.rmdir()
        raise

    leader = _trainer(recipe, next(iter(recipe.stages)), out, []).is_global_zero
    if leader:
        save_recipe(recipe, base, out)
        remove_drafts(out)
    collapse, frames = None, data.source.cache
    history: list[Check] = []
    for name, stage in recipe.stages.items():
        if done[name] < stage.steps:
            if done[name]:
                history = list(load_checkpoint(_stage_path(out, name)).history)
            callbacks = _callbacks(recipe, name, out, frames, labels, history)
            trainer = _trainer(recipe, name, out, callbacks)
            _fit_stage(network, recipe, name, trainer, done[name], data, out)
        finished = load_checkpoint(_stage_path(out, name))
        network.load_state_dict(finished.weights)
        collapse, history = finished.collapse, list(finished.history)
    if leader:
        if network.scoring == "prototypes" and not network.branch.is_learnt:
            recompute_prototypes(network, data.source, recipe)
        collapse = collapse or _ends_worse(network, recipe, frames, history)
        save_network(out / FINAL_CHECKPOINT, network, recipe, collapse, labels, history)
        if cache is None:
            shutil.rmtree(out / CACHE_FOLDER)
        if collapse:
            log.warning("the run collapsed: %s", collapse)
    return out / FINAL_CHECKPOINT
