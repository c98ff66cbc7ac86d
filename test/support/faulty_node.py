"""The real node, with a back end that misbehaves as the file in FAULT_FILE says."""

import os
import sys
import time
from pathlib import Path

from uncert_seg_ros.perception.backends.onnx_runtime import Cpu
from uncert_seg_ros.pipeline.topics import FrameTopics
from uncert_seg_ros.ros.node.plain import main
from uncert_seg_ros.ros.node.publishers import Publishers

FAULT, sound_run, sound_frame = Path(os.environ["FAULT_FILE"]), Cpu.run, Publishers.frame


def faulty_run(self, images):
    while (fault := FAULT.read_text()) == "hang":
        time.sleep(0.05)
    if fault == "raise":
        raise RuntimeError("the GPU fell off the bus")
    time.sleep(0.15 if fault == "slow" else 0)
    labels, score, *others = sound_run(self, images)
    return labels, score * float("nan") if fault == "nan" else score, *others


def faulty_frame(self, topics, header):
    if FAULT.read_text() == f"bug in {self._node.get_namespace().rpartition('/')[2]}":
        raise KeyError("a bug")
    sound_frame(self, topics, header)


def logged_image(self, name):
    if FAULT.read_text() == "tell":
        print("built", name, flush=True)
    return sound_image(self, name)


sound_image, FrameTopics.image = FrameTopics.image, logged_image
Cpu.run, Publishers.frame = faulty_run, faulty_frame
sys.exit(main())
