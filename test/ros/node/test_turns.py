import threading
import time
from functools import partial
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import pytest

from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.segmenter import Prepared
from uncert_seg_ros.ros.node import network
from uncert_seg_ros.ros.node.network import Batches, CpuPasses, Network
from uncert_seg_ros.ros.node.turns import Turns
from uncert_seg_ros.support.errors import InferenceError

PATIENCE = 60


class Bench:
    """Each frame stays in its lane until it is let go."""

    def __init__(self, cameras, lanes):
        self.turns, self.entered, self.ended, self.gates = Turns(), SimpleQueue(), SimpleQueue(), {}
        self.cameras = {name: self.turns.join() for name in cameras}
        self.turns.open(lanes)

    def offer(self, *frames):
        self.gates |= {frame: threading.Event() for frame in frames}
        return [self.turns.offer(self.cameras[x[0]], partial(self._work, x)) for x in frames]

    def _work(self, frame, wait_for_turn):
        self.entered.put(frame)
        self.gates[frame].wait(PATIENCE)
        wait_for_turn()
        self.ended.put(frame)

    def next_after(self, frame=None):
        if frame:
            self.gates[frame].set()
        return self.entered.get(timeout=PATIENCE)


def test_two_frames_run_at_once_the_newest_wins_and_the_order_holds():
    bench = Bench("a", lanes=2)
    assert bench.offer("a1", "a2", "a3", "a4", "a5") == [False, False, False, True, True]
    assert {bench.next_after(), bench.next_after()} == {"a1", "a2"}
    assert bench.next_after("a2") == "a5"
    bench.gates["a5"].set()
    assert bench.ended.empty()
    bench.gates["a1"].set()
    assert [bench.ended.get(timeout=PATIENCE) for _ in range(3)] == ["a1", "a2", "a5"]


def test_a_fast_camera_gets_no_more_turns_than_the_others():
    bench = Bench("abc", lanes=1)
    bench.offer("a0", "b0", "c0")
    served = [bench.next_after()]
    for number in range(1, 9):
        bench.offer(*(f"a{number}.{i}" for i in range(5)), f"b{number}", f"c{number}")
        served.append(bench.next_after(served[-1]))
    assert "".join(frame[0] for frame in served) == "abcabcabc"


def test_a_silent_cameras_lane_goes_to_the_other():
    bench = Bench("ab", lanes=2)
    bench.cameras["b"].last_frame -= 2
    bench.offer("a1", "a2")
    assert {bench.next_after(), bench.next_after()} == {"a1", "a2"}


def test_a_camera_that_hangs_in_its_lane_leaves_the_other_lane_free(monkeypatch):
    monkeypatch.setattr("uncert_seg_ros.ros.node.turns._SILENT", PATIENCE)
    bench = Bench("ab", lanes=2)
    bench.offer("a1", "a2", "a3")
    assert bench.next_after() == "a1"
    for frame in ("b1", "b2", "b3", "b4"):
        bench.offer(frame)
        assert bench.next_after() == frame
        bench.gates[frame].set()
        assert bench.ended.get(timeout=PATIENCE) == frame
    assert bench.turns.longest_wait(bench.cameras["a"]) > 0


@pytest.fixture
def cpu(monkeypatch):
    """Runs passes on a clock of the test's. One on all cores takes `seconds`."""
    state = SimpleNamespace(now=0.0, seconds=0.038, period=0.05)
    monkeypatch.setattr(network, "monotonic", lambda: state.now)

    def on(cores, frame):
        state.now += state.seconds * {"all": 1, "half": 1.4}[cores]
        return cores

    passes = CpuPasses(partial(on, "all"), partial(on, "half"), state)

    def run(count, **changes):
        vars(state).update(changes)
        return [passes(None) for _ in range(count)]

    run.turns = state
    return run


def test_a_camera_slower_than_the_network_gets_all_cores_for_each_frame(cpu):
    assert set(cpu(20) + cpu(1, seconds=0.5) + cpu(20, seconds=0.038)) == {"all"}


def test_passes_run_side_by_side_only_while_the_camera_is_the_faster(cpu):
    assert cpu(300, period=1 / 30).count("all") <= 3
    assert set(cpu(5, period=0.05)) == {"all"}
    assert cpu(10, seconds=0.1)[-1] == "half"
    assert set(cpu(120, seconds=0.038)[-20:]) == {"all"}


def test_a_machine_too_slow_to_let_frames_wait_takes_one_at_a_time(cpu):
    assert (cpu(5, period=1 / 30)[-1], cpu.turns.one_at_a_time) == ("half", False)
    assert (set(cpu(5, seconds=0.3)[1:]), cpu.turns.one_at_a_time) == ({"all"}, True)
    assert (cpu(5, seconds=0.038)[-1], cpu.turns.one_at_a_time) == ("half", False)


def test_frames_that_wait_for_the_gpu_share_a_pass_and_a_bad_shape_fails_alone():
    frames = [Prepared(np.full((side, 2, 3), i), (2, 2)) for i, side in enumerate([2, 2, 9, 2])]
    passes, results, entered = [], {}, threading.Event()

    def run_batch(batch):
        entered.set()
        while not passes and len(batches._waiting) < 3:
            time.sleep(0.01)
        passes.append(len(batch))
        if len(batch[0].image) == 9:
            raise InferenceError("no engine")
        return [frame.image.max() for frame in batch]

    def run(index):
        try:
            results[index] = batches(frames[index])
        except InferenceError as error:
            results[index] = str(error)

    batches, threads = (
        Batches(run_batch),
        [threading.Thread(target=run, args=[i]) for i in range(4)],
    )
    for thread in threads:
        thread.start()
        entered.wait(PATIENCE)
    for thread in threads:
        thread.join(PATIENCE)
    assert results == {0: 0, 1: 1, 2: "no engine", 3: 3}
    assert sorted(passes) == [1, 1, 2]


def test_one_model_is_loaded_and_its_two_ways_to_run_agree_bit_for_bit(
    segmenter, clear, monkeypatch
):
    monkeypatch.setattr(network, "_SLOW_PASS", PATIENCE)
    monkeypatch.setattr(Turns, "period", 0.0)
    first, second = (
        Network.shared(segmenter.model, BackendSettings("cpu", 2), 2, print) for _ in range(2)
    )
    assert first is second
    camera, found, expected = first.turns.join(), SimpleQueue(), segmenter(clear[0])
    for _ in ("on all cores, to be timed", "on half of them"):
        first.turns.offer(camera, lambda wait_for_turn: found.put(first(clear[0])))
        prediction = found.get(timeout=PATIENCE)
        assert np.array_equal(prediction.score, expected.score)
        assert np.array_equal(prediction.labels, expected.labels)
    assert first._run._side_by_side == 1
    first.turns.leave(camera)
