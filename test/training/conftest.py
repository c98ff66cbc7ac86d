from functools import cache

import pytest
import tiny

from training.data import rendered
from training.engine.run import train


@pytest.fixture(scope="session", autouse=True)
def _render_each_street_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rendered, "_render", cache(rendered.render_street))
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        yield


@pytest.fixture(scope="session")
def dino_folder(tmp_path_factory):
    """A DINOv2 of three narrow layers."""
    from transformers import Dinov2Config

    folder = tmp_path_factory.mktemp("dino")
    Dinov2Config(
        hidden_size=48, num_hidden_layers=3, num_attention_heads=2, image_size=64, patch_size=8
    ).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def small_dino(dino_folder):
    return tiny.transformer(dino_folder)


@pytest.fixture(scope="session")
def dropout_run(tmp_path_factory):
    recipe = tiny.recipe("supervised", "network.dropout=0.2", steps=60)
    return train(recipe, tmp_path_factory.mktemp("dropout")).parent
