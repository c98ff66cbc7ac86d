"""One network that several frames and cameras use at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import Backend, BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Outputs, Prepared, Segmenter
from uncert_seg_ros.pipeline import scheduler
from uncert_seg_ros.pipeline.scheduler import LANES, Item, Result


class SharedSegmenter(Segmenter):
    """Any number of threads may call it, and `lanes` passes run at once.

    Frames that wait for a lane share the next pass, if the back end takes batches.
    """

    def __init__(self, model: ModelFile, backend: Backend, lanes: int) -> None:
        super().__init__(model, backend)
        self.lanes, self._free_lanes = lanes, threading.Semaphore(lanes)
        self._lock = threading.Lock()
        self._waiting: dict[Future[Outputs], Prepared] = {}

    @classmethod
    def open(cls, model: ModelFile, settings: BackendSettings, **more: Any) -> "SharedSegmenter":
        """For the most frames a second. `Segmenter.load` gives the shortest time for one.

        `more` is for `open_backend`.
        """
        threads = (settings.threads or cv2.getNumberOfCPUs()) // LANES  # knows a container's quota
        backend = open_backend(model, replace(settings, threads=max(1, threads)), **more)
        return cls(model, backend, LANES if threads and backend.on_cpu else 1)

    def run(self, frame: Prepared) -> Outputs:
        mine: Future[Outputs] = Future()
        with self._lock:
            self._waiting[mine] = frame
        with self._free_lanes:
            batch = self._batch_of(mine)
            try:
                for result, outputs in zip(batch, self.run_batch([*batch.values()]), strict=True):
                    result.set_result(outputs)
            except Exception as error:  # each camera reports it
                for result in batch:
                    result.set_exception(error)
        return mine.result()

    def _batch_of(self, first: Future[Outputs]) -> dict[Future[Outputs], Prepared]:
        """One shape a pass, so that one which the back end cannot run fails no other camera."""
        with self._lock:
            if first not in self._waiting:  # an earlier pass took it along
                return {}
            batch = {first: self._waiting.pop(first)}
            shape = batch[first].image.shape
            alike = [x for x, frame in self._waiting.items() if frame.image.shape == shape]
            return batch | {x: self._waiting.pop(x) for x in alike[: self.backend.batch_size - 1]}


def segmented(
    segmenter: Segmenter, items: Iterable[Item], picture: Callable[[Item], np.ndarray]
) -> Iterator[tuple[Item, Prediction]]:
    return scheduler.in_order(lambda item: segmenter(picture(item)), items)


_UNDER_WAY = LANES + 1


def in_order(
    work: Callable[[Item, Callable[[], object]], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Each item with `work(item, wait_for_turn)`, which runs on other threads, a few at once.

    `wait_for_turn()` returns when the work on all earlier items has ended. `items` is read in
    the caller's thread, a few ahead. An error is raised where a plain loop would raise it.
    """
    pool = ThreadPoolExecutor(_UNDER_WAY, "frame")
    pending: deque[tuple[Item, Future[Result]]] = deque()

    def begin(item: Item) -> None:
        earlier: list[Future[Any]] = [future for _, future in pending]
        pending.append((item, pool.submit(work, item, lambda: wait(earlier))))

    def results(but_last: int) -> Iterator[tuple[Item, Result]]:
        while len(pending) > but_last:
            item, future = pending.popleft()
            yield item, future.result()

    unread = iter(items)
    try:
        while True:
            try:
                begin(next(unread))
            except StopIteration:
                break
            except Exception:
                yield from results(but_last=0)
                raise
            yield from results(but_last=_UNDER_WAY)
        yield from results(but_last=0)
    finally:
        pool.shutdown(cancel_futures=True)
