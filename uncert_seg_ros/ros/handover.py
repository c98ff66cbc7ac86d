"""Handing work between the node's threads, so that none waits for another's."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")
_EPOCH = time.time() - time.monotonic()


def steady_now() -> float:
    """Near the wall clock, but it never jumps and knows nothing of sim time."""
    return time.monotonic() + _EPOCH


class Worker(Generic[Item]):
    """A thread, and a queue from which the oldest items fall when it is full."""

    def __init__(self, name: str, room: int, work: Callable[[Iterator[Item]], None]) -> None:
        self.fatal: BaseException | None = None
        self.closed = False
        self._items: deque[Item] = deque(maxlen=room)
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, args=(work,), name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def put(self, item: Item) -> bool:
        """Returns whether an older item was dropped for it."""
        with self._changed:
            is_full = len(self._items) == self._items.maxlen
            self._items.append(item)
            self._changed.notify()
        return is_full

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify()
        self._thread.join(2)

    def _taken(self) -> Iterator[Item]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self.closed)
                if self.closed:
                    return
                item = self._items.popleft()
            yield item

    def _run(self, work: Callable[[Iterator[Item]], None]) -> None:
        try:
            work(self._taken())
        except BaseException as error:  # the next heartbeat raises it, and stops the node
            self.fatal = error
