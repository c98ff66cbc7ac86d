"""Several runs at once. A small network leaves most of a GPU idle, and all but one core."""

import logging
import multiprocessing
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


def _prepare_worker() -> None:
    configure_logging()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def run_jobs(jobs: Mapping[Hashable, Job], at_once: int) -> None:
    """In their order, in which each comes after those that it needs.

    With several at once, a failure stops only the jobs that need it, and is raised at the end.
    """
    if at_once < 1:
        raise InputError("--jobs must be at least 1")
    if at_once == 1:
        for job in jobs.values():
            job.action()
        return
    waiting, failures = dict(jobs), []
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
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name = running.pop(future)
                if failure := future.exception():
                    log.error("%s failed: %s", name, failure)
                    failures.append(failure)
                else:
                    done.add(name)
    if failures:
        raise failures[0]
