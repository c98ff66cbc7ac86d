"""Each ablation's switch does what its name says, and reaches every stage that it should."""

from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
from one_step import method_and_batch

from training.data import oodmix
from training.methods import distillation, gamma_ssl, masked_ssl, oodcon, self_training
from training.methods.method import Method
from training.networks.build import build_network
from training.recipes.reading import load_recipe
from uncert_seg_ros.support.files import read_yaml, shipped

GAMMA_SSL = {"supervised", "consistency", "uniformity", "spread", "prototype_supervised"}
ABLATIONS = read_yaml(shipped("config/ablations.yaml"))


@pytest.fixture
def step(monkeypatch):
    """Two steps' losses. Gives the method, and the (arguments, result) of each spied call."""

    def run(name, *overrides, options="", spies=()):
        calls = {attribute: [] for _, attribute in spies}
        with monkeypatch.context() as patch:
            for owner, attribute in spies:
                original = getattr(owner, attribute)

                def spy(*arguments, original=original, attribute=attribute, **named):
                    result = original(*arguments, **named)
                    calls[attribute].append(((*arguments, *named.values()), result))
                    return result

                patch.setattr(owner, attribute, spy)
            method, batch = method_and_batch(tiny.recipe(name, *overrides, options=options))
            with torch.no_grad():
                method.losses(batch)
            names = set(method.losses(batch))
        return calls | {"method": method, "network": method.network, "batch": batch, "names": names}

    return run


@pytest.mark.parametrize("name", ABLATIONS)
def test_every_ablation_changes_what_a_step_learns(name, small_dino):
    network = [small_dino] * (name == "masked_ssl")
    options = {
        "gamma_ssl": "augment: {turned: 1}, weights: {uniformity: 1}, teacher: labels, "
        "teacher_momentum: 1",
        "self_training": "threshold: 0",
    }

    def step_of(*ablation):
        recipe = tiny.recipe(name, *network, *ablation, options=options.get(name, ""))
        beside_the_step = recipe.network.encoder, recipe.last_stage.pseudo_labels.sets
        if network:
            recipe.network.encoder = tiny.recipe(name, *network).network.encoder
        method, batch = method_and_batch(recipe)
        with torch.no_grad():  # as after some steps, in which the student has left its teacher
            method.network.branch.projection[1].bias += 0.1
            next(method.network.head.parameters()).mul_(-1)
        sum(method.train().losses(batch).values()).backward()
        method.optimizer_step(0, 0, SimpleNamespace(step=lambda closure: None))
        weights = list(method.parameters())
        gradients = (x.grad for x in weights if x.grad is not None)
        return beside_the_step, [
            float(x.detach().nansum()) for x in (*weights, *gradients, *method.buffers())
        ]

    whole = step_of()
    assert step_of() == whole
    assert [x for x in ABLATIONS[name] if step_of(f"@{x}") == whole] == []


def test_oodcon_and_the_objectives_it_is_compared_with(step):
    assert step("oodcon")["names"] == {"supervised", "contrastive"}
    assert step("oodcon", "@kl_uniform")["names"] == {"supervised", "kl_uniform"}
    void = step("oodcon", "@void_class", spies=[(Method, "supervised")])
    (_, logits, batch), _ = void["supervised"][-1]
    assert void["network"].scoring == "void" and void["names"] == {"supervised"}
    assert batch["labels"].max() == 11 == logits.shape[1] - 1


def test_only_cutmix_pastes_with_a_hard_edge(step):
    def is_hard(*ablation):
        calls = step("oodcon", *ablation, spies=[(oodmix, "paste")])
        (crop, background, covered, _), mixed = calls["paste"][0]
        return np.array_equal(mixed, np.where(covered[..., None], crop, background))

    assert is_hard("@cutmix") and not is_hard()


def test_no_rejection_and_few_outliers(step):
    def rejection(*ablation):
        calls = step("oodcon", *ablation, spies=[(oodcon, "one_class_loss")])
        return calls["one_class_loss"][0][0][3]

    assert (rejection(), rejection("@no_rejection")) == (0.2, 0)
    calls = step("oodcon", "@few_outliers", spies=[(oodcon.OodCon, "batch_parts")])
    assert len(calls["batch_parts"][0][0][2]) == 2


@pytest.mark.parametrize(
    ("ablation", "cut"),
    [
        ("seed=0", set()),
        ("@no_target", {"consistency", "agreement"}),
        ("@no_regularisers", {"uniformity", "spread"}),
        ("@no_uniformity", {"uniformity"}),
        ("@no_agreement", {"agreement"}),
        ("@no_doubt", {"doubt"}),
    ],
)
def test_the_losses_that_are_cut(step, ablation, cut):
    calls = step("gamma_ssl", ablation, options="weights: {uniformity: 1}")
    assert calls["names"] == (GAMMA_SSL | {"agreement", "doubt"}) - cut
    assert ("target" in calls["batch"]) == (ablation != "@no_target")


def test_the_source_as_target(step):
    calls = step("gamma_ssl", "@source_as_target", spies=[(Method, "batch_parts")])
    _, source, target = calls["batch_parts"][0][0]
    assert np.array_equal([x for x, _ in source], [x for x, _ in target])


def test_no_augmentation_leaves_no_pixel_unknown(step):
    def unknown(*ablation):
        batch = step("gamma_ssl", *ablation, options="augment: {turned: 1}")["batch"]
        return (batch["labels"] == 254).float().mean()

    assert (unknown(), unknown("@no_augmentation")) == (1, 0)


def test_certainty_masks(step):
    def mask(*ablation):
        calls = step("gamma_ssl", *ablation, spies=[(gamma_ssl, "consistency_loss")])
        return calls["consistency_loss"][-1][0][2], calls["network"]

    hard, network = mask()
    assert hard.dtype == torch.bool and not hard.all() and not network.branch.gamma_offsets.any()
    assert mask("@no_mask")[0].all()
    soft = mask("@soft_mask")[0]
    assert len(soft.unique()) > 100 and soft.min() == 0 and soft.max() == pytest.approx(1)
    network = mask("@class_gammas")[1]
    assert network.has_class_gammas and len(network.branch.gamma_offsets.unique()) > 1


def test_like_branches(step):
    def head_passes(*ablation):
        calls = step("gamma_ssl", *ablation, spies=[(gamma_ssl.GammaSsl, "_fixed_head")])
        return len(calls["_fixed_head"]) // 2, calls["network"].scoring

    assert head_passes() == (1, "prototypes")
    assert head_passes("@both_prototypes") == (0, "prototypes")
    assert head_passes("@both_heads") == (2, "softmax")


def test_dropout_in_place_of_zoom(step):
    def views_are_equal(*ablation):
        spies = [(gamma_ssl.GammaSsl, "_view")]
        calls = step("gamma_ssl", *ablation, spies=spies)
        drops = any(isinstance(x, torch.nn.Dropout2d) and x.p for x in calls["network"].modules())
        return torch.equal(calls["_view"][0][1], calls["_view"][1][1]), drops

    assert views_are_equal("@dropout_views") == (True, True)
    assert views_are_equal() == (False, False)


def test_where_the_prototypes_come_from(step):
    spies = [(distillation, "updated_prototypes"), (distillation, "class_sums")]

    def last(name, *changes):
        calls = step("gamma_ssl", *changes, spies=spies)[name]
        return calls[-1][0][1] if calls else None

    assert last("updated_prototypes", "@class_means").any()
    assert not last("updated_prototypes", "@no_history").any()
    labels = last("class_sums", "@few_prototype_images")
    assert (labels < 11).any(dim=2).any(dim=1).tolist() == [True, False, False, False]
    assert last("class_sums") is None


def test_self_training_learns_only_from_its_confident_pixels(step):
    def labelled_share(threshold):
        spies = [(self_training, "supervised_loss")]
        calls = step("self_training", options=f"threshold: {threshold}", spies=spies)
        return (calls["supervised_loss"][0][0][1] != 255).float().mean()

    assert (labelled_share(0), labelled_share(0.999)) == (1, 0)


def test_in_the_batch_norm_control_the_target_reaches_nothing_else():
    method, batch = method_and_batch(tiny.recipe("self_training", "@batch_norm_only"))
    darker = batch | {"student_view": batch["student_view"] / 4}
    assert "self_training" not in method.losses(batch)
    assert method.losses(batch)["supervised"] == method.losses(darker)["supervised"]
    method.train()
    assert method.losses(batch)["supervised"] != method.losses(darker)["supervised"]


def test_masked_variants(step, small_dino):
    def trains(module):
        return any(weight.requires_grad for weight in module.parameters())

    def run(*ablation):
        spies = [(masked_ssl.MaskedSsl, "kept_patches"), (masked_ssl, "consistency_loss")]
        return step("masked_ssl", small_dino, *ablation, spies=spies)

    plain = run()
    assert not trains(plain["method"].teacher) and trains(plain["network"].backbone.encoder)
    assert plain["kept_patches"] and not plain["consistency_loss"][-1][0][0].requires_grad
    assert not run("@zoom_views")["kept_patches"]
    assert run("@trained_teacher")["consistency_loss"][-1][0][0].requires_grad
    assert not trains(run("@frozen_encoder")["network"].backbone.encoder)
    assert tiny.recipe("masked_ssl", "@dino_v1").network.encoder == "facebook/dino-vits16"


def test_no_earlier_stage_keeps_what_was_ablated():
    for stage in load_recipe("light/gamma_ssl", ["@no_target"]).stages.values():
        assert not stage.target and not stage.weights.consistency
    assert not any(s.weights.doubt for s in load_recipe("street", ["@no_doubt"]).stages.values())
    for ablation in ("@no_teacher", "@no_target"):
        distil, adapt = load_recipe("street", [ablation]).stages.values()
        assert not distil.pseudo_labels.sets and not adapt.pseudo_labels.sets
        assert distil.method == "distillation"
        assert bool(adapt.target) == (ablation == "@no_teacher")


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
