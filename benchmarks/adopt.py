"""A segmentation_models_pytorch network, briefly trained on CamVid, adopted and calibrated."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from segmentation_models_pytorch import FPN
from torch import Tensor, nn

from benchmarks.odd_footage import image_set, pictures, share_inside
from training.data.pool import ImagePool
from training.networks.segmentation import channels_first
from training.recipes.reading import load_recipe
from uncert_seg_ros import Segmenter
from uncert_seg_ros.__main__ import main as command
from uncert_seg_ros.metrics.timing import durations
from uncert_seg_ros.perception.backends.onnx_runtime import open_session
from uncert_seg_ros.perception.classes import STREET_CLASSES, VOID_ID

_MEAN, _STD = 0.45, 0.225


def _normalised(images: np.ndarray) -> Tensor:
    return (channels_first(torch.tensor(images)) / 255 - _MEAN) / _STD


def _trained(steps: int) -> nn.Module:
    torch.manual_seed(0)
    recipe, rng = load_recipe("street", ["data={size: 192, crop: 128}"]), np.random.default_rng(0)
    pool = ImagePool([image_set("camvid/train")], recipe.data, recipe.class_names)
    network: nn.Module = FPN(
        "tu-resnet18.a1_in1k",
        classes=11,
        decoder_pyramid_channels=64,
        decoder_segmentation_channels=32,
    )
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3)
    for _ in range(steps):
        images, labels = map(np.stack, zip(*(pool.draw(rng) for _ in range(4)), strict=True))
        logits, truth = network(_normalised(images)), torch.tensor(labels).long()
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, truth, ignore_index=VOID_ID).backward()
        optimiser.step()
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--threads", type=int, default=0)
    args, camvid = parser.parse_args(), Path(os.environ["UNCERT_SEG_DATA"], "camvid")
    with tempfile.TemporaryDirectory() as folder:
        theirs, adopted, site = (f"{folder}/{name}.onnx" for name in ("theirs", "adopted", "site"))
        example = (torch.zeros(1, 3, 192, 256),)
        torch.onnx.export(_trained(args.steps), example, theirs, input_names=["x"], dynamo=False)
        told = ["--classes", *STREET_CLASSES, "--mean", *[_MEAN] * 3, "--std", *[_STD] * 3]
        labelled = ["--images", camvid / "val", "--labels", camvid / "valannot"]
        for words in (
            ["adopt", theirs, *told, *labelled, "--out", adopted],
            ["calibrate", camvid / "val", camvid / "test", "--model", adopted, "--out", site],
        ):
            command([*map(str, words), "--backend=cpu"])
        ours = Segmenter.load(site, "cpu", threads=args.threads)
        providers = [("CPUExecutionProvider", {})]  # type: ignore[var-annotated]
        original = open_session(Path(theirs).read_bytes(), providers, args.threads)

    def their_labels(image: np.ndarray) -> np.ndarray:
        pixels = _normalised(image[None]).contiguous().numpy()
        return np.asarray(original.run(None, {"x": pixels})[0][0].argmax(axis=0))

    found = list(map(ours, pictures("camvid/test")))
    equal = np.mean([f.coarse_labels == their_labels(f.coarse_image) for f in found])
    image = found[0].coarse_image[None]
    pixels = _normalised(image).contiguous().numpy()
    actions = (lambda: ours.backend.run(image), lambda: original.run(None, {"x": pixels}))
    wrapped, bare = np.median([[durations(a, 5) for a in actions] for _ in range(20)], (0, 2))
    print(f"equal labels: {equal:.4%}; time over its logits alone: {wrapped / bare - 1:+.1%}")
    for title, frames in (
        ("another day drive, of the training set", pictures("camvid/train", "0016E5")),
        ("India", pictures("idd_lite/test")),
        ("fog", pictures("wide", "fog_")),
    ):
        print(f"frames inside the limits, {title}:", share_inside(ours, frames))


if __name__ == "__main__":
    main()
