"""The shipped model beside other ways to get an uncertainty, on 1280x720 frames."""

import argparse
from collections.abc import Callable

import numpy as np
import torch
from tabulate import tabulate
from torch import Tensor, nn

from training.deployment.graphs import onnx_graph, trace_to_onnx
from training.engine.warm_start import SHIPPED, earlier_weights, warm_start
from training.networks.backbone import resize
from training.networks.build import build_network
from training.networks.dropout import with_fixed_masks
from training.networks.frames import frame_tensor
from training.networks.sampled import Sampled
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.reading import load_recipe
from training.recipes.schema import Recipe
from uncert_seg_ros import Segmenter
from uncert_seg_ros.metrics.timing import REFERENCE_GFLOPS, durations, with_machine_speed
from uncert_seg_ros.perception.backends.interface import INPUT_NAME, BackendSettings
from uncert_seg_ros.perception.backends.onnx_runtime import Cpu, open_session
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.synthetic.street_renderer import render_street

FRAME = (720, 1280)


class LabelsAlone(nn.Module):
    def __init__(self, network: SegmentationNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        logits = self.network.logits(channels_first(images))
        return resize(logits, images.shape[1:3]).argmax(dim=1).float().to(torch.uint8)


def untrained(recipe: Recipe) -> SegmentationNetwork:
    network = build_network(recipe, download=False).eval()
    network.branch.prototypes.data.normal_()
    return network


def shipped_network(*overrides: str, seed: int = 0) -> SegmentationNetwork:
    """Shaken a little, so that an ensemble's members share no weights."""
    network = untrained(recipe := load_recipe("street", overrides))
    warm_start(network, recipe, earlier_weights(SHIPPED))
    torch.manual_seed(seed)
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            tensor *= 1 + 1e-3 * torch.randn_like(tensor)
    return network


def whole_frame(segmenter: Segmenter, rgb: np.ndarray) -> Callable[[], object]:
    return lambda: ((found := segmenter(rgb)).labels, found.confidence, found.uncertain)


def as_segmenter(network: SegmentationNetwork | Sampled, size: int) -> Segmenter:
    graph = onnx_graph(network, torch.zeros(1, size, 2 * size, 3, dtype=torch.uint8))
    model = ModelFile.from_graph(graph, ModelFile.read().changed(input_size=size).info)
    return Segmenter(model, Cpu(model, BackendSettings()))


def _overhead(ours: Segmenter, rgb: np.ndarray, rounds: int) -> float:
    """In turns, so that a change in the machine's speed touches both alike."""
    image = ours(rgb).coarse_image[None]
    graph = trace_to_onnx(LabelsAlone(shipped_network()), torch.tensor(image), ["labels"])
    plain = open_session(graph, [("CPUExecutionProvider", {})], 0)
    actions = (lambda: ours.backend.run(image), lambda: plain.run(None, {INPUT_NAME: image}))
    with_uncertainty, alone = np.median(
        [[durations(a, 5) for a in actions] for _ in range(rounds)], (0, 2)
    )
    return float(with_uncertainty / alone - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=200)
    frames = parser.parse_args().frames
    rgb, ours = render_street(1, 0, FRAME).rgb, Segmenter.load(backend="cpu")
    size, deeplab = ours.model.info.input_size, untrained(load_recipe("thesis/gamma_ssl"))
    dropout = shipped_network("network.dropout=0.2")
    masked = with_fixed_masks(dropout, torch.zeros(1, 3, 64, 64), 8)
    five = [shipped_network(seed=seed) for seed in range(5)]

    @torch.no_grad()
    def eager() -> object:
        labels, score, _ = deeplab(frame_tensor(rgb, deeplab, 256))
        return [
            scale_nearest(x[0].numpy(), FRAME)
            for x in (labels.byte(), (255 * score).byte(), score < 0.5)
        ]

    contenders = {
        "Shipped model": (whole_frame(ours, rgb), frames),
        **{
            f"… at input_size {side}": (
                whole_frame(Segmenter.load(backend="cpu", input_size=side), rgb),
                frames,
            )
            for side in sorted(map(int, ours.model.info.other_sizes or ()))
        },
        "DeepLabV3+ γ-SSL at 448x256, eager PyTorch": (eager, frames // 10),
        "MC dropout, 8 passes of our network": (
            whole_frame(as_segmenter(Sampled(masked), size), rgb),
            frames // 10,
        ),
        "Ensemble of 5 of our network": (
            whole_frame(as_segmenter(Sampled(five), size), rgb),
            frames // 10,
        ),
    }
    rates, gflops = with_machine_speed(
        lambda: {name: 1000 / durations(*timed).mean() for name, timed in contenders.items()}
    )
    rows = [
        [n, r, r * REFERENCE_GFLOPS / gflops, rates["Shipped model"] / r] for n, r in rates.items()
    ]
    print(tabulate(rows, ["", "Hz", "Hz at 75 GFLOP/s", "Ours is faster by"], "github", ".1f"))
    print(f"float32 matrix product: {gflops:.0f} GFLOP/s")
    print(f"score and descriptor over labels alone: {_overhead(ours, rgb, frames // 5):+.1%}")


if __name__ == "__main__":
    main()
