"""Replay's rate on 720p with the speed limit on, and its memory on a drive ten times as long."""

import argparse
import itertools
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from uncert_seg_ros import Segmenter
from uncert_seg_ros.metrics.timing import durations
from uncert_seg_ros.recordings.bag_writer import BagWriter, header, image_message, message
from uncert_seg_ros.recordings.incidents import full_size_jpeg
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive import replay
from uncert_seg_ros.synthetic.rendered_drive import rendered_drive

_RATE = 30
_PARAMETERS = {"backend": "cpu", "camera_height": 1.5, "camera_fov": 1.3}


def _write_bag(path: Path, pictures: list[np.ndarray], count: int, as_jpeg: bool) -> None:
    jpegs = [np.frombuffer(full_size_jpeg(rgb), np.uint8) for rgb in pictures]
    with closing(BagWriter(path)) as writer:
        for index in range(1, count + 1):
            stamped, shown = header(index * 10**9 // _RATE, ""), index % len(pictures)
            content = image_message(pictures[shown], stamped)
            if as_jpeg:
                fields = {"header": stamped, "format": "jpeg", "data": jpegs[shown]}
                content = message("sensor_msgs/CompressedImage", **fields)
            writer.write("/image", index / _RATE, content)


def _measure(recording: Path, out: Path) -> str:
    """From opening the recording and the model until the result is written."""
    started, cpu = time.perf_counter(), time.process_time()
    count = replay(recording, out, ReplayOptions(_PARAMETERS))["figures"]["frames"]
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    return (
        f"{count} frames: {count / seconds:.1f} Hz, {1000 * cpu / count:.1f} ms of CPU a frame, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB, "
        f"report {(out / 'report.html').stat().st_size / 1e6:.1f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=200, help="of the short drives")
    parser.add_argument("more", nargs="*", type=Path, metavar="INPUT", help="also measure these")
    args = parser.parse_args()
    pictures = [cv2.resize(frame.read(), (1280, 720)) for frame in rendered_drive(4).frames()]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bags = {"raw": args.frames, "jpeg": args.frames, "jpeg_long": 10 * args.frames}
        for kind, count in bags.items():
            _write_bag(folder / kind, pictures, count, as_jpeg=kind != "raw")
        for recording in (*(folder / kind for kind in bags), *args.more):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                line = pool.submit(_measure, recording, folder / "out").result()
            print(f"{recording.name}, {line}", flush=True)
    segmenter, cycle = Segmenter.load(backend="cpu"), itertools.cycle(pictures)
    rate = 1000 / durations(lambda: segmenter(next(cycle)), args.frames).mean()
    print(f"Segmenter alone, one frame at a time: {rate:.1f} Hz")


if __name__ == "__main__":
    main()
