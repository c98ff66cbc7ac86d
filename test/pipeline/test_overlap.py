import threading
import time

import numpy as np
import pytest

from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.pipeline.overlap import SharedSegmenter, in_order, segmented


def test_items_overlap_before_their_turn_and_keep_their_order_after_it():
    together, turns = threading.Barrier(3, timeout=60), []

    def work(item, wait_for_turn):
        together.wait()
        time.sleep(0.01 * (2 - item % 3))  # the last of each three is ready first
        wait_for_turn()
        turns.append(item)
        return -item

    assert list(in_order(work, range(9))) == [(item, -item) for item in range(9)]
    assert turns == list(range(9))


@pytest.mark.parametrize("failing", ["work", "items"])
def test_an_error_comes_after_the_results_before_it(failing):
    def items():
        yield from range(6 if failing == "work" else 5)
        raise KeyError("items")

    def work(item, wait_for_turn):
        if item == 5:
            raise KeyError("work")

    found = []
    with pytest.raises(KeyError, match=failing):
        for item, _ in in_order(work, items()):
            found.append(item)
    assert found == list(range(5))


def test_it_reads_only_a_few_ahead_and_leaves_no_thread_when_abandoned():
    items, before = iter(range(1000)), threading.active_count()
    results = in_order(lambda item, wait_for_turn: wait_for_turn(), items)
    next(results)
    results.close()
    assert next(items) <= 5
    assert threading.active_count() == before


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_predictions_equal_the_serial_ones_bit_for_bit(segmenter, clear, threads):
    shared = SharedSegmenter.open(segmenter.model, BackendSettings("cpu", threads))
    for rgb, found in segmented(shared, clear[:4], lambda rgb: rgb):
        expected = segmenter(rgb)
        for name in ("labels", "score", "descriptor"):
            assert np.array_equal(getattr(found, name), getattr(expected, name))
