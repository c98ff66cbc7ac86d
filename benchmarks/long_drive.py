"""The peak memory of `calibrate` and `harvest` on a long drive whose frames all differ.

So that it takes minutes, the pictures are tiny, and the network is one layer with the shipped
descriptor's width. What these commands keep of a frame depends on neither.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from training.deployment.graphs import trace_to_onnx
from training.networks.segmentation import channels_first
from uncert_seg_ros import Segmenter
from uncert_seg_ros.perception.backends.interface import OUTPUT_NAMES
from uncert_seg_ros.perception.model_file import ModelFile

# The kernel's high-water mark, since a child's rusage starts from its parent's.
_MEASURED = """
import sys, pathlib
from uncert_seg_ros.__main__ import main
status = main(sys.argv[1:])
print(*(x for x in pathlib.Path("/proc/self/status").read_text().splitlines() if "VmHWM" in x))
sys.exit(status)
"""


class _OneLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = nn.Conv2d(3, width, 16, 16)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        planes = channels_first(images) / 255
        descriptor = self.layer(planes).relu().mean(dim=(2, 3))
        return planes[:, 0].to(torch.uint8), 0.8 + 0.1 * planes[:, 1], descriptor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=130_000)
    frames, rng = parser.parse_args().frames, np.random.default_rng(0)
    shipped, blank = Segmenter.load(backend="cpu"), np.zeros((32, 64, 3), np.uint8)
    graph = trace_to_onnx(
        _OneLayer(len(shipped(blank).descriptor)), torch.tensor(blank[None]), OUTPUT_NAMES
    )
    info = shipped.model.changed(input_size=32, calibration=None, other_sizes=None).info
    with tempfile.TemporaryDirectory() as folder:
        ModelFile.from_graph(graph, info).write(Path(folder, "model.onnx"))
        video = cv2.VideoWriter(
            f"{folder}/drive.avi", cv2.VideoWriter.fourcc(*"MJPG"), 30, (64, 32)
        )
        for _ in range(frames):
            video.write(cv2.resize(rng.integers(256, size=(4, 8, 3), dtype=np.uint8), (64, 32)))
        video.release()
        for command, model, out in (
            ("calibrate", "model", "site.onnx"),
            ("harvest", "site", "new"),
        ):
            options = ["drive.avi", "--backend=cpu", f"--model={model}.onnx", f"--out={out}"]
            text = subprocess.check_output(
                [sys.executable, "-c", _MEASURED, command, *options], cwd=folder, text=True
            )
            print(f"{command}, {frames} frames: {int(text.split()[-2]) / 1000:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
