"""One loaded model and one scheduler, which all the cameras of a process share."""

import threading
from collections.abc import Callable
from weakref import WeakValueDictionary

from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.overlap import SharedSegmenter
from uncert_seg_ros.pipeline.perceive import Perceived, perceive
from uncert_seg_ros.pipeline.scheduler import LANES, Scheduler, Stream

_LOADED: "WeakValueDictionary[object, Network]" = WeakValueDictionary()
_LOADING = threading.Lock()


class Network:
    """It loads on a thread, so that the status goes out meanwhile. Frames wait until it has."""

    def __init__(self, model: ModelFile, settings: BackendSettings) -> None:
        self.model, self._settings, self._scheduler = model, settings, Scheduler()
        self._segmenter: SharedSegmenter | None = None
        self.fatal: BaseException | None = None

    @classmethod
    def shared(
        cls, model: ModelFile, settings: BackendSettings, cameras: int, log: Callable[[str], object]
    ) -> "Network":
        """The same one for every camera that asks for this model, size and back end."""
        key = model.sha256, model.info.input_size, settings
        with _LOADING:
            if not (network := _LOADED.get(key)) or network._scheduler.closed:
                network = _LOADED[key] = cls(model, settings)
                # No daemon: a process that ends while onnxruntime loads is aborted.
                threading.Thread(target=network._load, args=(cameras, log), daemon=False).start()
        return network

    @property
    def backend(self) -> str:
        return self._segmenter.backend.name if self._segmenter else "starting"

    @property
    def slow_step(self) -> str:
        if self._segmenter is None:
            return f"starting back end {self._settings.backend}"
        return self._segmenter.backend.slow_step

    def stream(self) -> Stream[Frame, Perceived]:
        return Stream(self._scheduler, self._perceive, room=1)

    def _perceive(self, frame: Frame) -> Perceived:
        assert self._segmenter is not None
        return perceive(self._segmenter, frame)

    def _load(self, cameras: int, log: Callable[[str], object]) -> None:
        try:
            self._segmenter = shared = SharedSegmenter.open(
                self.model, self._settings, announce=log, batch_size=cameras
            )
            # A frame that waited for a CPU would only grow old; on a GPU, one is decoded meanwhile.
            on_cpu = max(shared.lanes, min(cameras, LANES))
            backend = shared.backend
            self._scheduler.start(on_cpu if backend.on_cpu else LANES * backend.batch_size)
        except BaseException as error:  # the next heartbeat raises it, and stops the process
            self.fatal = error
