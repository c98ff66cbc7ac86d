import threading
import time
from queue import SimpleQueue

import pytest

from uncert_seg_ros.pipeline.scheduler import Scheduler, Stream, in_order

PATIENCE = 60


@pytest.mark.parametrize(("cores", "busy"), [(1, 1), (2, 2), (3, 3), (12, 4)])
def test_items_overlap_on_a_thread_a_core_and_keep_their_order(cores, busy, monkeypatch):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: cores)
    together, threads = threading.Barrier(busy, timeout=PATIENCE), set()

    def work(item):
        threads.add(threading.current_thread())
        if item < busy:
            together.wait()
            time.sleep(0.01 * (busy - item))  # the last of them is ready first
        return -item

    assert list(in_order(work, range(30))) == [(item, -item) for item in range(30)]
    assert len(threads) == busy and threading.current_thread() in threads
    assert list(in_order(str, range(500))) == [(item, str(item)) for item in range(500)]


@pytest.mark.parametrize("failing", ["work", "items"])
def test_an_error_comes_after_the_results_before_it(failing):
    def items():
        yield from range(6 if failing == "work" else 5)
        raise KeyError("items")

    def work(item):
        if item == 5:
            raise KeyError("work")

    found = []
    with pytest.raises(KeyError, match=failing):
        for item, _ in in_order(work, items()):
            found.append(item)
    assert found == list(range(5))


def test_an_interrupt_of_the_callers_own_work_is_not_lost(monkeypatch):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 1)

    def work(item):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_order(work, range(100)))


def test_it_reads_only_a_few_ahead_and_leaves_no_thread_when_abandoned():
    items, before = iter(range(1000)), set(threading.enumerate())
    results = in_order(str, items)
    next(results)
    results.close()
    assert next(items) <= 6
    assert set(threading.enumerate()) <= before


class Cameras:
    """Each frame holds its thread until it is let go. Its first letter names its camera."""

    def __init__(self, names, threads):
        scheduler, self.entered, self.gates = Scheduler(), SimpleQueue(), {}
        self.streams = {name: Stream(scheduler, self._work, room=1) for name in names}
        scheduler.start(threads)

    def _work(self, frame):
        self.entered.put(frame)
        self.gates[frame].wait(PATIENCE)
        return frame

    def offer(self, *frames):
        self.gates |= {frame: threading.Event() for frame in frames}
        return [self.streams[frame[0]].offer(frame) for frame in frames]

    def begun(self):
        return self.entered.get(timeout=PATIENCE)

    def finish(self, frame):
        self.gates[frame].set()
        return next(iter(self.streams[frame[0]]))


@pytest.fixture
def cameras(monkeypatch):
    monkeypatch.setattr("uncert_seg_ros.pipeline.scheduler._SILENT", PATIENCE)
    made = []
    yield lambda *arguments: made.append(Cameras(*arguments)) or made[-1]
    for gate in made[0].gates.values():
        gate.set()
    for stream in made[0].streams.values():
        stream.close()


def test_two_frames_run_at_once_the_newest_wins_and_the_order_holds(cameras):
    one = cameras("a", 2)
    for frame in ("a1", "a2"):
        assert (one.offer(frame), one.begun()) == ([False], frame)
    assert one.offer("a3", "a4", "a5") == [False, True, True]
    one.gates["a2"].set()
    assert (one.finish("a1"), one.begun()) == ("a1", "a5")
    assert [one.finish("a2"), one.finish("a5")] == ["a2", "a5"]


def test_a_fast_camera_gets_no_more_turns_than_the_others(cameras):
    three = cameras("abc", 1)
    three.offer("a0", "b0", "c0")
    served = [three.begun()]
    for number in range(1, 9):
        three.offer(*(f"a{number}.{i}" for i in range(5)), f"b{number}", f"c{number}")
        three.finish(served[-1])
        served.append(three.begun())
    assert "".join(frame[0] for frame in served) == "abcabcabc"


def test_a_silent_cameras_thread_goes_to_the_other(cameras):
    two = cameras("ab", 2)
    two.streams["b"].last_offer -= 2 * PATIENCE
    for frame in ("a1", "a2"):
        assert (two.offer(frame), two.begun()) == ([False], frame)


def test_a_camera_that_hangs_leaves_the_other_thread_free(cameras):
    two = cameras("ab", 2)
    assert (two.offer("a1"), two.begun(), two.offer("a2")) == ([False], "a1", [False])
    for frame in ("b1", "b2", "b3", "b4"):
        two.offer(frame)
        assert two.begun() == two.finish(frame) == frame
    assert two.streams["a"].longest_wait() > 0 == two.streams["b"].longest_wait()
