"""Every baseline as a function from trained networks to candidate Scorers."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.comparison.feature_models import GaussianMixture, Mahalanobis, Vim
from training.comparison.perturbation import odin_confidence, perturbed
from training.data.catalogue import open_set
from training.data.pool import ImagePool
from training.deployment.predictor import Predictor, total
from training.engine.scored_frames import ScoredFrames
from training.networks.backbone import LinearHead, resize
from training.networks.dropout import set_dropout
from training.networks.frames import frame_tensor
from training.networks.sampled import class_probabilities, entropy, mutual_information
from training.networks.segmentation import SegmentationNetwork
from training.recipes.data_schema import SetSpec
from training.recipes.schema import Recipe
from uncert_seg_ros.metrics.score_bins import ScoreScale
from uncert_seg_ros.metrics.tally import PixelCounter, Tally
from uncert_seg_ros.perception.classes import UNCERTAIN_ID, VOID_ID
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.support.errors import InputError

_FIT_IMAGES, _PIXELS_PER_IMAGE, _DROPOUT_SAMPLES = 100, 600, 8
_STEPS = (0.1, 0.5, 2.0)  # grey levels
_AUTHORS_TEMPERATURE = 0.07


@dataclass(frozen=True)
class Scorer:
    """`decide` maps a batch to its labels and scores. A backward pass counts as a pass."""

    decide: Callable[[Tensor], tuple[Tensor, Tensor]]
    passes: int = 1
    scale: ScoreScale = "unbounded"
    gamma: float = float("nan")

    def for_the_host(self, images: Tensor) -> tuple[Tensor, Tensor]:
        labels, score = self.decide(images)
        return labels.byte(), score.float()


Candidates = Iterator[tuple[str, Scorer]]  # each with the words for its settings


@dataclass
class Trained:
    """One network, or the members of an ensemble."""

    networks: Sequence[SegmentationNetwork]
    recipe: Recipe
    cache: Path

    def predictor(self, scorer: Scorer) -> Predictor:
        network, size = self.networks[0], self.recipe.data.size
        return Predictor.of_tensors(scorer.decide, network, size, scorer.scale, scorer.gamma)

    def frames(self, spec: SetSpec) -> ScoredFrames:
        image_set = open_set(spec, self.recipe)
        return ScoredFrames(image_set, self.networks[0], self.recipe.data.size, self.cache)

    def tallies(self, scorer: Scorer, frames: ScoredFrames) -> Iterator[tuple[Tally, Tally]]:
        """Each frame's, with void pixels left out and with them counted as errors."""
        names, from_truth, from_model = frames.image_set.common_classes(self.recipe.class_names)
        count = PixelCounter(len(names), scorer.scale, scorer.gamma, "error")
        for own, labels, score in frames.outputs(scorer.for_the_host):
            truth, labels = from_truth[own], from_model[labels]
            void = truth == VOID_ID
            known, voids = (count(truth[x], labels[x], score[x]) for x in (~void, void))
            yield known, known + voids

    @cached_property
    @torch.no_grad()
    def source_features(self) -> tuple[Tensor, Tensor]:
        recipe, network, rng = self.recipe, self.networks[0], np.random.default_rng(0)
        specs = [
            spec.model_copy(update={"limit": spec.limit or _FIT_IMAGES})
            for spec in recipe.data.source
        ]
        features, labels = [], []
        for image, truth in ImagePool(
            [open_set(s, recipe) for s in specs], recipe.data, recipe.class_names, self.cache
        ):
            assert truth is not None
            maps = (
                network.encode(frame_tensor(image, network, recipe.data.size)).features[0].float()
            )
            truth = scale_nearest(truth, (maps.shape[1], maps.shape[2])).ravel()
            chosen = rng.permutation(np.flatnonzero(truth < UNCERTAIN_ID))[:_PIXELS_PER_IMAGE]
            features.append(maps.flatten(1).T[chosen])
            labels.append(torch.tensor(truth[chosen], device=maps.device))
        return torch.cat(features), torch.cat(labels)


def _by_features(trained: Trained, model: Callable[[Tensor], Tensor], step: float = 0) -> Scorer:
    network = trained.networks[0]

    def confidence(images: Tensor) -> Tensor:
        return model(network.encode(images).features.float().permute(0, 2, 3, 1))

    def decide(images: Tensor) -> tuple[Tensor, Tensor]:
        encoded, size = network.encode(images), images.shape[2:]
        if step:
            score = confidence(perturbed(images, confidence, step))
        else:
            score = model(encoded.features.float().permute(0, 2, 3, 1))
        return network.decide(encoded, size, "softmax")[0], resize(score[:, None], size)[:, 0]

    return Scorer(decide, 4 if step else 1)


def _odin(trained: Trained) -> Candidates:
    network = trained.networks[0]

    def decide(temperature: float, step: float, images: Tensor) -> tuple[Tensor, Tensor]:
        score = odin_confidence(
            lambda x: resize(network.logits(x), x.shape[2:]), images, temperature, step
        )
        return class_probabilities(network, images).argmax(dim=1), score

    for temperature in (1, 3, 1000):
        for step in _STEPS:
            yield (
                f"T {temperature}, ε {step}",
                Scorer(partial(decide, temperature, step), 4),
            )


def _mahalanobis(steps: Sequence[float], trained: Trained) -> Candidates:
    model = Mahalanobis.fit(*trained.source_features)
    for step in steps:
        yield f"ε {step}" if step else "", _by_features(trained, model, step)


def _mixture(trained: Trained) -> Candidates:
    yield "", _by_features(trained, GaussianMixture.fit(*trained.source_features))


def _vim(trained: Trained) -> Candidates:
    head, features = trained.networks[0].head, trained.source_features[0]
    if not isinstance(head, LinearHead) or head.classifier.bias is None:
        raise InputError("ViM needs a linear head: set network.query_decoder to false")
    weight, bias = head.classifier.weight.detach()[..., 0, 0], head.classifier.bias.detach()
    for quarters in (1, 2, 3):
        dimensions = features.shape[1] * quarters // 4
        yield (
            f"{dimensions} dimensions",
            _by_features(trained, Vim.fit(features, weight, bias, dimensions)),
        )


def _sampling(dropout: bool, information: bool, trained: Trained) -> Candidates:
    members = list(trained.networks)
    if dropout:
        members = [deepcopy(members[0])] * _DROPOUT_SAMPLES
        set_dropout(members[0], active=True)

    def decide(images: Tensor) -> tuple[Tensor, Tensor]:
        samples = torch.stack([class_probabilities(member, images) for member in members])
        mean = samples.mean(dim=0)
        return mean.max(dim=1).indices, -(
            mutual_information(samples) if information else entropy(mean)
        )

    yield "", Scorer(decide, len(members))


def _network(softmax: bool, trained: Trained) -> Candidates:
    network = trained.networks[0]
    scoring = "softmax" if softmax else network.scoring
    like = Predictor.of_network(network, trained.recipe.data.size, scoring)

    def decide(images: Tensor) -> tuple[Tensor, Tensor]:
        return network.decide(network.encode(images), images.shape[2:], scoring)

    yield "", Scorer(decide, 1, like.scale, like.gamma)


def _cosine_softmax(trained: Trained) -> Candidates:
    """The score of the authors' first release."""
    network = trained.networks[0]

    def decide(images: Tensor) -> tuple[Tensor, Tensor]:
        cosines = resize(network.branch(network.encode(images).features), images.shape[2:])
        score, labels = (cosines / _AUTHORS_TEMPERATURE).softmax(dim=1).max(dim=1)
        return labels, score

    yield "", Scorer(decide, 1, "probability")


SCORERS: dict[str, Callable[[Trained], Candidates]] = {
    "own": partial(_network, False),
    "softmax": partial(_network, True),
    "cosine_softmax": _cosine_softmax,
    "odin": _odin,
    "mahalanobis": partial(_mahalanobis, [0]),
    "mahalanobis_perturbed": partial(_mahalanobis, _STEPS),
    "vim": _vim,
    "gaussian_mixture": _mixture,
    "dropout_entropy": partial(_sampling, True, False),
    "dropout_information": partial(_sampling, True, True),
    "ensemble_entropy": partial(_sampling, False, False),
    "ensemble_information": partial(_sampling, False, True),
}


def tuned(name: str, trained: Trained, validation: Sequence[SetSpec]) -> tuple[str, Scorer]:
    """The candidate with the best mean AUROC."""
    candidates = list(SCORERS[name](trained))

    def auroc(candidate: tuple[str, Scorer]) -> float:
        sets = (trained.tallies(candidate[1], trained.frames(spec)) for spec in validation)
        return sum(total(known for known, _ in pairs).figures()["auroc"] for pairs in sets)

    return max(candidates, key=auroc) if len(candidates) > 1 else candidates[0]
