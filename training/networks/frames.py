"""Whole frames as a network's input, scaled just as `Segmenter` scales them."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.schema import Recipe
from uncert_seg_ros.perception.scaling import network_size, scale_image


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_for(recipe: Recipe) -> torch.device:
    return torch.device("cpu") if recipe.trainer.accelerator == "cpu" else best_device()


def in_precision_of(recipe: Recipe) -> torch.autocast:
    """For passes outside a training step, which Lightning does not cast."""
    is_mixed = recipe.trainer.precision == "bf16-mixed"
    return torch.autocast(device_for(recipe).type, torch.bfloat16, is_mixed)


def milliseconds(action: Callable[[], object]) -> float:
    """The median of five calls: CPU time, or wall time where a GPU does the work."""
    on_gpu, times = torch.cuda.is_available(), []
    clock = time.perf_counter if on_gpu else time.process_time
    for _ in range(5):
        started = clock()
        action()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(clock() - started)
    return 1000 * float(np.median(times))


def frames_tensor(
    rgbs: Sequence[np.ndarray], network: SegmentationNetwork, short_side: int
) -> Tensor:
    """For frames of one size."""
    size = network_size(rgbs[0].shape[:2], short_side, network.backbone.multiple)
    scaled = np.stack([scale_image(rgb, size) for rgb in rgbs])
    return channels_first(torch.from_numpy(scaled).to(network.gamma.device))


def frame_tensor(rgb: np.ndarray, network: SegmentationNetwork, short_side: int) -> Tensor:
    return frames_tensor([rgb], network, short_side)
