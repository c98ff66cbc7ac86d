"""Each ablation trains for a few steps, and its switch does what it says."""

from collections import defaultdict

import numpy as np
import pytest
import tiny
import torch

from training.data import oodmix
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.methods import gamma_ssl, masked_ssl, oodcon
from training.methods.method import Method
from training.methods.registry import METHODS


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Trains, and returns the (arguments, result) of each call of the spied functions."""

    def trained(method, *overrides, spies=()):
        calls = defaultdict(list)
        kind = METHODS[method]
        with monkeypatch.context() as patch:
            for owner, name in [*spies, (kind, "losses"), (kind, "batch_parts")]:
                original = getattr(owner, name)

                def spy(*arguments, original=original, name=name, **named):
                    result = original(*arguments, **named)
                    calls[name].append(((*arguments, *named.values()), result))
                    return result

                patch.setattr(owner, name, spy)
            out = tmp_path / str(len(list(tmp_path.iterdir())))
            final = train(tiny.recipe(method, *overrides), out)
        (calls["method"], calls["batch"]), losses = calls["losses"][-1]
        calls["names"], calls["network"] = set(losses), load_checkpoint(final).network()
        calls["source"], calls["target"] = calls["batch_parts"][0][0][1:]
        return calls

    return trained


def test_oodcon_and_the_objectives_it_is_compared_with(run):
    assert run("oodcon")["names"] == {"supervised", "contrastive"}
    assert run("oodcon", "@kl_uniform")["names"] == {"supervised", "kl_uniform"}
    void = run("oodcon", "@void_class", spies=[(Method, "supervised")])
    assert void["network"].scoring == "void"
    assert void["supervised"][-1][0][2].max() == 11 == void["supervised"][-1][0][1].shape[1] - 1


def test_oodmix_cutmix_and_whole_images(run):
    def is_hard(calls):
        (crop, background, covered, _), mixed = calls["paste"][0]
        return np.array_equal(mixed, np.where(covered[..., None], crop, background))

    spies = [(oodmix, "paste")]
    assert not is_hard(run("oodcon", spies=spies))
    assert is_hard(run("oodcon", "@cutmix", spies=spies))
    whole = run("oodcon", "@whole_images", spies=spies)
    assert not whole["paste"]
    assert set((whole["batch"]["labels"] == 255).float().mean((1, 2)).tolist()) <= {0, 1}


def test_oodmix_matches_hue_around_the_circle():
    reds = np.tile(np.array([[[200, 0, 20], [200, 20, 0]]], np.uint8), (8, 4, 1))
    green = np.full((8, 8, 3), (0, 90, 0), np.uint8)
    matched = oodmix.match_colour(green, reds, np.ones((8, 8), bool))
    assert np.abs(matched.astype(int) - (200, 0, 0)).max() <= 1


def test_no_rejection_and_few_outliers(run):
    assert (
        run("oodcon", "@no_rejection", spies=[(oodcon, "one_class_loss")])["one_class_loss"][0][0][
            3
        ]
        == 0
    )
    assert len(run("oodcon", "@few_outliers")["target"]) == 2


def test_targets_of_gamma_ssl(run):
    whole = run("gamma_ssl")
    assert whole["names"] == {"supervised", "consistency", "uniformity", "spread"}
    without = run("gamma_ssl", "@no_target")
    assert "consistency" not in without["names"] and set(without["batch"]) == {"source", "labels"}
    same = run("gamma_ssl", "@source_as_target")
    assert np.array_equal([x for x, _ in same["source"]], [x for x, _ in same["target"]])
    assert run("gamma_ssl", "@no_regularisers")["names"] == {"supervised", "consistency"}


def test_certainty_masks(run):
    def mask(*ablation):
        calls = run("gamma_ssl", *ablation, spies=[(gamma_ssl, "consistency_loss")])
        return calls["consistency_loss"][-1][0][2], calls["network"]

    hard, network = mask()
    assert hard.dtype == torch.bool and not hard.all() and not network.branch.gamma_offsets.any()
    assert mask("@no_mask")[0].all()
    soft = mask("@soft_mask")[0]
    assert len(soft.unique()) > 100 and (soft.min(), soft.max()) == (0, 1)
    network = mask("@class_gammas")[1]
    assert network.has_class_gammas and len(network.branch.gamma_offsets.unique()) > 1


def test_like_branches(run):
    spies = [(gamma_ssl.GammaSsl, "_fixed_head")]
    assert len(run("gamma_ssl", spies=spies)["_fixed_head"]) == 3
    assert not run("gamma_ssl", "@both_prototypes", spies=spies)["_fixed_head"]
    heads = run("gamma_ssl", "@both_heads", spies=spies)
    assert len(heads["_fixed_head"]) == 6 and heads["network"].scoring == "softmax"


def test_dropout_in_place_of_zoom(run):
    calls = run("gamma_ssl", "@dropout_views", spies=[(gamma_ssl.GammaSsl, "_view")])
    assert torch.equal(calls["_view"][0][1], calls["_view"][1][1])
    assert any(isinstance(layer, torch.nn.Dropout2d) for layer in calls["network"].modules())


def test_prototype_history_and_images(run):
    spies = [(gamma_ssl, "updated_prototypes"), (gamma_ssl, "class_sums")]
    whole = run("gamma_ssl", spies=spies)
    assert whole["updated_prototypes"][-1][0][1].any()
    assert not run("gamma_ssl", "@no_history", spies=spies)["updated_prototypes"][-1][0][1].any()
    labels = run("gamma_ssl", "@few_prototype_images", spies=spies)["class_sums"][-1][0][1]
    assert (labels < 11).any(dim=2).any(dim=1).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("ablation", "kept"), [([], 0.5), (["@mask_25"], 0.75), (["@mask_75"], 0.25)]
)
def test_the_share_of_masked_patches(run, small_dino, ablation, kept):
    calls = run("masked_ssl", small_dino, *ablation, spies=[(masked_ssl.MaskedSsl, "kept_patches")])
    masks = torch.cat([mask for _, mask in calls["kept_patches"]])
    assert masks.float().mean() == pytest.approx(kept, abs=0.06)


def test_a_masked_patch_has_no_say(run, small_dino):
    network, images = run("masked_ssl", small_dino)["network"], 255 * torch.rand(1, 3, 64, 64)
    other, kept = images.clone(), torch.arange(64).view(1, 64, 1) != 1
    other[..., :8, 8:16] = 0
    first, second = (network.encode(x, kept_patches=kept).features for x in (images, other))
    assert torch.equal(first, second)
    assert not torch.equal(network.encode(images).features, network.encode(other).features)


def test_masked_variants(run, small_dino):
    def trains(module):
        return any(weight.requires_grad for weight in module.parameters())

    spies = [(masked_ssl.MaskedSsl, "kept_patches"), (masked_ssl, "consistency_loss")]
    plain = run("masked_ssl", small_dino, spies=spies)
    assert not trains(plain["method"].teacher) and trains(plain["network"].backbone.encoder)
    assert not plain["consistency_loss"][0][0][0].requires_grad
    assert not run("masked_ssl", small_dino, "@zoom_views", spies=spies)["kept_patches"]
    taught = run("masked_ssl", small_dino, "@trained_teacher", spies=spies)
    assert taught["consistency_loss"][0][0][0].requires_grad
    assert not trains(run("masked_ssl", small_dino, "@frozen_encoder")["network"].backbone.encoder)


def test_the_first_dino_is_another_architecture(run, tmp_path_factory):
    from transformers import ViTConfig

    folder = tmp_path_factory.mktemp("vit")
    ViTConfig(
        hidden_size=32, num_hidden_layers=3, num_attention_heads=2, intermediate_size=64
    ).save_pretrained(folder)
    assert tiny.recipe("masked_ssl", tiny.transformer("x"), "@dino_v1").network.encoder.endswith(
        "vits16"
    )
    assert run("masked_ssl", tiny.transformer(folder))["network"].backbone.multiple == 16
