"""The wall times of repeated calls."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(call: Callable[[], T], calls: int) -> tuple[T, list[float]]:
    """The last call's result, and each call's time in ms."""
    times = []
    for _ in range(calls):
        started = time.perf_counter()
        result = call()
        times.append(1e3 * (time.perf_counter() - started))
    return result, times
