"""The real node, with a back end that misbehaves as the file in FAULT_FILE says.

If a file `clock` lies beside that one, the node takes the time from it, and notes what it hears.
"""

import os
import sys
import time
from pathlib import Path

from uncert_seg_ros.perception.backends.onnx_runtime import Cpu
from uncert_seg_ros.pipeline.topics import FrameTopics
from uncert_seg_ros.ros.node import live, publishers, wiring
from uncert_seg_ros.ros.node.plain import main
from uncert_seg_ros.ros.node.publishers import Publishers

FAULT, sound_run, sound_frame = Path(os.environ["FAULT_FILE"]), Cpu.run, Publishers.frame


def faulty_run(self, images):
    while (fault := FAULT.read_text()) == "hang":
        time.sleep(0.02)
    if fault == "raise":
        raise RuntimeError("the GPU fell off the bus")
    time.sleep(0.15 if fault == "slow" else 0)
    labels, score, *others = sound_run(self, images)
    return labels, score * float("nan") if fault == "nan" else score, *others


def faulty_frame(self, topics):
    if FAULT.read_text() == f"bug in {self._node.get_namespace().rpartition('/')[2]}":
        raise KeyError("a bug")
    sound_frame(self, topics)


def logged_image(self, name):
    if FAULT.read_text() == "tell":
        print("built", name, flush=True)
    return sound_image(self, name)


def hand_time(clock, camera=live.LiveCamera):
    def now():
        return float(clock.read_text())

    def noted(method):
        def call(self, *arguments):
            method(self, *arguments)
            print("heard", arguments[0] if method.__name__ == "hear" else "image", flush=True)

        return call

    live.steady_now = wiring.steady_now = publishers.steady_now = now
    submit, camera.hear = noted(camera.submit), noted(camera.hear)
    camera.submit = lambda self, message, _, waited: submit(self, message, now(), waited)


if FAULT.with_name("clock").exists():
    hand_time(FAULT.with_name("clock"))
sound_image, FrameTopics.image = FrameTopics.image, logged_image
Cpu.run, Publishers.frame = faulty_run, faulty_frame
sys.exit(main())
