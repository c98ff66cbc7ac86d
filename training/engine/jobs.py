"""Several runs at once. A small network leaves most of a GPU idle, and all but one core."""

import logging
import multiprocessing
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from typing import NamedTuple

import cv2
import torch

from training.engine.console import configure_logging
from uncert_seg_ros.support.errors import InputError

log = logging.getLogger(__name__)


class Job(NamedTuple):
    action: Callable[[], object]  # it must pickle
    after: Sequence[Hashable] = ()
    rank: tuple[int, ...] = ()  # the lowest goes first, and none is lower than those it needs


def _prepare_worker() -> None:
    configure_logging()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def run_jobs(jobs: Mapping[Hashable, Job], at_once: int, minutes: float | None = None) -> int:
    """Returns how many are left after `minutes`, when those that are running are stopped.

    With several at once, a failure stops only the jobs that need it, and is raised at the end.
    """
    if at_once < 1:
        raise InputError("--jobs must be at least 1")
    waiting, failures = dict(sorted(jobs.items(), key=lambda item: item[1].rank)), []
    if at_once == 1 and minutes is None:
        for job in waiting.values():
            job.action()
        return 0
    started, others = time.monotonic(), set(multiprocessing.active_children())
    done: set[Hashable] = set()
    running: dict[Future[object], Hashable] = {}
    with ProcessPoolExecutor(
        at_once, multiprocessing.get_context("spawn"), _prepare_worker
    ) as pool:
        while True:
            ready = [name for name, job in waiting.items() if done.issuperset(job.after)]
            for name in ready[: at_once - len(running)]:
                running[pool.submit(waiting.pop(name).action)] = name
            if not running:
                break
            seconds = None if minutes is None else 60 * minutes - (time.monotonic() - started)
            finished = wait(running, seconds, FIRST_COMPLETED).done
            if not finished:
                for worker in set(multiprocessing.active_children()) - others:
                    worker.kill()  # a run resumes from its last checkpoint
                break
            for future in finished:
                name = running.pop(future)
                if failure := future.exception():
                    log.error("%s failed: %s", name, failure)
                    failures.append(failure)
                else:
                    done.add(name)
    if failures:
        raise failures[0]
    return len(jobs) - len(done)
