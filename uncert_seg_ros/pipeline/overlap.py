"""One network that several frames and cameras use at once."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import Backend, BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.segmenter import Outputs, Prepared, Segmenter
from uncert_seg_ros.pipeline.scheduler import LANES, Item, in_order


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
        cv2.setNumThreads(1)  # its idle threads spin on the cores that the network needs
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
                found = self.run_batch([*batch.values()]) if batch else []
                for result, outputs in zip(batch, found, strict=True):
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
    return in_order(lambda item: segmenter(picture(item)), items)
