"""The errors that we raise, and how a command reports them."""

import errno
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

OUT_OF_ROOM = 3
# How SQLite, PyTorch, OpenCV and onnxruntime say it; they raise no error of its own for it.
_FULL_DISK = ("disk is full", "no space left", "file write failed")
_FULL_MEMORY = ("out of memory", "allocate memory", "insufficient memory", "bad_alloc")


class InputError(ValueError):
    """Refused input. The message names the cause and, where there is one, the mend."""


class InferenceError(RuntimeError):
    """A network pass failed or gave scores that are not numbers."""


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def exhausted(error: BaseException | None) -> str:
    """What has run out, if that is the cause of the error."""
    while error is not None:
        code = getattr(error, "errno", None)
        text = "" if isinstance(error, InputError | OSError) else str(error).lower()
        if code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or any(x in text for x in _FULL_DISK):
            return "the disk is full: free some space, or write elsewhere"
        is_memory = isinstance(error, MemoryError) or code == errno.ENOMEM
        if is_memory or any(x in text for x in _FULL_MEMORY):
            return "memory has run out: free some, or use a smaller size, batch or --jobs"
        error = error.__cause__ or error.__context__
    return ""


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """So that a terminated command removes its drafts, as an interrupted one does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def exit_status(command: Callable[[], int | None]) -> int:
    """Run a command. Refused input, a full disk and no memory each give one line on stderr."""
    try:
        with unwinding_on_sigterm():
            return command() or 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        lack = exhausted(error)
        if not lack and not isinstance(error, InputError | InferenceError | OSError):
            raise
        print(f"error: {lack or one_line(error)}", file=sys.stderr)
        return OUT_OF_ROOM if lack else 2
