"""Scoring anything that gives labels and a score, on a labelled set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import torch
from torch import Tensor

from training.data.image_set import ImageSet
from training.networks.frames import frame_tensor
from training.networks.segmentation import Scoring, SegmentationNetwork
from uncert_seg_ros.metrics.score_bins import ScoreScale
from uncert_seg_ros.metrics.tally import PixelCounter, Tally, VoidPolicy
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.perception.segmenter import Segmenter


@dataclass(frozen=True)
class Predictor:
    """`predict` maps an RGB frame to labels and scores of any size."""

    predict: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    scale: ScoreScale
    gamma: float = float("nan")
    passes: int = 1
    chance: Callable[[np.ndarray], np.ndarray] | None = None

    @classmethod
    def of_tensors(
        cls,
        decide: Callable[[Tensor], tuple[Tensor, Tensor]],
        network: SegmentationNetwork,
        short_side: int,
        scale: ScoreScale,
        gamma: float = float("nan"),
        passes: int = 1,
    ) -> "Predictor":
        @torch.no_grad()
        def predict(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            labels, score = decide(frame_tensor(rgb, network, short_side))
            return labels[0].byte().cpu().numpy(), score[0].float().cpu().numpy()

        return cls(predict, scale, gamma, passes)

    @classmethod
    def of_network(
        cls, network: SegmentationNetwork, short_side: int, scoring: Scoring | None = None
    ) -> "Predictor":
        """By the network's own scoring, unless another is named."""
        scoring = scoring or network.scoring
        return cls.of_tensors(
            lambda images: network.decide(network.encode(images), images.shape[2:], scoring),
            network,
            short_side,
            "cosine" if scoring == "prototypes" else "probability",
            float(network.gamma) if scoring == network.scoring else float("nan"),
        )

    @classmethod
    def of_segmenter(cls, segmenter: Segmenter) -> "Predictor":
        def predict(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            prediction = segmenter(rgb)
            return prediction.coarse_labels, prediction.coarse_score

        count = PixelCounter.of_model(segmenter.model.info)
        return cls(predict, count.scale, count.gamma, chance=count.chance)


def image_tallies(
    predictor: Predictor, image_set: ImageSet, classes: Sequence[str], void: VoidPolicy = "left_out"
) -> Iterator[Tally]:
    """At the size of the labels, in the coarser of the set's and the model's classes."""
    names, from_truth, from_model = image_set.common_classes(classes)
    count = PixelCounter(len(names), predictor.scale, predictor.gamma, void, predictor.chance)
    for sample in image_set.samples:
        truth = from_truth[sample.labels()]
        labels, score = predictor.predict(sample.read_image())
        labels, score = (scale_nearest(x, truth.shape) for x in (from_model[labels], score))
        yield count(truth, labels, score)


def total(tallies: Iterator[Tally] | Sequence[Tally]) -> Tally:
    return reduce(add, tallies)
