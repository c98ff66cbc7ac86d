import pytest
import torch

from training.networks.build import build_network
from training.networks.dropout import with_fixed_masks
from training.recipes.reading import load_recipe


@pytest.mark.parametrize("name", ["mobile", "pyramid", "deeplabv3plus"])
def test_each_member_keeps_a_mask_of_its_own(name):
    torch.manual_seed(0)
    recipe = load_recipe("street", [f"network={{name: {name}, dropout: 0.5}}"])
    network, images = build_network(recipe, download=False), 255 * torch.rand(2, 3, 64, 64)
    with torch.no_grad():
        for _ in range(30):  # or untrained batch norms let the signal die out
            network.logits(images)
        first, second = with_fixed_masks(network.eval(), images, 2)
        assert first.logits(images).equal(first.logits(images))
        assert not first.logits(images).equal(second.logits(images))
