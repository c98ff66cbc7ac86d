"""Refusing a graph that differs from PyTorch."""

from collections.abc import Sequence

import numpy as np
import torch

from training.deployment.deployed import Deployed
from training.deployment.graphs import on_cpu
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError


@torch.no_grad()
def check_parity(
    deployed: Deployed, model: ModelFile, frames: Sequence[np.ndarray], half: bool
) -> None:
    """On real frames and at a second shape. Where classes tie, either label is right."""
    least_equal, tolerance = (0.99, 0.02) if half else (0.999, 2e-3)
    segmenter, classes = on_cpu(model), deployed.network.classes
    for rgb in (*frames, frames[0].transpose(1, 0, 2)[: frames[0].shape[0] * 5 // 4]):
        found = segmenter(rgb)
        image = torch.tensor(found.coarse_image[None])
        maps, encoded = deployed.class_maps(image)
        outputs = deployed.outputs(image, maps, encoded)
        _, score, descriptor, chances = (x[0].numpy() for x in outputs)
        maps = deployed.to_decide_on(maps, image)[0, :classes]
        by_class = deployed.to_frame(maps[:, None]).numpy()
        chosen = np.take_along_axis(by_class, found.coarse_labels[None].clip(0, classes - 1), 0)[0]
        tie = tolerance / 10 * max(1, float(np.abs(by_class).max()))
        equal = float((by_class.max(axis=0) - chosen <= tie).mean())
        gap = max(
            float(np.quantile(np.abs(score - found.coarse_score), 0.995)),
            float(np.abs(descriptor - found.descriptor).max() / np.abs(descriptor).max()),
            float(np.quantile(np.abs(chances - found.grid_chances), 0.995)),
        )
        if not (equal >= least_equal and gap <= tolerance):
            raise InputError(
                f"the exported graph differs from PyTorch ({equal:.2%} of labels equal, "
                f"outputs {gap:.2g} apart), so nothing was written"
            )
