"""Replay's rate on 720p with the speed limit on, and its memory on a drive ten times as long.

With --against, another checkout's replay takes turns with this one on the same bags. Each line
is the fastest of a few runs.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from uncert_seg_ros import Segmenter
from uncert_seg_ros.metrics.timing import durations
from uncert_seg_ros.recordings.bag_writer import MESSAGES, BagWriter, header, image_message, message
from uncert_seg_ros.recordings.incident_recorder import full_size_jpeg
from uncert_seg_ros.synthetic.rendered_drive import rendered_drive

_RATE, _SPEED, _HERE = 30, 9.0, Path(__file__).parents[1]
_FLAGS = ("--backend", "cpu", "--camera-height", "1.5", "--camera-fov", "1.36")


def _odometry(stamped: object, metres: float) -> object:
    place, ahead = (
        MESSAGES.geometry("Point", metres, 0, 0),
        MESSAGES.geometry("Quaternion", 0, 0, 0, 1),
    )
    pose = message("geometry_msgs/Pose", position=place, orientation=ahead)
    linear, angular = (MESSAGES.geometry("Vector3", x, 0, 0) for x in (_SPEED, 0))
    twist = message("geometry_msgs/Twist", linear=linear, angular=angular)
    return message(
        "nav_msgs/Odometry",
        header=stamped,
        child_frame_id="base_link",
        pose=message("geometry_msgs/PoseWithCovariance", pose=pose, covariance=np.zeros(36)),
        twist=message("geometry_msgs/TwistWithCovariance", twist=twist, covariance=np.zeros(36)),
    )


def _write_bag(path: Path, pictures: list[np.ndarray], count: int, as_jpeg: bool) -> None:
    jpegs = [np.frombuffer(full_size_jpeg(rgb), np.uint8) for rgb in pictures]
    with closing(BagWriter(path)) as writer:
        for index in range(1, count + 1):
            stamped, shown = header(index * 10**9 // _RATE, ""), index % len(pictures)
            content = image_message(pictures[shown], stamped)
            if as_jpeg:
                fields = {"header": stamped, "format": "jpeg", "data": jpegs[shown]}
                content = message("sensor_msgs/CompressedImage", **fields)
            writer.write("/odom", index / _RATE, _odometry(stamped, _SPEED * index / _RATE))
            writer.write("/image", index / _RATE, content)


def _measure(recording: Path, out: Path, checkout: Path) -> tuple[float, str]:
    """The whole command, with its imports, the loading of the model and the report."""
    arguments = recording, "--out", out, "--odom", "/odom", "--model", _HERE / "models/street.onnx"
    command = [sys.executable, "-m", "uncert_seg_ros", "replay", *map(str, arguments), *_FLAGS]
    environment, started = os.environ | {"PYTHONPATH": str(checkout)}, time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=checkout, env=environment)
    _, status, used = os.wait4(process.pid, 0)
    seconds, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
    if status:
        raise SystemExit(f"the replay of {checkout} failed")
    count = json.loads((out / "summary.json").read_bytes())["figures"]["frames"]
    report = (out / "report.html").stat().st_size / 1e6
    shutil.rmtree(out)
    return seconds, (
        f"{count} frames: {count / seconds:.1f} Hz, {1000 * cpu / count:.1f} ms of CPU a frame, "
        f"{used.ru_maxrss / 1000:.0f} MB, report {report:.1f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=200, help="of the short drives")
    parser.add_argument(
        "more", nargs="*", type=Path, metavar="INPUT", help="also measure these bags with /odom"
    )
    parser.add_argument("--against", type=Path, help="a checkout of another release")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    pictures = [
        cv2.resize(frame.read(), (1280, 720)) for frame in rendered_drive(2, _RATE).frames()
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bags = {"raw": args.frames, "jpeg": args.frames, "jpeg_long": 10 * args.frames}
        for kind, count in bags.items():
            _write_bag(folder / kind, pictures, count, as_jpeg=kind != "raw")
        for recording in (*(folder / kind for kind in bags), *args.more):
            checkouts = [path.resolve() for path in (_HERE, args.against) if path]
            rounds = [
                [_measure(recording.resolve(), folder / "out", x) for x in checkouts]
                for _ in range(args.rounds)
            ]
            for checkout, *runs in zip(checkouts, *rounds, strict=True):
                print(f"{checkout.name}, {recording.name}, {min(runs)[1]}", flush=True)
    segmenter, cycle = Segmenter.load(backend="cpu"), itertools.cycle(pictures)
    rate = 1000 / durations(lambda: segmenter(next(cycle)), args.frames).mean()
    print(f"Segmenter alone, one frame at a time: {rate:.1f} Hz")


if __name__ == "__main__":
    main()
