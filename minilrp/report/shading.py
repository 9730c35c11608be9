"""How a map becomes colours, the same in every view."""

import numpy as np

# Orange and blue stay apart under all the common kinds of colour blindness.
FOR, AGAINST = "#f08a1d", "#3b8eea"
_FAINTEST = 1e-3  # of a map's largest value; what lies below is not called evidence
_LEAST_SENTENCE_SHARE, _MOST_SENTENCES = 0.1, 3


def shades(maps: np.ndarray) -> np.ndarray:
    """From -1 to 1: the signed square root of each value's share of its map's largest.

    One copied token can hold nearly all of a map. The root keeps the rest visible.
    """
    size = np.abs(maps)
    peak = size.max(-1, keepdims=True)
    return np.sign(maps) * np.sqrt(size / np.where(peak > 0, peak, 1))


def peaks(cells: np.ndarray, axis: int) -> np.ndarray:
    """Along an axis, the value that is furthest from zero."""
    return np.take_along_axis(cells, np.abs(cells).argmax(axis, keepdims=True), axis).squeeze(axis)


def strongest(row: np.ndarray, count: int) -> tuple[list[int], list[int]]:
    """The positions of one map's strongest evidence for its word, and of the strongest against it."""
    floor = _FAINTEST * np.abs(row).max()

    def leading(values: np.ndarray) -> list[int]:
        positions = np.flatnonzero(values > floor)
        return positions[np.argsort(-values[positions], kind="stable")[:count]].tolist()

    return leading(row), leading(-row)


def telling(earlier: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """The earlier summary words' relevance, less a word's own first pieces and what is too faint to tell."""
    return np.where(np.abs(earlier) > _FAINTEST * np.abs(maps).max(1, keepdims=True), np.tril(earlier, -1), 0)


def main_sources(shares: np.ndarray) -> list[tuple[int, float]]:
    """The source sentences that one summary sentence drew on most, with their shares."""
    leading = strongest(shares, _MOST_SENTENCES)[0]
    return [(n, float(shares[n])) for n in leading if n == leading[0] or shares[n] >= _LEAST_SENTENCE_SHARE]
