"""The node under a fast 720p camera that damages frames and is killed every minute.

On two cores it outruns one pass, so frames overlap. Exit status 1 means a check failed.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Float32

from benchmarks.live import start_node
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.perception.outputs import stamp_seconds
from uncert_seg_ros.ros.tools.environment import keep_dds_private

_MAX_GAP = 1.0
_DELIVERY = 0.1  # allowed on top of the camera timeout, for the status to reach this process


class Listener(Node):
    def __init__(self) -> None:
        super().__init__("soak")
        self.create_subscription(DiagnosticArray, "uncert_seg/odd_status", self._on_status, 200)
        for name in ("labels", "uncertainty_mask"):
            self.create_subscription(Image, f"uncert_seg/{name}", lambda _: None, 1, raw=True)
        self.create_subscription(Float32, "uncert_seg/speed_limit", self._on_limit, 200)
        self.states: Counter[str] = Counter()
        self.latencies: list[float] = []
        self.longest_gap, self.unbacked, self.out_of_order = 0.0, 0, 0
        self.moving = 0
        self._last_heard: float | None = None
        self._last_stamp = 0.0
        self.camera_started = time.monotonic()

    def note_gap(self) -> None:
        now = time.monotonic()
        gap, self._last_heard = now - (self._last_heard or now), now
        self.longest_gap = max(self.longest_gap, gap)
        if gap > _MAX_GAP / 2:
            self._report(f"a gap of {gap:.2f} s")

    def _report(self, fault: str) -> None:
        print(
            f"{time.monotonic() - self.camera_started:.2f} s into the minute: {fault}", flush=True
        )

    def _on_limit(self, message: Float32) -> None:
        self.moving += message.data > 0

    def _on_status(self, message: DiagnosticArray) -> None:
        self.note_gap()
        state, stamp = message.status[0].message, stamp_seconds(message.header.stamp)
        age, good = time.time() - stamp, message.header.frame_id == "good"
        self.states[state] += 1
        if state == "in_odd" and not (good and age <= MonitorSettings().camera_timeout + _DELIVERY):
            self.unbacked += 1
            self._report(f"in_odd on a {message.header.frame_id} frame {age:.2f} s old")
        if good and stamp != self._last_stamp:
            self.out_of_order += stamp < self._last_stamp
            self._last_stamp = stamp
            self.latencies.append(1000 * age)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--damaged", type=float, default=0.1)
    parser.add_argument("--threads", type=int, default=0, help="the node's")
    parser.add_argument("--rate", type=float, default=45, help="the camera's, in Hz")
    args = parser.parse_args()
    keep_dds_private()
    rclpy.init(args=[])
    listener, executor, memory = Listener(), SingleThreadedExecutor(), []
    executor.add_node(listener)
    with ExitStack() as stack:
        node = start_node(stack, f"threads:={args.threads}")
        for minute in range(1, args.minutes + 1):
            camera = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "benchmarks.camera",
                    f"--damaged={args.damaged}",
                    f"--rate={args.rate}",
                ]
            )
            listener.camera_started = time.monotonic()
            try:
                while time.monotonic() < listener.camera_started + 60:
                    executor.spin_once(0.1)
                memory.append(node.memory_info().rss / 1e6)
            finally:
                camera.kill()
            while camera.poll() is None:  # a wait would make the statuses look late
                executor.spin_once(0.01)
            print(f"minute {minute}: {memory[-1]:.0f} MB, {dict(listener.states)}", flush=True)
        listener.note_gap()
    growth = memory[-1] / memory[min(1, len(memory) - 1)] - 1
    p50, p99 = np.percentile(listener.latencies, [50, 99])
    print(
        f"stamp to status: p50 {p50:.1f} ms, p99 {p99:.1f} ms, "
        f"over {len(listener.latencies)} frames"
    )
    checks = {
        f"memory against the second minute's: {growth:+.1%}": abs(growth) <= 0.05,
        f"longest gap in the status: {listener.longest_gap:.2f} s": listener.longest_gap
        <= _MAX_GAP,
        f"in_odd without a fresh good frame: {listener.unbacked}": listener.unbacked == 0,
        f"verdicts out of order: {listener.out_of_order}": listener.out_of_order == 0,
        f"speed limits above 0: {listener.moving}": listener.moving > 0,
        f"in_odd statuses: {listener.states['in_odd']}": listener.states["in_odd"] > 0,
    }
    for text, passed in checks.items():
        print("ok    " if passed else "FAILED", text)
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
