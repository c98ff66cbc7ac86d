"""The live node's rate, latency and memory under 720p cameras, over DDS on this machine.

The cameras and the listener run in other processes on the same cores. The listener takes the
status, the speed limit and the labels. With --against, another checkout's node takes turns with
this one under the same cameras. Exit status 1 means that a goal was missed.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Float32

from uncert_seg_ros import Segmenter
from uncert_seg_ros.metrics.timing import durations, matrix_product_gflops
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.ros.tools.environment import keep_dds_private

GEOMETRY = ("camera_height:=1.5", "camera_fov:=1.36")  # so that the speed limit is worked out
HERE = Path(__file__).parents[1]
_WARM_UP_FRAMES, _PATIENCE = 20, 120


@dataclass(frozen=True)
class Measured:
    rates: list[float]  # Hz, of each camera
    latency: np.ndarray  # p50 and p99 from stamp to status, ms
    memory: float  # MB
    cpu: float  # ms of the node's CPU time for each frame with a verdict
    threads: int


class Listener(Node):
    def __init__(self, cameras: list[str]) -> None:
        super().__init__("listener")
        self.latencies: dict[str, dict[float, float]] = {name: {} for name in cameras}
        for name in cameras:
            space, heard = f"{name}/uncert_seg", partial(self._on_status, self.latencies[name])
            self.create_subscription(DiagnosticArray, f"{space}/odd_status", heard, 100)
            for kind, topic in ((Image, "labels"), (Float32, "speed_limit")):
                self.create_subscription(kind, f"{space}/{topic}", lambda _: None, 1, raw=True)

    def _on_status(self, latencies: dict[float, float], message: DiagnosticArray) -> None:
        if message.header.frame_id == "good":
            stamp = stamp_seconds(message.header.stamp)
            latencies.setdefault(stamp, 1000 * (time.time() - stamp))


def start(stack: ExitStack, module: str, *arguments: str, checkout: Path = HERE) -> psutil.Popen:
    command = [sys.executable, "-m", module, *arguments]
    where = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}}
    process = stack.enter_context(psutil.Popen(command, stdout=subprocess.DEVNULL, **where))
    stack.callback(process.terminate)
    return process


def start_node(stack: ExitStack, *parameters: str, checkout: Path = HERE) -> psutil.Popen:
    options = [x for parameter in (*GEOMETRY, *parameters) for x in ("-p", parameter)]
    options = ["--ros-args", "--log-level", "error", *options]
    return start(stack, "uncert_seg_ros.ros.node", *options, checkout=checkout)


def measure(
    cameras: int, rate: float, seconds: float, parameters: list[str], checkout: Path
) -> Measured:
    names = [f"camera{number}" for number in range(cameras)]
    listener, executor = Listener(names), SingleThreadedExecutor()
    executor.add_node(listener)
    with ExitStack() as stack:
        stack.callback(listener.destroy_node)
        topics = "cameras:=" + ",".join(f"{x}=/{x}/image" for x in names)
        node = start_node(
            stack, topics, f"model:={HERE}/models/street.onnx", *parameters, checkout=checkout
        )
        start(stack, "benchmarks.camera", *(f"/{x}/image" for x in names), f"--rate={rate}")
        give_up = time.monotonic() + _PATIENCE
        while min(map(len, listener.latencies.values())) < _WARM_UP_FRAMES:
            if node.poll() is not None or time.monotonic() > give_up:
                raise SystemExit("the node gave no verdicts")
            executor.spin_once(0.1)
        began, cpu = time.time(), sum(node.cpu_times()[:2])
        while time.time() < began + seconds + 1:  # the last frames are still under way
            executor.spin_once(0.1)
        cpu = (sum(node.cpu_times()[:2]) - cpu) * seconds / (seconds + 1)
        memory, threads = node.memory_info().rss / 1e6, node.num_threads()
    found = [
        [latency for stamp, latency in heard.items() if began <= stamp < began + seconds]
        for heard in listener.latencies.values()
    ]
    every = np.concatenate(found)
    rates = [len(latencies) / seconds for latencies in found]
    return Measured(rates, np.percentile(every, [50, 99]), memory, 1000 * cpu / len(every), threads)


def _segmenter_alone() -> float:
    frame = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    return float(np.median(durations(partial(Segmenter.load(), frame), 20)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="for each row")
    parser.add_argument("-p", action="append", default=[], help="a parameter, as name:=value")
    parser.add_argument("--against", type=Path, help="a checkout of another release")
    args = parser.parse_args()
    rows, others = dict[tuple[int, int], Measured](), dict[tuple[int, int], Measured]()
    keep_dds_private()
    rclpy.init(args=[])
    print(f"{psutil.cpu_count()} cores, {matrix_product_gflops():.0f} GFLOP/s")
    print(f"one frame through Segmenter alone: {_segmenter_alone():.0f} ms\n")
    print("| Cameras | Verdicts, Hz | Latency p50, ms | p99 | MB | CPU ms a frame | Threads |")
    print("|---|---|---|---|---|---|---|")
    for cameras, rate in ((1, 10), (1, 30), (1, 60), (4, 15)):
        for checkout in filter(None, (HERE, args.against)):
            row = measure(cameras, rate, args.seconds, args.p, checkout.resolve())
            (rows if checkout is HERE else others)[cameras, rate] = row
            title = f"{cameras} at {rate} Hz" if checkout is HERE else f"… {checkout.name}"
            each = f" ({min(row.rates):.1f} to {max(row.rates):.1f} each)" * (cameras > 1)
            figures = (f"{x:.0f}" for x in (*row.latency, row.memory, row.cpu, row.threads))
            print(f"| {title} | {sum(row.rates):.1f}{each} | {' | '.join(figures)} |", flush=True)
    one, four = rows[1, 60], rows[4, 15]
    memory, gain = four.memory / one.memory, sum(four.rates) / sum(one.rates)
    goals = {
        f"{sum(one.rates):.1f} Hz under a faster camera, of 30": sum(one.rates) >= 30,
        f"four cameras take {memory:.2f} times the memory of one, of under 1.4": memory < 1.4,
        f"and reach {gain:.2f} times its rate, of at least 1": round(gain, 2) >= 1,
    }
    for (cameras, rate), other in others.items():
        ratio = sum(rows[cameras, rate].rates) / sum(other.rates)
        goals[f"{cameras} at {rate} Hz: {ratio:.2f} times the other's rate"] = round(ratio, 2) >= 1
    print("", *(f"{'ok    ' if met else 'MISSED'} {text}" for text, met in goals.items()), sep="\n")
    return int(not all(goals.values()))


if __name__ == "__main__":
    sys.exit(main())
