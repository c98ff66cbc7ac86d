"""One loaded model, which all the cameras of a process share."""

import statistics
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from time import monotonic
from weakref import WeakValueDictionary

import numpy as np

from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.segmenter import Outputs, Prepared, Segmenter
from uncert_seg_ros.pipeline.overlap import LANES, threads_of_a_lane
from uncert_seg_ros.ros.node.turns import Turns
from uncert_seg_ros.support.errors import InferenceError

Pass = Callable[[Prepared], Outputs]
_LOADED: "WeakValueDictionary[object, Network]" = WeakValueDictionary()
_LOADING = threading.Lock()
_PASSES_TIMED = 5
_TIMED_AGAIN_AFTER = 100  # passes side by side
_SLOW_PASS = 0.15  # seconds; from here on, overlap would bring frames near camera_timeout


def _timed(run: Pass, frame: Prepared) -> tuple[Outputs, float]:
    began = monotonic()
    return run(frame), monotonic() - began


class CpuPasses:
    """One pass on all cores is the quickest, and two side by side give the most frames a second.

    So passes run side by side only while frames come faster than one on all cores could take them.
    """

    def __init__(self, on_all: Pass, on_half: Pass | None, turns: Turns) -> None:
        self._on_all, self._on_half, self._turns = on_all, on_half, turns
        self._entry, self._halves = threading.Lock(), threading.Semaphore(LANES)
        self._seconds: deque[float] = deque(maxlen=_PASSES_TIMED)
        self._side_by_side = 0

    def __call__(self, frame: Prepared) -> Outputs:
        with self._entry:
            if self._side_by_side >= _TIMED_AGAIN_AFTER:  # the machine's load may have changed
                self._seconds.clear()
                self._side_by_side = 0
            usual = statistics.median(self._seconds or [0.0])
            if not self._on_half or not self._turns.period < usual < _SLOW_PASS:
                return self._alone(frame)
            self._side_by_side += 1
            self._halves.acquire()
        try:
            outputs, seconds = _timed(self._on_half, frame)
        finally:
            self._halves.release()
        if seconds > LANES * _SLOW_PASS:
            self._side_by_side = _TIMED_AGAIN_AFTER
        return outputs

    def _alone(self, frame: Prepared) -> Outputs:
        for _ in range(LANES):
            self._halves.acquire()
        self._halves.release(LANES)  # both have ended, and the entry keeps new ones out
        outputs, seconds = _timed(self._on_all, frame)
        self._seconds.append(seconds)
        is_slow = statistics.median(self._seconds) >= _SLOW_PASS
        self._turns.one_at_a_time = is_slow or not self._on_half  # another would only grow old
        return outputs


class Batches:
    """The frames that came during one pass on a GPU share the next."""

    def __init__(self, run_batch: Callable[[Sequence[Prepared]], list[Outputs]]) -> None:
        self._run_batch, self._changed, self._is_busy = run_batch, threading.Condition(), False
        self._waiting: dict[Future[Outputs], Prepared] = {}

    def __call__(self, frame: Prepared) -> Outputs:
        mine: Future[Outputs] = Future()
        with self._changed:
            self._waiting[mine] = frame
            self._changed.wait_for(lambda: mine.done() or not self._is_busy)
            if mine.done():
                return mine.result()
            # One shape a pass, so that one which the back end cannot run fails no other camera.
            alike = [
                x for x, other in self._waiting.items() if other.image.shape == frame.image.shape
            ]
            frames, self._is_busy = [self._waiting.pop(future) for future in alike], True
        try:
            for future, outputs in zip(alike, self._run_batch(frames), strict=True):
                future.set_result(outputs)
        except Exception as error:  # each camera reports it
            for future in alike:
                future.set_exception(error)
        with self._changed:
            self._is_busy = False
            self._changed.notify_all()
        return mine.result()


class _Starting:
    name, on_cpu, batch_size = "starting", True, 1

    def __init__(self, asked: str) -> None:
        self.slow_step = f"starting back end {asked}"

    def run(self, images: np.ndarray) -> Sequence[np.ndarray]:
        raise InferenceError(self.slow_step)


class Network(Segmenter):
    """It loads on a thread, so that the status goes out meanwhile. `turns` opens when it has."""

    def __init__(self, model: ModelFile, settings: BackendSettings) -> None:
        super().__init__(model, _Starting(settings.backend))
        self.turns = Turns()
        self.fatal: BaseException | None = None
        self._run: Pass = super().run

    @classmethod
    def shared(
        cls,
        model: ModelFile,
        settings: BackendSettings,
        cameras: int,
        announce: Callable[[str], object],
    ) -> "Network":
        """The same one for every camera that asks for this model, size and back end."""
        key = model.sha256, model.info.input_size, settings
        with _LOADING:
            if network := _LOADED.get(key):
                return network
            network = _LOADED[key] = cls(model, settings)
            arguments = settings, cameras, announce
            # No daemon: a process that ends while onnxruntime loads is aborted.
            threading.Thread(target=network._load, args=arguments, daemon=False).start()
        return network

    def run(self, frame: Prepared) -> Outputs:
        return self._run(frame)

    def _load(
        self, settings: BackendSettings, cameras: int, announce: Callable[[str], object]
    ) -> None:
        try:
            backend = open_backend(self.model, settings, announce=announce, batch_size=cameras)
            whole = Segmenter(self.model, backend)
            if not backend.on_cpu:
                self._run = Batches(whole.run_batch)
            elif backend.name == "cpu" and (threads := threads_of_a_lane(settings)):
                half = open_backend(self.model, replace(settings, backend="cpu", threads=threads))
                self._run = CpuPasses(whole.run, Segmenter(self.model, half).run, self.turns)
            else:
                self._run = CpuPasses(whole.run, None, self.turns)
            self.backend = backend
            self.turns.open(LANES * backend.batch_size)
        except BaseException as error:  # the next heartbeat raises it, and stops the process
            self.fatal = error
