"""Each equation against a plain loop."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from training.losses.consistency import consistency_loss, sharpened
from training.losses.one_class import one_class_loss
from training.losses.outlier_exposure import kl_uniform_loss
from training.losses.overlap import overlap_loss
from training.losses.spread import spread_loss
from training.losses.supervised import rare_class_weights, supervised_loss
from training.losses.uniformity import uniformity_loss
from training.methods.collapse import CollapseWatch
from training.methods.gamma import agreement_gamma, class_gammas
from training.networks.prototypes import PrototypeBranch, class_sums, updated_prototypes
from training.networks.sampled import entropy, mutual_information

PIXELS = list(itertools.product(range(2), range(3), range(5)))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def softmax(values):
    powers = [math.exp(value) for value in values]
    return [power / sum(powers) for power in powers]


def at(maps, pixel):
    return maps[pixel[0], :, pixel[1], pixel[2]].tolist()


def close(value):
    return pytest.approx(value, rel=1e-4, abs=1e-6)


def test_prototypes_are_normalised_class_sums_and_an_absent_class_keeps_its_own():
    embeddings, labels = normalize(torch.randn(2, 4, 3, 5)), torch.randint(2, (2, 3, 5))
    labels[0, 0, 0], previous = 255, normalize(torch.randn(3, 4))
    found = updated_prototypes(class_sums(embeddings, labels, 3), previous)
    for label in range(2):
        total = np.sum([at(embeddings, p) for p in PIXELS if labels[p] == label], axis=0)
        assert found[label].tolist() == close(total / np.linalg.norm(total))
    assert torch.equal(found[2], previous[2])


def test_the_deployed_score_is_the_cosine_to_each_prototype():
    branch, features = PrototypeBranch(8, 3).eval(), torch.randn(2, 8, 3, 5)
    branch.prototypes.copy_(normalize(torch.randn(3, 8)))
    for pixel in PIXELS:
        vector = np.array(at(branch.projection(features), pixel))
        cosines = [vector @ p.numpy() / np.linalg.norm(vector) for p in branch.prototypes]
        assert at(branch(features), pixel) == close(cosines)


@pytest.mark.parametrize("disagreeing", [0, 1, 13, 40])
def test_gamma_rejects_as_many_pixels_as_disagree(disagreeing):
    scores, agree = torch.rand(40), torch.randperm(40) >= disagreeing
    gamma = agreement_gamma(scores, agree)
    assert sum(score < gamma for score in scores) == disagreeing


def test_each_class_gamma_rejects_its_own_disagreement():
    scores, agree, labels = torch.rand(60), torch.rand(60) > 0.3, torch.randint(2, (60,))
    gammas = class_gammas(scores, agree, labels, torch.full((3,), 7.0))
    for label in range(2):
        own = labels == label
        assert (scores[own] < gammas[label]).sum() == (~agree[own]).sum()
    assert gammas[2] == 7


def test_consistency_is_cross_entropy_over_certain_pixels():
    teacher, student = torch.randn(2, 2, 4, 3, 5)
    certain = torch.rand(2, 3, 5) > 0.5
    errors = [
        -np.dot(softmax(at(teacher, p)), np.log(softmax(at(student, p))))
        for p in PIXELS
        if certain[p]
    ]
    assert consistency_loss(teacher.softmax(1), student, certain) == close(np.mean(errors))
    assert consistency_loss(teacher.softmax(1), student, certain & False) == 0


def test_sharpening_squares_the_probabilities():
    logits = torch.randn(2, 4, 3, 5)
    squares = np.square(softmax(at(logits, PIXELS[7])))
    assert at(sharpened(logits, 0.5), PIXELS[7]) == close(squares / squares.sum())


def test_supervised_and_overlap_losses_leave_void_out():
    logits, labels, weights = torch.randn(2, 3, 3, 5), torch.randint(3, (2, 3, 5)), [1.0, 2.0, 3.0]
    labels[0, 0] = 255
    known = [(softmax(at(logits, p)), int(labels[p])) for p in PIXELS if labels[p] != 255]
    errors = [-math.log(shares[label]) for shares, label in known]
    expected = np.average(errors, weights=[weights[label] for _, label in known])
    assert supervised_loss(logits, labels, torch.tensor(weights)) == close(expected)
    ious = [
        sum(shares[k] for shares, label in known if label == k)
        / sum(1 if label == k else shares[k] for shares, label in known)
        for k in range(3)
    ]
    assert overlap_loss(logits, labels) == close(1 - np.mean(ious))


def test_rare_classes_weigh_more_up_to_a_limit():
    assert rare_class_weights(np.array([1099, 100, 1]), 3).tolist() == close([1, 2, 3])


def test_uniformity_in_both_forms():
    embeddings = normalize(torch.randn(2, 5, 8, 4))
    means = [image[:, top : top + 4].mean((1, 2)).numpy() for image in embeddings for top in (0, 4)]
    points = [mean / np.linalg.norm(mean) for mean in means]
    terms = [math.exp(-2 * ((a - b) ** 2).sum()) for a, b in itertools.permutations(points, 2)]
    assert uniformity_loss(embeddings, "sum") == close(sum(terms) / 4)
    assert uniformity_loss(embeddings, "log_mean") == close(math.log(np.mean(terms)))


def test_spread_is_the_mean_cosine_to_the_nearest_other_prototype():
    prototypes = normalize(torch.randn(5, 3))
    nearest = [max(prototypes[i] @ prototypes[j] for j in range(5) if j != i) for i in range(5)]
    assert spread_loss(prototypes) == close(np.mean(nearest))


@pytest.mark.parametrize(("rejection", "kept"), [(0, 10), (0.2, 8)])
def test_the_one_class_loss_drops_the_outliers_most_like_inliers(rejection, kept):
    inliers, outliers = normalize(torch.randn(6, 4)), normalize(torch.randn(10, 4))
    trusted = sorted(outliers, key=lambda outlier: max(outlier @ x for x in inliers))[:kept]
    terms = []
    for index, anchor in enumerate(inliers):
        positives = [x for other, x in enumerate(inliers) if other != index]
        whole = sum(math.exp(anchor @ x / 0.3) for x in positives + trusted)
        terms += [-math.log(math.exp(anchor @ x / 0.3) / whole) for x in positives]
    points, is_outlier = torch.cat([inliers, outliers]), torch.arange(16) >= 6
    assert one_class_loss(points, is_outlier, 0.3, rejection) == close(np.mean(terms))


def test_outlier_exposure_is_the_divergence_from_uniform():
    logits, outlier = torch.randn(2, 4, 3, 5), torch.rand(2, 3, 5) > 0.5
    terms = [
        sum(0.25 * math.log(0.25 / share) for share in softmax(at(logits, p)))
        for p in PIXELS
        if outlier[p]
    ]
    assert kl_uniform_loss(logits, outlier) == close(np.mean(terms))


def test_entropy_and_mutual_information():
    samples = torch.randn(6, 2, 4, 3, 5).softmax(2)
    members = [at(sample, PIXELS[4]) for sample in samples]
    own = [-sum(p * math.log(p) for p in shares) for shares in [np.mean(members, 0), *members]]
    assert entropy(samples.mean(0))[PIXELS[4]] == close(own[0])
    assert mutual_information(samples)[PIXELS[4]] == close(own[0] - np.mean(own[1:]))


@pytest.mark.parametrize(
    ("classes", "certain_share", "words"),
    [(1, 0.8, "one class takes 100%"), (3, 0.0, "only 0%"), (3, 0.8, "None")],
)
def test_a_collapse_is_named(classes, certain_share, words):
    watch = CollapseWatch(3)
    for _ in range(50):
        watch.observe(torch.randint(classes, (99,)), torch.rand(99) < certain_share)
    assert words in str(watch.verdict())
