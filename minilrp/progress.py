"""Progress within one article. It shows only on a terminal, and only once the work has taken a while."""

from collections.abc import Iterator

from tqdm import tqdm


def in_chunks(count: int, most: int, what: str) -> Iterator[slice]:
    """range(count) in near-equal slices of at most `most`."""
    chunks = -(-count // most)
    with tqdm(total=count, desc=what, unit="", delay=2, leave=False, disable=chunks < 2 or None) as bar:
        for n in range(chunks):
            part = slice(count * n // chunks, count * (n + 1) // chunks)
            yield part
            bar.update(part.stop - part.start)
