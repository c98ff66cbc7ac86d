import numpy as np
import pytest
import tiny
import torch
from one_step import method_and_batch

from training.data.views import draw_zoom_boxes, zoom
from training.losses.agreement import agreement_loss
from training.losses.consistency import consistency_loss


def reached_by(loss, options=""):
    """What the loss has a gradient for."""
    method, batch = method_and_batch(tiny.recipe("gamma_ssl", tiny.CLASS_MEANS, options=options))
    images = {
        name: batch[name].float().requires_grad_()
        for name in ("source", "teacher_view", "student_view")
    }
    network = method.network
    method.losses(batch | images)[loss].backward()
    groups = {name: [image] for name, image in images.items()} | {
        name: list(getattr(network, name).parameters()) for name in ("backbone", "head", "branch")
    }
    assert not any(x.requires_grad for x in (network.gamma, method.figures["gamma"]))
    return {
        name
        for name, tensors in groups.items()
        if any(x.grad is not None and x.grad.any() for x in tensors)
    }


def test_consistency_trains_neither_the_head_nor_the_prototypes():
    # Source images reach it only through the prototypes.
    found = reached_by("consistency", "certainty_mask: none, detach_head_view: false")
    assert found == {"backbone", "branch", "student_view", "teacher_view"}


def test_the_heads_view_is_detached_by_default():
    found = reached_by("consistency", "certainty_mask: none")
    assert found == {"backbone", "branch", "student_view"}


def test_agreement_trains_only_the_branchs_own_view():
    assert reached_by("agreement", "weights: {agreement: 1}") == {
        "backbone", "branch", "student_view"
    }  # fmt: skip


def test_agreement_is_least_where_the_confidence_is_the_other_branchs_chance():
    teacher = torch.tensor([[0.9, 0.2], [0.1, 0.8]]).view(1, 2, 1, 2)
    labels, log_odds = torch.zeros(1, 1, 2, dtype=torch.long), torch.zeros(1, 1, 2).requires_grad_()
    agreement_loss(log_odds, labels, teacher).backward()
    assert log_odds.grad.flatten().tolist() == pytest.approx([(0.5 - 0.9) / 2, (0.5 - 0.2) / 2])
    entropy = -(teacher * teacher.log()).sum(dim=1).mean()
    assert agreement_loss(teacher[:, 0].logit(), labels, teacher) == pytest.approx(entropy)


def test_the_other_losses_reach_what_they_should():
    assert reached_by("spread") == {"backbone", "branch", "source"}
    assert reached_by("uniformity", "weights: {uniformity: 1}") == {
        "backbone",
        "branch",
        "student_view",
    }
    assert reached_by("supervised") == {"backbone", "head", "source"}


def test_the_mask_gets_no_gradient():
    logits, mask = torch.randn(1, 3, 2, 2).requires_grad_(), torch.rand(1, 2, 2).requires_grad_()
    consistency_loss(torch.rand(1, 3, 2, 2), logits, mask).backward()
    assert mask.grad is None


def test_a_zoom_is_a_crop_and_a_resize():
    image = torch.rand(1, 2, 32, 32)
    expected = torch.nn.functional.interpolate(image[..., 4:20, 12:28], 32, mode="bilinear")
    found = zoom(image, torch.tensor([[0.5, 0.25, -0.25]]), 32)
    assert torch.allclose(found[..., 1:-1, 1:-1], expected[..., 1:-1, 1:-1], atol=1e-5)


def test_a_coin_decides_which_branch_sees_the_zoom():
    rng = np.random.default_rng(0)
    boxes = np.array([draw_zoom_boxes((1 / 3, 1 / 2), rng) for _ in range(200)])
    sides = np.sort(boxes[..., 0], axis=1)
    assert (sides[:, 1] == 1).all() and 1 / 3 <= sides[:, 0].min() < sides[:, 0].max() <= 1 / 2
    assert (np.abs(boxes[..., 1:]) + boxes[..., :1]).max() <= 1 + 1e-6
    assert (boxes[:, 0, 0] == 1).mean() == pytest.approx(0.5, abs=0.1)


def test_the_two_branches_scores_align_pixel_for_pixel(monkeypatch):
    """With a network that passes its input through, both must give the very same picture."""
    from training.methods import gamma_ssl
    from training.networks.backbone import Encoded

    options = f"{tiny.PLAIN_VIEWS}, weights: {{prototype_supervised: 0, doubt: 0, spread: 0}}"
    method, batch = method_and_batch(tiny.recipe("gamma_ssl", "data.jitter=0", options=options))
    compared = []
    monkeypatch.setattr(
        method.network, "encode", lambda x: Encoded(x.repeat(1, 11, 1, 1)[:, :32], [])
    )
    monkeypatch.setattr(method.network.branch, "embed", lambda features: features)
    monkeypatch.setattr(gamma_ssl, "cosines", lambda features, _: features)
    monkeypatch.setattr(method, "_teacher_logits", lambda encoded: encoded.features)
    monkeypatch.setattr(gamma_ssl, "sharpened", lambda logits, _: logits)
    monkeypatch.setattr(method, "_between_branches", lambda *maps: compared.extend(maps[:2]) or {})
    method.losses(batch)
    assert torch.allclose(*compared, atol=0.01)
    assert not torch.allclose(compared[0][:, :3], batch["teacher_view"].permute(0, 3, 1, 2).float())
