import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.segmenter import Prepared
from uncert_seg_ros.pipeline.overlap import SharedSegmenter, segmented


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_predictions_equal_the_serial_ones_bit_for_bit(segmenter, clear, threads):
    shared = SharedSegmenter.open(segmenter.model, BackendSettings("cpu", threads))
    for rgb, found in segmented(shared, clear[:4], lambda rgb: rgb):
        expected = segmenter(rgb)
        for name in ("labels", "score", "descriptor"):
            assert np.array_equal(getattr(found, name), getattr(expected, name))


def test_frames_that_wait_for_the_gpu_share_a_pass_and_a_bad_shape_fails_alone():
    frames = [Prepared(np.full((side, 2, 3), i), (2, 2)) for i, side in enumerate([2, 2, 9, 2])]
    passes, entered = [], threading.Event()

    def run(images):
        entered.set()
        while not passes and len(shared._waiting) < 3:
            time.sleep(0.01)
        passes.append(len(images))
        if images.shape[1] == 9:
            raise RuntimeError("no engine")
        return [images.max(axis=(1, 2, 3))]

    shared = SharedSegmenter(None, SimpleNamespace(run=run, batch_size=4), lanes=1)
    with ThreadPoolExecutor(4) as pool:
        results = [(pool.submit(shared.run, frame), entered.wait(60))[0] for frame in frames]
    assert "no engine" in str(results.pop(2).exception())
    assert [result.result() for result in results] == [(0,), (1,), (3,)]
    assert sorted(passes) == [1, 1, 2]
