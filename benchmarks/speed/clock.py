"""Time a call."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

Answer = TypeVar("Answer")
ENOUGH_SECONDS = 3


def timed(function: Callable[[], Answer]) -> tuple[float, Answer]:
    """Return the median seconds of as many calls as fit in a few seconds, and the last answer."""
    times: list[float] = []
    while sum(times) < ENOUGH_SECONDS:
        started = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - started)
    return statistics.median(times), answer
