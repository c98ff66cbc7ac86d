"""Timing, beside the machine's own speed."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

REFERENCE_GFLOPS = 75

_Result = TypeVar("_Result")


def durations(action: Callable[[], object], repeats: int) -> np.ndarray:
    """Milliseconds for each call, after a few that warm up."""
    times = []
    for _ in range(repeats + 3):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return 1000 * np.array(times[3:])


def matrix_product_gflops() -> float:
    side = 2048
    matrix = np.random.default_rng(0).random((side, side), np.float32)
    gflops = 2 * side**3 / durations(lambda: matrix @ matrix, 8).min() / 1e6
    time.sleep(0.3)  # BLAS threads spin for a while, and would slow what is timed next
    return float(gflops)


def with_machine_speed(measure: Callable[[], _Result]) -> tuple[_Result, float]:
    """The better GFLOP/s of before and after: a busy moment would flatter the scaled rates."""
    before = matrix_product_gflops()
    return measure(), max(before, matrix_product_gflops())
