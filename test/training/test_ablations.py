"""Each ablation changes what a step learns from, in every stage of its method."""

import numpy as np
import pytest
import tiny
import torch
from one_step import method_and_batch

from training.data import oodmix
from training.engine.checkpoints import load_checkpoint
from training.engine.run import train
from training.networks.build import build_network
from training.recipes.reading import load_recipe
from uncert_seg_ros.files import read_yaml, shipped

ABLATIONS = read_yaml(shipped("config/ablations.yaml"))
# So that each switch of γ-SSL has something to take away.
EVERYTHING = (
    f"weights: {{doubt: 1}}, augment: {{hardships: 1}}, taught: {tiny.NIGHT}, "
    "prototype_momentum: 0.5"
)


@pytest.fixture(scope="module")
def weights_after(tmp_path_factory, dropout_run, small_dino):
    folder, finished = tmp_path_factory.mktemp("ablations"), {}
    dino = train(tiny.recipe("supervised", small_dino), folder / "dino")
    setups = {
        "oodcon": ("sampled_pixels: 256", [f"init={dropout_run}"]),
        "gamma_ssl": (EVERYTHING, [f"init={dropout_run}", f"teacher={dropout_run}"]),
        "masked_ssl": ("restart: false", [small_dino, f"init={dino}"]),
    }

    def weights(method, *changes):
        if (key := (method, changes)) not in finished:
            options, more = setups[method]
            recipe = tiny.recipe(method, *more, *changes, steps=2, options=options)
            final = train(recipe, folder / str(len(finished)), folder / "cache")
            finished[key] = load_checkpoint(final).weights
        return finished[key]

    return weights


@pytest.mark.parametrize(
    ("method", "name"),
    [(method, name) for method in ABLATIONS for name in ABLATIONS[method] if name != "dino_v1"],
)
def test_it_trains_to_other_weights(weights_after, method, name):
    base = ["network.learnt_prototypes=true"] * (name == "class_means")
    whole, ablated = weights_after(method, *base), weights_after(method, *base, f"@{name}")
    trained = [key for key in whole if key.startswith("backbone") and key.endswith("weight")]
    assert not all(whole[key].equal(ablated[key]) for key in trained)


def test_the_same_recipe_trains_to_the_same_weights(weights_after):
    """Or the test above could not fail."""
    torch.testing.assert_close(
        weights_after("gamma_ssl"), weights_after("gamma_ssl", "seed=0"), atol=0, rtol=0
    )


def test_no_earlier_stage_keeps_what_was_ablated():
    for stage in load_recipe("light/gamma_ssl", ["@no_target"]).stages.values():
        assert not stage.target and not stage.weights.consistency
    assert not any(s.weights.doubt for s in load_recipe("street", ["@no_doubt"]).stages.values())


def test_oodmix_matches_hue_around_the_circle():
    reds = np.tile(np.array([[[200, 0, 20], [200, 20, 0]]], np.uint8), (8, 4, 1))
    green = np.full((8, 8, 3), (0, 90, 0), np.uint8)
    matched = oodmix.match_colour(green, reds, np.ones((8, 8), bool))
    assert np.abs(matched.astype(int) - (200, 0, 0)).max() <= 1


def test_whole_images_are_each_all_known_or_all_outlier():
    labels = method_and_batch(tiny.recipe("oodcon", "@whole_images"))[1]["labels"]
    assert set((labels >= 254).float().mean((1, 2)).tolist()) <= {0, 1}


@pytest.mark.parametrize(("ablation", "kept"), [("@mask_25", 0.75), ("@mask_75", 0.25)])
def test_the_share_of_masked_patches(small_dino, ablation, kept):
    method, _ = method_and_batch(tiny.recipe("masked_ssl", small_dino, ablation))
    masks = method.kept_patches(torch.empty(50, 3, 64, 64))
    assert masks.float().mean() == pytest.approx(kept, abs=0.03)


def test_a_masked_patch_has_no_say(small_dino):
    network = build_network(tiny.recipe("masked_ssl", small_dino)).eval()
    images = 255 * torch.rand(1, 3, 64, 64)
    other, kept = images.clone(), torch.arange(64).view(1, 1, 8, 8) != 1
    other[..., :8, 8:16] = 0
    first, second = (network.encode(x, kept_patches=kept).features for x in (images, other))
    assert torch.equal(first, second)
    assert not torch.equal(network.encode(images).features, network.encode(other).features)


def test_the_masked_pass_leaves_the_batch_statistics_alone():
    def statistics(share):
        method, batch = method_and_batch(tiny.recipe("masked_ssl", options=f"mask_share: {share}"))
        method.train().losses(batch)
        return {n: x for n, x in method.network.named_buffers() if "running" in n}

    torch.testing.assert_close(statistics(0.1), statistics(0.9))


def test_the_first_dino_is_another_architecture(tmp_path):
    from transformers import ViTConfig

    ViTConfig(
        hidden_size=32, num_hidden_layers=3, num_attention_heads=2, intermediate_size=64
    ).save_pretrained(tmp_path)
    method, batch = method_and_batch(tiny.recipe("masked_ssl", tiny.transformer(tmp_path)))
    assert method.network.backbone.multiple == 16
    assert method.losses(batch)["consistency"].isfinite()
