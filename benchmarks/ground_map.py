"""What the ground map costs on real drives, and which drawn boxes parallax takes for flat.

python -m benchmarks.ground_map BAG [BAG …] [--depth TOPIC] [--only cost boxes]

A frame's cost is its odometry, its view of the ground with parallax, the map, and the limit. The
network runs once, before. Each frame counts with the least CPU time of a few passes, which leaves
out what other processes do to the caches. `memory` is all that the limiter holds after each lap.
"""

import argparse
import gc
import time
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.odd_footage import image_set
from uncert_seg_ros.driving.limiter import SpeedLimiter
from uncert_seg_ros.geometry.flat_marks import LIKELY_VERDICTS, LIKELY_WITHIN
from uncert_seg_ros.geometry.ground_motion import GroundMotion, Picture
from uncert_seg_ros.geometry.parallax import Parallax, Verdict, verdict_on
from uncert_seg_ros.geometry.pose import Placement, Pose
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.judging import Playback

CAR = {"robot_width": 1.8, "braking": 3.0, "max_speed": 5.0, "threads": 1}
_PASSES, _LAPS, _BOX_SIZES = 3, 3, (0.1, 0.2, 0.4)


def _limiter(playback: Playback) -> SpeedLimiter:
    return SpeedLimiter(*playback.parameters.of_the_map, playback.segmenter.model.info)


def _seconds(limiter: SpeedLimiter, outcomes: list[Outcome], later: float = 0.0) -> Iterator[float]:
    for outcome in outcomes:
        sight, prediction = outcome.readings.sight, outcome.prediction
        assert sight is not None and prediction is not None
        sight = replace(sight, stamp=sight.stamp + later, arrival=sight.arrival + later)
        poses = [
            replace(x, stamp=x.stamp + later, arrival=x.arrival + later)
            for x in outcome.readings.moves
            if isinstance(x, Pose)
        ]
        started = time.thread_time()
        for pose in poses:
            limiter.move(pose)
        limiter.observe(prediction, sight, outcome.status)
        limiter.limit(outcome.status, sight.arrival)
        yield time.thread_time() - started


def cost(playback: Playback, outcomes: list[Outcome]) -> str:
    passes = [list(_seconds(_limiter(playback), outcomes)) for _ in range(_PASSES)]
    times, lap = 1000 * np.min(passes, axis=0), outcomes[-1].time + 0.1
    tracemalloc.start()
    limiter, held = _limiter(playback), []
    for index in range(_LAPS):
        sum(_seconds(limiter, outcomes, index * lap))
        gc.collect()
        held.append(f"{tracemalloc.get_traced_memory()[0] / 1e6:.1f}")
    tracemalloc.stop()
    return f"mean {times.mean():.2f} ms, worst {times.max():.2f} ms, memory {', '.join(held)} MB"


def _with_box(motion: GroundMotion, size: float, face: np.ndarray, place: complex) -> Verdict:
    """Draws an upright square into both pictures, and asks whether it is flat."""
    now, sides, ups = motion.now, np.array([1, -1, -1, 1]) * size / 2, [size, size, 0, 0]
    points = [np.full(4, place.real), place.imag + sides, np.array(ups) - now.camera.height]
    here = now.from_ground_frame @ points
    there = np.transpose([motion.warp(up) @ x for up, x in zip(ups, here.T, strict=True)])

    def drawn(picture: Picture, corners: np.ndarray) -> Picture:
        quad = (corners[:2] / corners[2]).T.astype(np.float32)
        square = np.array([[0, 0], [31, 0], [31, 31], [0, 31]], np.float32)
        warp = cv2.getPerspectiveTransform(square, quad)
        blurred = cv2.GaussianBlur(face, (0, 0), 12 / float(np.ptp(quad[:, 0])))
        paint, cover = (
            cv2.warpPerspective(layer, warp, picture.rgb.shape[1::-1]).astype(np.float32)
            for layer in (blurred, np.full_like(face, 255))
        )
        rgb = (picture.rgb * (1 - cover / 255) + paint).clip(0, 255).astype(np.uint8)
        return replace(picture, rgb=rgb)

    pixels, quad = now.pixels.reshape(-1, 2), (here[:2] / here[2]).T
    pixels = pixels[((pixels > quad.min(axis=0) - 3) & (pixels < quad.max(axis=0) + 3)).all(axis=1)]
    if not len(pixels):
        return Verdict.UNKNOWN  # it has gone under the picture
    return verdict_on(
        replace(motion, now=drawn(now, here), earlier=drawn(motion.earlier, there)), pixels
    )


def boxes(playback: Playback, outcomes: list[Outcome]) -> str:
    """They stand 7 to 13 m ahead, and move with the ground's motion as it was found.

    One that is likely flat is tried in the next frames, where more such verdicts would free it.
    """
    rng, parallax, counts = np.random.default_rng(0), Parallax(), Counter[object]()
    faces = [
        cv2.resize(x.read_image(), (32, 32), interpolation=cv2.INTER_AREA)
        for x in image_set("outliers").samples[::4]
    ]
    likely: list[tuple[list[float], float, np.ndarray, complex]] = []  # times, size, face, place
    for outcome in outcomes:
        if not (ground := outcome.ground) or outcome.prediction is None:
            continue
        view, has_odometry = ground.view, outcome.speed.driven_speed >= 0
        picture = Picture(outcome.prediction.coarse_image, view.camera, view.sure, outcome.time)
        parallax.look(picture, ground.robot if has_odometry else None)
        if not (motion := parallax.ground_motion()):
            continue
        camera = ground.robot.then(view.camera.on_robot) if has_odometry else Placement()
        earlier, likely = likely, []
        for times, size, face, place in earlier:
            if not (times := [time for time in times if outcome.time - time < LIKELY_WITHIN]):
                continue
            verdict = _with_box(motion, size, face, camera.inwards(place))
            times += [outcome.time] * (verdict == Verdict.LIKELY_FLAT)
            if verdict == Verdict.FLAT or len(times) >= LIKELY_VERDICTS:
                counts[size, "later"] += 1
            else:
                likely.append((times, size, face, place))
        counts[0] += 1
        for size in _BOX_SIZES:
            face, place = (
                faces[rng.integers(len(faces))],
                complex(*rng.uniform((7, -0.5), (13, 0.5))),
            )
            counts[size, verdict := _with_box(motion, size, face, place)] += 1
            if verdict == Verdict.LIKELY_FLAT:
                likely.append(([outcome.time], size, face, camera.outwards(place)))
    return f"of {counts[0]} each, " + "; ".join(
        f"{size} m: {counts[size, Verdict.FLAT]} freed at once, {counts[size, 'later']} later"
        for size in _BOX_SIZES
    )


def main() -> None:
    parts = {part.__name__: part for part in (cost, boxes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bags", nargs="+", type=Path, help="with camera_info and /tf_static")
    parser.add_argument("--depth", help="the topic of the depth")
    parser.add_argument("--only", nargs="+", choices=list(parts), help="default: all")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    for bag in args.bags:
        playback = Playback.open(bag, ReplayOptions(parameters=CAR, depth=args.depth))
        outcomes = [replace(outcome, rgb=None) for outcome in playback.outcomes()]
        for name in args.only or parts:
            print(f"| {bag} | {name}: {parts[name](playback, outcomes)} |", flush=True)


if __name__ == "__main__":
    main()
