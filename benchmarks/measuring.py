"""Clocks and memory."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any


def median_seconds(work: Callable[[], Any], seconds: float) -> float:
    """After a run to warm up: at least three runs, and more while the time lasts."""
    work()
    times: list[float] = []
    while len(times) < 3 or (sum(times) < seconds and len(times) < 200):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_bytes(usage: Any = None) -> int:
    """Of a child's usage, or of this process."""
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
