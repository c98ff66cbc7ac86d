"""The shipped model beside other networks, and beside other ways to get an uncertainty."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import torch
from tabulate import tabulate
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.peers import LabelsAlone, peers
from training.deployment.deployed import Deployed
from training.deployment.graphs import onnx_graph, trace_to_onnx
from training.networks.build import build_network
from training.networks.dropout import with_fixed_masks
from training.networks.frames import frame_tensor
from training.networks.sampled import Sampled
from training.networks.segmentation import SegmentationNetwork
from training.recipes.reading import load_recipe
from uncert_seg_ros import Segmenter
from uncert_seg_ros.metrics.timing import REFERENCE_GFLOPS, durations, with_machine_speed
from uncert_seg_ros.perception.backends.interface import INPUT_NAME, BackendSettings
from uncert_seg_ros.perception.backends.onnx_runtime import Cpu, Cuda
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.synthetic.street_renderer import render_street

FRAME = (720, 1280)
OURS, ITS_LABELS = "Ours: labels, score, descriptor and chances", "… cut down to its labels"
Actions = dict[str, Callable[[], object]]


class _CudaWithoutGraph(Cuda):
    tries_cuda_graph = False


def our_network(*overrides: str) -> SegmentationNetwork:
    """With random weights that all differ, or a runtime would merge an ensemble's members."""
    network = build_network(load_recipe("street", overrides), download=False).eval()
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            tensor += 1e-3 * torch.rand_like(tensor)
    return network


def other_graphs(classes: int) -> dict[str, bytes]:
    example = torch.zeros(1, 64, 96, 3, dtype=torch.uint8)
    plain = LabelsAlone(our_network(), SegmentationNetwork.logits, with_our_tail=True)
    graphs = {
        "… with a plain classifier for its prototypes": trace_to_onnx(plain, example, ["labels"])
    }
    for name, (network, logits) in peers(classes).items():
        for title, with_our_tail in ((name, False), (f"{name}, deciding at half size", True)):
            alone = LabelsAlone(network, logits, with_our_tail)
            graphs[title] = trace_to_onnx(alone, example, ["labels"])
    masked = with_fixed_masks(our_network("network.dropout=0.2"), torch.zeros(1, 3, 64, 64), 8)
    return graphs | {
        "MC dropout in our decoder, 8 samples": onnx_graph(Sampled(masked), example),
        "Ensemble of 5 of ours": onnx_graph(Sampled([our_network() for _ in range(5)]), example),
    }


def passes(model: ModelFile, kind: type[Cpu | Cuda], threads: int, image: np.ndarray) -> Actions:
    """One pass of each graph, from and to the host's memory."""

    def one_pass(
        graph: bytes, kind: type[Cpu | Cuda] = kind, batch: int = 1
    ) -> Callable[[], object]:
        backend = kind(
            ModelFile.from_graph(graph, model.info), BackendSettings(threads=threads), batch
        )
        backend.output_names = [output.name for output in onnx.load_from_string(graph).graph.output]
        return partial(backend.run, np.stack([image] * batch))

    whole = onnx.load_from_string(model.content)
    its_labels = onnx.utils.Extractor(whole).extract_model([INPUT_NAME], ["labels"])
    actions = {OURS: one_pass(model.content), ITS_LABELS: one_pass(its_labels.SerializeToString())}
    if kind is Cuda:
        actions["… without a CUDA graph"] = one_pass(model.content, _CudaWithoutGraph)
        if model.info.takes_batches:
            actions["… four frames in a batch"] = one_pass(model.content, batch=4)
    others = other_graphs(len(model.info.class_names))
    return actions | {name: one_pass(graph) for name, graph in others.items()}


def whole_frames(
    model: ModelFile, kind: type[Cpu | Cuda], threads: int, rgb: np.ndarray
) -> Actions:
    sizes = [model.info.input_size, *sorted(map(int, model.info.other_sizes or ()))]
    backend = kind(model, BackendSettings(threads=threads))
    return {
        f"A 1280x720 frame through Segmenter, input_size {size}": partial(
            Segmenter(model.at_size(size), backend), rgb
        )
        for size in sizes
    }


def published_network(rgb: np.ndarray) -> Actions:
    network = build_network(load_recipe("thesis/gamma_ssl"), download=False).eval()
    run = torch.no_grad()(lambda: network(frame_tensor(rgb, network, 256)))
    return {"The thesis's DeepLabV3+ γ-SSL at 448x256, in eager PyTorch": run}


def in_turns(actions: Actions, rounds: int) -> dict[str, float]:
    """Median milliseconds. Taking turns lets a change in the machine's speed touch all alike."""
    times = [[durations(action, 3) for action in actions.values()] for _ in range(rounds)]
    return dict(zip(actions, np.median(times, axis=(0, 2)).tolist(), strict=True))


def gigaflop_a_pass(image: np.ndarray) -> float:
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        Deployed(our_network())(torch.tensor(image[None]))
    return counter.get_total_flops() / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the shipped one")
    parser.add_argument("--backend", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=6)
    args = parser.parse_args()
    model, rgb = ModelFile.read(args.model), render_street(1, 0, FRAME).rgb
    kind = Cpu if args.backend == "cpu" else Cuda
    image = Segmenter.load(args.model, "cpu").prepare(rgb).image
    graphs = passes(model, kind, args.threads, image)
    actions = graphs | whole_frames(model, kind, args.threads, rgb)
    actions |= published_network(rgb) if kind is Cpu else {}
    times, gflops = with_machine_speed(partial(in_turns, actions, args.rounds))
    pair = in_turns({name: graphs[name] for name in (OURS, ITS_LABELS)}, 8 * args.rounds)

    rows = [
        [name, ms, ms / times[OURS], ms * gflops / REFERENCE_GFLOPS] for name, ms in times.items()
    ]
    headers = ["", "ms", "Times ours", f"ms at {REFERENCE_GFLOPS} GFLOP/s"][: 3 + (kind is Cpu)]
    print(f"{args.backend}, at {image.shape[1]}x{image.shape[0]}")
    print(tabulate([row[: len(headers)] for row in rows], headers, "github", ".2f"))
    print(
        f"score, descriptor and chances over the labels: {pair[OURS] / pair[ITS_LABELS] - 1:+.1%}"
    )
    if kind is Cpu:
        work = gigaflop_a_pass(image)
        rate = 1000 * work / times[OURS]
        print(
            f"a pass is {work:.2f} GFLOP and runs at {rate:.0f} GFLOP/s: "
            f"{rate / gflops:.0%} of the float32 matrix product's {gflops:.0f}"
        )


if __name__ == "__main__":
    main()
