"""Refusing a graph that differs from PyTorch."""

from collections.abc import Sequence

import numpy as np
import torch

from training.deployment.graphs import Deployed, on_cpu
from training.networks.backbone import resize
from training.networks.sampled import Sampled, class_probabilities
from training.networks.segmentation import SegmentationNetwork, channels_first
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.model_file import ModelFile


def _class_scores(network: SegmentationNetwork | Sampled, images: torch.Tensor) -> torch.Tensor:
    if isinstance(network, Sampled):
        members = (m for m in network.members if isinstance(m, SegmentationNetwork))
        return torch.stack([class_probabilities(m, images) for m in members]).mean(dim=0)
    if network.scoring == "prototypes":
        return resize(network.branch(network.encode(images).features), images.shape[2:])
    return class_probabilities(network, images)


@torch.no_grad()
def check_parity(
    network: SegmentationNetwork | Sampled,
    model: ModelFile,
    frames: Sequence[np.ndarray],
    half: bool,
) -> None:
    """On real frames and at a second shape. Where classes tie, either label is right."""
    least_equal, tolerance = (0.99, 0.02) if half else (0.999, 2e-3)
    segmenter = on_cpu(model)
    for rgb in (*frames, frames[0].transpose(1, 0, 2)[: frames[0].shape[0] * 5 // 4]):
        found = segmenter(rgb)
        image = torch.tensor(found.coarse_image[None])
        _, score, descriptor = (x[0].numpy() for x in Deployed(network)(image))
        by_class = _class_scores(network, channels_first(image))[0].numpy()
        chosen = np.take_along_axis(
            by_class, found.coarse_labels[None].clip(0, len(by_class) - 1), 0
        )[0]
        equal = float((by_class.max(axis=0) - chosen <= tolerance / 10).mean())
        gap = max(
            float(np.quantile(np.abs(score - found.coarse_score), 0.995)),
            float(np.abs(descriptor - found.descriptor).max() / np.abs(descriptor).max()),
        )
        if not (equal >= least_equal and gap <= tolerance):
            raise InputError(
                f"the exported graph differs from PyTorch ({equal:.2%} of labels equal, "
                f"outputs {gap:.2g} apart), so nothing was written"
            )
