"""Forward passes that record no tape. Sequences of any lengths lie end to end, so nothing is padded."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.layers import MultiHeadAttention
from minilrp.layers.transformer import Scope, untaped

from ..tokens import Ids
from .network import Network, Stack

KeysAndValues = dict[MultiHeadAttention, tuple[Array, Array]]  # each [key heads, positions, size]


class Attended(NamedTuple):
    """Some rows of a pass, and what they attend to."""

    rows: slice
    keys: Array
    values: Array
    bias: Array | None = None
    causal: bool = False


class Prefix(NamedTuple):
    """A sequence that has been run, and how many of its first tokens each of some others shares."""

    cached: KeysAndValues
    shared: Sequence[int]


def context_of(attention: MultiHeadAttention, queries: Array, parts: Iterable[Attended]) -> Array:
    ops, heads = backend_of(queries), attention.heads
    context = ops.empty(queries.shape, queries.dtype)
    q, c = heads.by_head(queries[0]), heads.by_head(context[0])
    for rows, keys, values, bias, causal in parts:
        ops.attend(q[:, rows], keys, values, bias, heads.scale, causal, c[:, rows])
    return context


def keys_and_values(attention: MultiHeadAttention, x: Array, positions: Array = None) -> tuple[Array, Array]:
    keys, values = attention.keys_and_values(untaped, x, positions)
    return attention.heads.by_head(keys[0]), attention.heads.by_head(values[0])


def rows_of(lengths: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def last_states(
    network: Network,
    stack: Stack,
    sequences: Sequence[Ids],
    cross: Scope | None = None,
    prefix: Prefix | None = None,
    keep: KeysAndValues | None = None,
) -> Array:
    """[1, all tokens, features], less those that `prefix` covers. `keep` gets self-attention's keys and values."""
    xp, firsts = backend_of(network.table).xp, prefix.shared if prefix else [0] * len(sequences)
    own = [ids[first:] for ids, first in zip(sequences, firsts, strict=True)]
    spans = list(zip(firsts, map(len, sequences), rows_of(map(len, own)), strict=True))
    positions = xp.asarray(np.concatenate([np.arange(first, end) for first, end, _ in spans]))
    every = xp.arange(max(map(len, sequences)))
    bias = stack.bias(untaped, every, every)

    def attend(attention: MultiHeadAttention, queries: Array, x: Array) -> Array:
        pair = keys_and_values(attention, x, positions)
        if keep is not None:
            keep[attention] = pair

        def attended(first: int, end: int, rows: slice) -> Attended:
            keys, values = (each[:, rows] for each in pair)
            if prefix and first:
                earlier_keys, earlier_values = (each[:, :first] for each in prefix.cached[attention])
                keys, values = xp.concatenate([earlier_keys, keys], 1), xp.concatenate([earlier_values, values], 1)
            own_bias = None if bias is None else bias[0, :, first:end, :end]
            return Attended(rows, keys, values, own_bias, attention.heads.causal)

        return context_of(attention, queries, (attended(*span) for span in spans))

    return untaped(stack, network.vectors(np.concatenate(own)), Scope(positions, cache=attend), cross)


class Memory:
    """The encoder's output for some sources. With `keep`, each cross-attention's keys and values are made at once."""

    def __init__(self, network: Network, sources: Sequence[Ids], keep: bool = False) -> None:
        assert network.encoder is not None
        self.states, self.rows = last_states(network, network.encoder, sources), rows_of(map(len, sources))
        attentions = [
            block.cross_attention.branch for block in network.decoder.blocks if block.cross_attention and keep
        ]
        # Each head's own stretch of memory is quicker to read again and again.
        self.kept = {each: [(keys.copy(), values.copy()) for keys, values in self._pairs(each)] for each in attentions}

    def scope(self, sources: Sequence[int], lengths: Iterable[int]) -> Scope:
        """For a pass in which so many rows, one stretch after the other, attend to each of these sources."""
        stretches = list(zip(sources, rows_of(lengths), strict=True))

        def attend(attention: MultiHeadAttention, queries: Array, x: Array) -> Array:
            pairs = self.kept.get(attention) or self._pairs(attention)
            return context_of(attention, queries, (Attended(rows, *pairs[source]) for source, rows in stretches))

        return Scope(cache=attend)

    def _pairs(self, attention: MultiHeadAttention) -> list[tuple[Array, Array]]:
        keys, values = keys_and_values(attention, self.states)
        return [(keys[:, rows], values[:, rows]) for rows in self.rows]
