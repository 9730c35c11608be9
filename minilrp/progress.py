"""Progress within one article. The bar shows only on a terminal, and only once the work has taken a while."""

import logging
import time
from collections.abc import Iterator

from tqdm import tqdm

_LONG_SECONDS = 1800


def in_chunks(count: int, most: int, what: str) -> Iterator[slice]:
    """range(count) in near-equal slices of at most `most`."""
    chunks, started = -(-count // most), time.monotonic()
    with tqdm(total=count, desc=what, unit="", delay=2, leave=False, disable=chunks < 2 or None) as bar:
        for n in range(chunks):
            part = slice(count * n // chunks, count * (n + 1) // chunks)
            yield part
            bar.update(part.stop - part.start)
            if n == 1:  # the first may have compiled kernels
                warn_if_long(f"{what} for this article", (time.monotonic() - started) * (chunks - 2))
            started = time.monotonic()


def warn_if_long(what: str, seconds: float) -> None:
    if seconds >= _LONG_SECONDS:
        logging.getLogger("minilrp").warning("%s will take about %.1f hours.", what, seconds / 3600)
