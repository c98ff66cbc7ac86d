"""Which frame goes into the network next: each camera's newest, and the cameras in turn."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

Work = Callable[[Callable[[], object]], None]  # on one frame; it is handed `wait_for_turn`

_THREADS = 3  # of a camera: two frames on their way through the network, and one being published
_FRAMES_TIMED = 16
_SILENT = 1.0  # seconds after which a camera's share of the lanes goes to the others


@dataclass(eq=False)
class _Job:
    work: Work
    since: float  # when its camera began to wait for a turn
    earlier: threading.Event | None = None
    done: threading.Event = field(default_factory=threading.Event)


class Turns:
    """A frame holds a lane from its decoding to the end of its pass.

    It takes one only when one is free, so that no work is spent on a frame that a newer one
    replaces. No camera holds more than its share, so one that is slow to decode starves no other.
    """

    def __init__(self) -> None:
        self._lock, self._lanes = threading.Lock(), 0
        self.one_at_a_time = False  # for each camera
        self._cameras: list[CameraThreads] = []
        self._waiting: dict[CameraThreads, _Job] = {}  # the longest wait comes first
        self._in_lanes: dict[_Job, CameraThreads] = {}
        self._arrivals: deque[float] = deque(maxlen=_FRAMES_TIMED)

    @property
    def period(self) -> float:
        """Seconds from one frame to the next, of all cameras together."""
        with self._lock:
            times = self._arrivals
            return (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else math.inf

    def open(self, lanes: int) -> None:
        with self._lock:
            self._lanes = lanes
            self._dispatch()

    def join(self) -> "CameraThreads":
        with self._lock:
            self._cameras.append(CameraThreads(self))
            return self._cameras[-1]

    def leave(self, camera: "CameraThreads") -> None:
        with self._lock:
            self._cameras.remove(camera)
            self._waiting.pop(camera, None)
        camera.close()

    def offer(self, camera: "CameraThreads", work: Work) -> bool:
        """Returns whether an older frame was dropped for this one, which keeps its place."""
        with self._lock:
            self._arrivals.append(time.monotonic())
            camera.last_frame = self._arrivals[-1]
            older = self._waiting.get(camera)
            if camera in self._cameras:
                self._waiting[camera] = _Job(work, older.since if older else self._arrivals[-1])
                self._dispatch()
            return older is not None

    def longest_wait(self, camera: "CameraThreads") -> float:
        """Seconds for which the camera's oldest unfinished frame has been here."""
        with self._lock:
            oldest = camera.under_way[0] if camera.under_way else self._waiting.get(camera)
            return time.monotonic() - oldest.since if oldest else 0.0

    def run(self, camera: "CameraThreads", job: _Job) -> None:
        try:
            job.work(partial(self._wait_for_turn, job))
        finally:
            self._wait_for_turn(job)
            with self._lock:
                camera.under_way.remove(job)
                job.done.set()
                self._dispatch()

    def _wait_for_turn(self, job: _Job) -> None:
        with self._lock:
            if self._in_lanes.pop(job, None):
                self._dispatch()
        if job.earlier:
            job.earlier.wait()

    def _dispatch(self) -> None:
        now = time.monotonic()
        live = sum(now - camera.last_frame < _SILENT for camera in self._cameras)
        share = 1 if self.one_at_a_time else max(1, self._lanes // max(1, live))
        for camera in list(self._waiting):
            holders = list(self._in_lanes.values())
            has_room = holders.count(camera) < share and len(camera.under_way) < _THREADS
            if has_room and len(holders) < self._lanes:
                job = self._waiting.pop(camera)
                job.earlier = camera.under_way[-1].done if camera.under_way else None
                self._in_lanes[job] = camera
                camera.under_way.append(job)
                camera.jobs.put(job)


class CameraThreads:
    """Daemons, unlike a ThreadPoolExecutor's: a pass that hangs must not keep the node alive."""

    def __init__(self, turns: Turns) -> None:
        self.fatal: BaseException | None = None
        self.last_frame = time.monotonic()
        self.under_way: list[_Job] = []
        self.jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._threads = [
            threading.Thread(target=self._serve, args=(turns,), name="frame", daemon=True)
            for _ in range(_THREADS)
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        patience = time.monotonic() + 2
        for _ in self._threads:
            self.jobs.put(None)
        for thread in self._threads:
            thread.join(max(0, patience - time.monotonic()))

    def _serve(self, turns: Turns) -> None:
        while job := self.jobs.get():
            try:
                turns.run(self, job)
            except BaseException as error:  # the next heartbeat finds it
                self.fatal = error
            del job  # and with it the camera's message
