"""The one thread that calls the GPU.

onnxruntime captures a CUDA graph for each calling thread, and no other CUDA call may run during
a capture.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial, wraps
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
_starting = threading.Lock()


def _serve() -> None:
    while True:
        result, call = _calls.get()
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)


# Not an executor's thread: Python would wait for that at its exit, through a whole engine build.
_thread = threading.Thread(target=_serve, name="gpu", daemon=True)


def on_gpu_thread(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def handed_over(*args: P.args, **kwargs: P.kwargs) -> T:
        if threading.current_thread() is _thread:
            return function(*args, **kwargs)
        with _starting:
            if not _thread.is_alive():
                _thread.start()
        result: Future[T] = Future()
        _calls.put((result, partial(function, *args, **kwargs)))
        return result.result()

    return handed_over
