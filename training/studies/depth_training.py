"""Training one depth network, from where it last stopped."""

import os
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from training.methods.method import one_cycle
from training.networks.frames import best_device
from training.recipes.data_schema import Count, Positive, Section, Share, Weight
from training.studies import depth_data
from training.studies.depth_data import DepthFrame, DepthSet
from training.studies.depth_network import BlendingDepth, LightDepth, ResNetDepth, gaussian_loss
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import staged

DEPTH_CHECKPOINT_FORMAT_VERSION = 1
_NETWORKS = {"light": LightDepth, "blending": BlendingDepth, "resnet34": ResNetDepth}


class DepthRecipe(Section):
    format_version: Literal[1] = 1
    network: Literal["light", "blending", "resnet34"]
    train_on: Literal["rendered", "virtual_kitti"]
    test_on: Literal["rendered", "kitti_depth"] = "kitti_depth"
    sparse: Literal["random", "lidar"] = "random"  # how training thins the depth
    root: Path | None = None
    rendered_frames: Count = 150
    crop: Count
    batch_size: Count
    steps: Count
    learning_rate: Positive
    schedule: Literal["constant", "one_cycle"] = "constant"
    squared_error_weight: Weight = 0  # the likelihood alone gives up on the edges
    dropout: Share = 0.5

    def open(self, training: bool) -> DepthSet:
        name = self.train_on if training else self.test_on
        if name == "rendered":
            return (
                depth_data.rendered(0, self.rendered_frames)
                if training
                else depth_data.rendered(10**4, 3)
            )
        if not (root := self.root or os.environ.get("UNCERT_SEG_DATA")):
            raise InputError(f"to find {name}, set UNCERT_SEG_DATA or the recipe's root")
        frames: DepthSet = getattr(depth_data, name)(Path(root).expanduser() / name)
        if not frames:
            raise InputError(f"{Path(root) / name} has no images")
        return frames


def as_tensors(frame: DepthFrame, rng: np.random.Generator) -> Tensor:
    """3×H×W: grey, sparse depth and true depth."""
    return torch.tensor(
        np.stack([frame.grey, frame.sparse_depth(rng), frame.depth], dtype=np.float32)
    )


def _crop(frames: DepthSet, recipe: DepthRecipe, rng: np.random.Generator) -> Tensor:
    frame, side = frames[rng.integers(len(frames))](), recipe.crop
    if side > min(frame.depth.shape):
        raise InputError(f"crop {side} is larger than the images")
    top, left = rng.integers(0, np.array(frame.depth.shape) - side + 1)
    window = np.s_[top : top + side, left : left + side]
    depth = frame.depth[window]
    sparse = depth_data.lidar_returns(depth, rng) if recipe.sparse == "lidar" else None
    return as_tensors(DepthFrame(frame.grey[window], depth, sparse), rng)


def train_depth(recipe: DepthRecipe, with_dropout: bool, seed: int, path: Path) -> nn.Module:
    torch.manual_seed(seed)
    kind, device = _NETWORKS[recipe.network], best_device()
    network = kind(recipe.dropout * with_dropout).to(device)
    optimiser = torch.optim.Adam(network.parameters(), weight_decay=5e-4)
    settings, done = recipe.model_dump(exclude={"root", "test_on"}, exclude_defaults=True), 0
    if path.exists():
        saved = torch.load(path, device, weights_only=True)
        is_known = saved["format_version"] == DEPTH_CHECKPOINT_FORMAT_VERSION
        if not is_known or DepthRecipe(**saved["recipe"]) != DepthRecipe(**settings):
            raise InputError(
                f"{path} is of another recipe or a newer release: choose another --out"
            )
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["step"]
    frames = recipe.open(training=True)
    for step in tqdm(range(done, recipe.steps), path.stem, leave=False, disable=None):
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(2**31)))
        batch = torch.stack([_crop(frames, recipe, rng) for _ in range(recipe.batch_size)])
        grey, sparse, depth = batch.to(device).split(1, dim=1)
        scale = one_cycle(step, recipe.steps) if recipe.schedule == "one_cycle" else 1
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * scale
        optimiser.zero_grad()
        mean, log_variance = network(grey, sparse)
        squared_error = gaussian_loss(mean, torch.zeros_like(mean), depth)
        loss = (
            gaussian_loss(mean, log_variance, depth) + recipe.squared_error_weight * squared_error
        )
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 10, error_if_nonfinite=True)
        optimiser.step()
        if (step + 1) % 100 == 0 or step + 1 == recipe.steps:
            state = {
                "network": network.state_dict(),
                "optimiser": optimiser.state_dict(),
                "step": step + 1,
            }
            with staged(path) as draft:
                torch.save(
                    state | {"format_version": DEPTH_CHECKPOINT_FORMAT_VERSION, "recipe": settings},
                    draft,
                )
    return network.eval()
