"""Replay's rate against Segmenter's, and its time and memory on a drive ten times as long."""

import argparse
import itertools
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from uncert_seg_ros import Segmenter
from uncert_seg_ros.metrics.timing import durations
from uncert_seg_ros.recordings.bag_writer import BagWriter, header, image_message
from uncert_seg_ros.replay.drive import replay
from uncert_seg_ros.replay.options import ReplayOptions
from uncert_seg_ros.synthetic.rendered_drive import rendered_drive


def _measure(bag: Path) -> tuple[float, float, float]:
    started = time.perf_counter()
    replay(bag, bag.with_suffix(".out"), ReplayOptions({"backend": "cpu"}))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return (
        time.perf_counter() - started,
        megabytes,
        (bag.with_suffix(".out") / "report.html").stat().st_size / 1e6,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=200, help="of the short drive")
    frames = parser.parse_args().frames
    pictures = [frame.read() for frame in rendered_drive(4).frames()]
    with tempfile.TemporaryDirectory() as folder:
        for count in (frames, 10 * frames):
            bag = Path(folder) / f"drive{count}"
            with closing(BagWriter(bag)) as writer:
                for index, rgb in zip(range(1, count + 1), itertools.cycle(pictures)):
                    writer.write(
                        "/image", index / 30, image_message(rgb, header(index * 10**9 // 30, ""))
                    )
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, memory, report = pool.submit(_measure, bag).result()
            print(
                f"{count} frames: {seconds:.1f} s, {count / seconds:.1f} Hz, "
                f"{memory:.0f} MB, report {report:.1f} MB"
            )
    segmenter, cycle = Segmenter.load(backend="cpu"), itertools.cycle(pictures)
    print(
        f"Segmenter alone: {1000 / durations(lambda: segmenter(next(cycle)), frames).mean():.1f} Hz"
    )


if __name__ == "__main__":
    main()
