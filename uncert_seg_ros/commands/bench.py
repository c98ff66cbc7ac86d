"""`uncert-seg bench`: the time of each stage of a frame, as the node runs them."""

import argparse
import array
import time
from argparse import Namespace
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
from tabulate import tabulate

from uncert_seg_ros.commands import arguments, engine
from uncert_seg_ros.geometry.pose import Pose
from uncert_seg_ros.metrics.timing import REFERENCE_GFLOPS, with_machine_speed
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import BACKEND_NAMES
from uncert_seg_ros.perception.decoding import decode
from uncert_seg_ros.perception.outputs import image_fields
from uncert_seg_ros.perception.scaling import Size, scale_image
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.perceive import Perceived
from uncert_seg_ros.pipeline.sensors import Sensors
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic.rendered_drive import rendered_drive

STAGES = ("decode", "resize", "network", "monitor and map", "full-size outputs", "message buffers")
_OUTPUTS = ("labels", "confidence", "uncertainty_mask")
_RATE, _SPEED = 30, 9.0  # of the rendered drive, in Hz and m/s
_RENDERED_CAMERA = {"camera_height": 1.5, "camera_fov": 1.36}
_LEAST_EQUAL = (0.995, 0.99)  # labels, mask


def stage_times(
    segmenter: Segmenter, parameters: Parameters, pictures: list[np.ndarray], frames: int
) -> np.ndarray:
    """Milliseconds, frames × STAGES, from an rgb8 message to a limit and three mono8 messages."""
    messages = [SimpleNamespace(data=p.tobytes(), **image_fields(p)) for p in pictures]
    decider, sensors = Decider(segmenter.model, parameters), Sensors(parameters)
    rows, now = [], time.perf_counter
    for index in range(frames + 5):
        stamp, marks = 1 + index / _RATE, [now()]
        rgb = decode(messages[index % len(messages)])
        marks.append(now())
        prepared = segmenter.prepare(rgb)
        marks.append(now())
        prediction = segmenter.finish(prepared, segmenter.run(prepared))
        marks.append(now())
        frame, pose = Frame(stamp, stamp, rgb.copy), Pose(stamp, stamp, _SPEED * stamp, 0, 0)
        decider.decide(Perceived(frame, rgb, prediction), replace(sensors.at(frame), moves=(pose,)))
        marks.append(now())
        outputs = [getattr(prediction, name) for name in _OUTPUTS]
        marks.append(now())
        for pixels in outputs:
            array.array("B").frombytes(pixels.data.cast("B"))
        rows.append(np.diff([*marks, now()]))
    return 1000 * np.array(rows[5:])


def agreement(first: Segmenter, second: Segmenter, pictures: list[np.ndarray]) -> np.ndarray:
    """The shares of labels and of the mask that are equal."""
    pairs = [(first(rgb), second(rgb)) for rgb in pictures]
    shares = [
        [np.mean(a.labels == b.labels), np.mean(a.uncertain == b.uncertain)] for a, b in pairs
    ]
    return np.asarray(np.mean(shares, axis=0))


def _print_times(name: str, times: np.ndarray, gflops: float) -> None:
    total = times.sum(axis=1)
    outside = total - times[:, STAGES.index("network")]
    rows = [
        [title, *np.percentile(column, [50, 90, 99]), f"{column.sum() / total.sum():.1%}"]
        for title, column in [
            *zip(STAGES, times.T, strict=True),
            ("all but the network", outside),
            ("frame", total),
        ]
    ]
    rate = 1000 / total.mean()
    scaled = f", or {rate * REFERENCE_GFLOPS / gflops:.1f} Hz at {REFERENCE_GFLOPS} GFLOP/s"
    print(f"\n{name}: {rate:.1f} Hz{scaled if name.endswith('cpu') else ''}")
    print(f"float32 matrix product on this CPU: {gflops:.0f} GFLOP/s")
    print(tabulate(rows, ["ms", "p50", "p90", "p99", "share"], floatfmt=".2f"))


def bench(parameters: Parameters, size: Size, frames: int, every_backend: bool) -> int:
    """Returns 1 if a back end's outputs differ from the CPU's."""
    model = parameters.node.read_model()
    height, width = model.info.network_size(size)
    pictures = [scale_image(f.read(), size) for f in rendered_drive(16 / _RATE, _RATE).frames()]

    def opened(name: str) -> Segmenter:
        return Segmenter(
            model, open_backend(model, replace(parameters.backend, backend=name), size)
        )

    differs = False
    print(f"{size[1]}x{size[0]} frames, run at {width}x{height}")
    for name in BACKEND_NAMES if every_backend else [parameters.backend.backend]:
        try:
            segmenter = opened(name)
        except InputError as error:
            if not every_backend:
                raise
            print(f"\n{error}")
            continue
        timed = partial(stage_times, segmenter, parameters, pictures, frames)
        times, gflops = with_machine_speed(timed)
        _print_times(segmenter.backend.name, times, gflops)
        if every_backend and name != "cpu":
            equal = agreement(opened("cpu"), segmenter, pictures[::2])
            passed = bool((equal >= _LEAST_EQUAL).all())
            differs |= not passed
            print(
                f"equal to cpu: {equal[0]:.2%} of labels, {equal[1]:.2%} of the mask"
                + " FAILED" * (not passed)
            )
    return int(differs)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    engine.add_model_and_size(parser)
    parser.add_argument("--frames", type=arguments.between(int, 1, 10**6), default=200)
    parser.add_argument("--all", action="store_true", help="every back end present, with parity")


def run(args: Namespace) -> int:
    parameters = Parameters.of(arguments.given_parameters(args) | _RENDERED_CAMERA)
    return bench(parameters, args.size, args.frames, args.all)
