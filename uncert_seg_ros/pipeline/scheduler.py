"""The one scheduler: a few threads work on the frames of any number of cameras or recordings."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

LANES = 2  # passes at once on a CPU: a second thread in one pass adds under half
_AHEAD = 6  # items of a recording that are under way at once
_SILENT = 1.0  # seconds after which a stream's share of the threads goes to the others
_PATIENCE = 2.0  # seconds that closing waits for work that may hang


class Scheduler:
    """The stream that has waited longest goes first, and none holds more than its share.

    So a camera that is fast, or slow to decode, starves no other. It ends with its last stream.
    """

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.streams: list[Stream[Any, Any]] = []
        self.closed = False
        self._threads: list[threading.Thread] = []
        self._places = 1

    def start(self, threads: int, places: int = 0) -> None:
        """`places` is for the items under way, with results not yet taken; else one a thread."""
        with self.changed:
            self._places = places or threads
            for stream in self.streams:  # the wait for a model to load was no hang
                stream.waiting_since = time.monotonic()
            for _ in range(threads):
                # Daemons, unlike an executor's: a pass that hangs must not keep the node alive.
                self._threads.append(threading.Thread(target=self._serve, daemon=True))
                self._threads[-1].start()

    def remove(self, stream: "Stream[Any, Any]", patience: float | None) -> None:
        with self.changed:
            self.streams.remove(stream)
            self.closed = not self.streams
            self.changed.notify_all()
        for thread in self._threads if self.closed else ():
            thread.join(patience)

    def _next(self) -> "Stream[Any, Any] | None":
        live = sum(time.monotonic() - stream.last_offer < _SILENT for stream in self.streams)
        share = max(1, self._places // max(1, live))
        ready = [x for x in self.streams if x.waiting and len(x.under_way) < share]
        return min(ready, key=lambda stream: stream.waiting_since, default=None)

    def work_until(self, is_done: Callable[[], object]) -> None:
        while True:
            with self.changed:
                if is_done():
                    return
                if not (stream := self._next()):
                    self.changed.wait()
                    continue
                item, result = stream.waiting.popleft(), Future[Any]()
                stream.under_way.append((stream.waiting_since, result))
            try:
                result.set_result(stream.work(item))
            except BaseException as error:  # it is raised where the result is taken
                result.set_exception(error)
            with self.changed:
                self.changed.notify_all()

    def _serve(self) -> None:
        self.work_until(lambda: self.closed)


class Stream(Generic[Item, Result]):
    """Items go in, and the results of `work` come out in their order.

    Of the items that wait for a thread, the newest `room` are kept. So with a room of 1 no work is
    spent on a frame that a newer one replaces, and lag never builds up.
    """

    def __init__(self, scheduler: Scheduler, work: Callable[[Item], Result], room: int) -> None:
        self._scheduler, self.work = scheduler, work
        self.waiting: deque[Item] = deque(maxlen=room)
        self.under_way: deque[tuple[float, Future[Result]]] = deque()
        self.waiting_since, self.last_offer = math.inf, time.monotonic()
        with scheduler.changed:
            scheduler.streams.append(self)

    @property
    def closed(self) -> bool:
        return self not in self._scheduler.streams

    def has_result(self) -> bool:
        return bool(self.under_way) and self.under_way[0][1].done()

    def offer(self, item: Item) -> bool:
        """Returns whether an older item was dropped for this one, which takes over its turn."""
        with self._scheduler.changed:
            is_full, self.last_offer = len(self.waiting) == self.waiting.maxlen, time.monotonic()
            if not self.waiting:
                self.waiting_since = self.last_offer
            self.waiting.append(item)
            self._scheduler.changed.notify_all()
        return is_full

    def __iter__(self) -> Iterator[Result]:
        """It waits for each result, until the stream is closed."""
        while True:
            with (changed := self._scheduler.changed):
                changed.wait_for(lambda: self.closed or self.has_result())
                if self.closed:
                    return
                _, result = self.under_way.popleft()
                changed.notify_all()
            yield result.result()

    def longest_wait(self) -> float:
        """Seconds for which the oldest item without a result has been here."""
        with self._scheduler.changed:
            if self.under_way:
                return time.monotonic() - self.under_way[0][0]
            return time.monotonic() - self.waiting_since if self.waiting else 0.0

    def close(self, patience: float | None = _PATIENCE) -> None:
        self._scheduler.remove(self, patience)


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Each item with `work(item)`, of which a few run at once.

    The caller's thread reads `items` a few ahead, and works too while it has no result: more busy
    threads than cores would empty each other's caches. An error comes as in a plain loop.
    """
    scheduler, pending = Scheduler(), deque[Item]()
    stream = Stream(scheduler, work, room=_AHEAD)
    scheduler.start(min(LANES + 1, cv2.getNumberOfCPUs() - 1), _AHEAD)  # one more decodes
    results = iter(stream)

    def finished(but_last: int) -> Iterator[tuple[Item, Result]]:
        while len(pending) > but_last:
            scheduler.work_until(stream.has_result)
            yield pending.popleft(), next(results)

    unread = iter(items)
    try:
        while True:
            try:
                pending.append(next(unread))
            except Exception as error:
                yield from finished(but_last=0)
                if isinstance(error, StopIteration):
                    return
                raise
            stream.offer(pending[-1])
            yield from finished(but_last=_AHEAD - 1)
    finally:
        stream.close(patience=None)
