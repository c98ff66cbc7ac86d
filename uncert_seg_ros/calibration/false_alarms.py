"""What a count of alarms says about their rate."""

import math

import numpy as np


def _mean_with_tail(count: int, tail: float) -> float:
    """The Poisson mean under which `count` or fewer events have probability `tail`."""
    events = np.arange(count + 1)
    log_factorials = np.append(0, np.log(events[1:]).cumsum())
    low, high = 1e-9, 20.0 + 4 * count
    for _ in range(60):
        mean = (low + high) / 2
        at_most = np.exp(events * math.log(mean) - mean - log_factorials).sum()
        low, high = (mean, high) if at_most > tail else (low, mean)
    return low


def rate_interval(count: int, hours: float) -> tuple[float, float]:
    """The exact 95% interval of a Poisson rate, per hour."""
    if hours <= 0:
        return 0.0, math.inf
    lower = _mean_with_tail(count - 1, 0.975) if count else 0.0
    return lower / hours, _mean_with_tail(count, 0.025) / hours
