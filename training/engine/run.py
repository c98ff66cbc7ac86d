"""Running a recipe's stages in turn, each from where it last stopped."""

import itertools
import logging
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader

from training.data.batches import Batches
from training.data.catalogue import open_set
from training.data.check import check_sets
from training.data.pool import ImagePool
from training.engine.callbacks import Pictures, Progress, WholeCheckpoints
from training.engine.checkpoints import FINAL_CHECKPOINT, load_checkpoint, save_network, warm_start
from training.engine.soft_labels import label_with_teacher
from training.engine.source_prototypes import recompute_prototypes
from training.losses.supervised import rare_class_weights
from training.methods.registry import METHODS
from training.networks.build import build_network
from training.networks.segmentation import SegmentationNetwork
from training.recipes.reading import save_recipe
from training.recipes.schema import GammaSslStage, Recipe, SetSpec, TargetStage
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import remove_drafts

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _StepsFrom:
    """An endless sampler: with a length, Lightning would count a resumed run's steps twice."""

    first: int

    def __iter__(self) -> Iterator[int]:
        return itertools.count(self.first)


@dataclass(frozen=True)
class _RunData:
    source: ImagePool
    targets: dict[str, ImagePool]
    class_pixels: np.ndarray


def _limited(spec: SetSpec, stage: TargetStage) -> SetSpec:
    return spec.model_copy(update={"limit": stage.target_limit or spec.limit})


def _open_data(recipe: Recipe) -> _RunData:
    source = [open_set(spec, recipe) for spec in recipe.data.source]
    held_out = [open_set(spec, recipe) for spec in recipe.data.held_out]
    targets = {
        name: [open_set(_limited(spec, stage), recipe) for spec in stage.target]
        for name, stage in recipe.stages.items()
        if isinstance(stage, TargetStage) and stage.target
    }
    unlabelled = {s.spec.model_dump_json(): s for sets in targets.values() for s in sets}
    counts = check_sets(source + held_out, list(unlabelled.values()))
    pixels = np.zeros(256)
    for image_set, count in zip(source, counts, strict=False):
        np.add.at(pixels, image_set.to_classes(recipe.class_names), count * image_set.spec.weight)
    pixels = pixels[: len(recipe.classes)]
    if missing := [name for name, n in zip(recipe.class_names, pixels, strict=True) if not n]:
        raise InputError(f"no source mask holds {', '.join(missing)}: label it or drop the class")
    return _RunData(
        ImagePool(source, recipe.data, recipe.class_names),
        {name: ImagePool(sets, recipe.data) for name, sets in targets.items()},
        pixels,
    )


def _settings_up_to(recipe: Recipe, stage: str) -> dict[str, Any]:
    """All that a stage's weights depend on; hardware and later stages may change freely."""
    settings = recipe.model_dump(include={"seed", "classes", "init", "network"})
    settings["data"] = recipe.data.model_dump(exclude={"root", "held_out"})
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


def _trainer(recipe: Recipe, stage: str, out: Path) -> lightning.Trainer:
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
        max_steps=recipe.stages[stage].steps,
        logger=TensorBoardLogger(out, name="tensorboard", version=stage, default_hp_metric=False),
        log_every_n_steps=spec.log_every,
        callbacks=[
            WholeCheckpoints(_stage_path(out, stage), spec.checkpoint_every),
            Pictures(spec.checkpoint_every),
            Progress(stage, spec.checkpoint_every),
        ],
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _fit_stage(
    network: SegmentationNetwork, recipe: Recipe, name: str, done: int, data: _RunData, out: Path
) -> lightning.Trainer:
    stage = recipe.stages[name]
    seed = zlib.crc32(f"{recipe.seed} {name}".encode())
    torch.manual_seed(seed)
    method = METHODS[stage.method](network, recipe, stage).train()
    method.seed = seed
    weights = rare_class_weights(data.class_pixels, stage.max_class_weight)
    method.class_weights.copy_(torch.from_numpy(weights))
    trainer = _trainer(recipe, name, out)
    if isinstance(stage, GammaSslStage) and stage.teacher:
        label_with_teacher(data.targets[name], stage.teacher, recipe, out / "soft_labels")
    parts = method.batch_parts(data.source, data.targets.get(name))
    if any(count % trainer.world_size for _, count in parts):
        raise InputError(f"stages.{name}: batch sizes must be multiples of {trainer.world_size}")
    loader = DataLoader(
        Batches(parts, seed, trainer.global_rank, trainer.world_size),
        batch_size=None,
        sampler=_StepsFrom(done),
        num_workers=recipe.trainer.workers,
    )
    resume_from = _stage_path(out, name) if done else None
    trainer.fit(method, loader, ckpt_path=resume_from, weights_only=True)
    return trainer


def _is_finished(recipe: Recipe, out: Path) -> bool:
    final = out / FINAL_CHECKPOINT
    return final.exists() and load_checkpoint(final).recipe == recipe


def train(recipe: Recipe, out: Path) -> Path:
    """Train into `out`, resuming what is there. Returns the final checkpoint."""
    done = {name: _steps_done(recipe, name, out) for name in recipe.stages}
    if _is_finished(recipe, out):
        return out / FINAL_CHECKPOINT
    data = _open_data(recipe)
    torch.manual_seed(recipe.seed)
    fresh = not any(done.values())
    network = build_network(recipe, download=fresh and recipe.init is None)
    if fresh and recipe.init:
        left_new = warm_start(network, recipe, load_checkpoint(recipe.init))
        log.info("warm start from %s; %d tensors start anew", recipe.init, len(left_new))
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    leader = _trainer(recipe, next(iter(recipe.stages)), out).is_global_zero
    if leader:
        save_recipe(recipe, out / "recipe.yaml")
        remove_drafts(out)
    collapse = None
    for name, stage in recipe.stages.items():
        if done[name] < stage.steps:
            _fit_stage(network, recipe, name, done[name], data, out).strategy.barrier()
        finished = load_checkpoint(_stage_path(out, name))
        network.load_state_dict(finished.weights)
        collapse = finished.collapse
    if leader:
        if network.scoring == "prototypes":
            recompute_prototypes(network, data.source, recipe)
        save_network(out / FINAL_CHECKPOINT, network, recipe, collapse)
        if collapse:
            log.warning("the run collapsed: %s", collapse)
    return out / FINAL_CHECKPOINT
