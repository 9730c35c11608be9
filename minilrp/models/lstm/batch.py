"""Articles and summaries as padded arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minilrp.engine.backend import Array, Backend, backend_of
from minilrp.text.vocabulary import PAD, START, UNKNOWN

from ..interface import BLANK
from ..tokens import Ids
from .config import Config


class Batch(NamedTuple):
    source: Array  # [batch, source]
    mask: Array  # [batch, source]: what the model sees
    blank: Array  # [batch, source]: where the source had BLANK; None if nowhere
    previous: Array  # [batch, time]: the decoder's input, <s> first
    words: Array  # [batch, time]: the word that is scored at each step
    rows: Array  # the flat positions of `words` whose probability is wanted
    embedded: Array = None  # [batch, source, features], to be read in place of the source's own vectors

    def at_rows(self, value: float, dtype: np.dtype) -> Array:
        """[batch, time]: `value` at `rows` and 0 elsewhere, the seed of a gradient."""
        flat = backend_of(self.words).zeros((self.words.size,), dtype)
        flat[self.rows] = value
        return flat.reshape(self.words.shape)


def padded(sequences: Sequence[Ids], filler: int, least: int = 1) -> Ids:
    array = np.full((len(sequences), max(least, *map(len, sequences))), filler, np.int32)
    for row, sequence in zip(array, sequences, strict=True):
        row[: len(sequence)] = sequence
    return array


def pad_sources(sources: Sequence[Ids], config: Config, ops: Backend) -> tuple[Array, Array, Array]:
    """The first three fields of a batch."""
    least = config.max_source if config.pad_with_unknown else 1
    ids = padded(sources, UNKNOWN if config.pad_with_unknown else PAD, least)
    mask = np.arange(ids.shape[1]) < np.array([[max(least, len(source))] for source in sources])
    blank = ids == BLANK
    ids[blank] = UNKNOWN
    return ops.xp.asarray(ids), ops.xp.asarray(mask), ops.xp.asarray(blank) if blank.any() else None


def make_batch(
    sources: Sequence[Ids], summaries: Sequence[Ids], config: Config, ops: Backend, skipped: np.ndarray | None = None
) -> Batch:
    """The first `skipped` words of each summary get no probability."""
    words, lengths = padded(summaries, PAD), np.array([[len(summary)] for summary in summaries])
    previous = np.concatenate([np.full((len(words), 1), START, np.int32), words[:, :-1]], 1)
    steps = np.arange(words.shape[1])
    rows = np.flatnonzero((steps < lengths) & (steps >= (0 if skipped is None else skipped[:, None])))
    return Batch(*pad_sources(sources, config, ops), *map(ops.xp.asarray, (previous, words, rows)))


def groups(
    lengths: Sequence[float], ops: Backend, most: int | None = None, lanes: int | None = None
) -> list[np.ndarray]:
    """Indices in groups of like length, the longest first: one group a thread, or a multiple of that."""
    lanes, order = lanes or ops.threads(), np.argsort(-np.asarray(lengths, float), kind="stable")
    count = -(-len(order) // ((most or ops.GROUP) * lanes)) * lanes
    return np.array_split(order, min(count, len(order))) if len(order) else []
