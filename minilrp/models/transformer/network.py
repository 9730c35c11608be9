"""The network that all families share: a stack of blocks that writes, and perhaps one that reads."""

from typing import Any

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.layer import Layer
from minilrp.layers import Block, LayerNorm, LearnedPositions, Logits, RelativePositions, RMSNorm
from minilrp.layers.stopping import Stop
from minilrp.layers.transformer import Call, Scope

from ..interface import BLANK
from ..tokens import Ids


class Stack(Layer):
    """From the tokens' vectors [1, t, features] to their last states."""

    blocks: list[Block]
    stops: list[Stop]  # before each block, and at the end
    relative: RelativePositions | None = None
    learned: LearnedPositions | None = None
    first_norm: LayerNorm | None = None
    last_norm: RMSNorm | None = None

    def run(self, tape: Call, x: Any, own: Scope, cross: Scope | None = None, tokens: Any = None) -> Any:
        """Relevance that stops early goes to `tokens`."""
        if self.learned is not None:
            x = tape(self.first_norm, tape(self.learned, x, positions=own.positions))
        for stop, block in zip(self.stops, self.blocks, strict=False):
            x = tape(block, tape(stop, x, tokens), own, cross)
        return tape(self.stops[-1], x if self.last_norm is None else tape(self.last_norm, x), tokens)

    def bias(self, tape: Call, queries: Array, keys: Array) -> Any:
        """For the scores of self-attention, from the positions on both sides."""
        return self.relative and tape(self.relative, queries=queries, keys=keys)


class Network(Layer):
    """Without an encoder, the decoder reads the article and goes on with the summary."""

    table: Array  # [vocabulary, features]
    encoder: Stack | None
    decoder: Stack
    output: Logits
    input_scale: float = 1.0

    def vectors(self, ids: Ids) -> Array:
        """[1, tokens, features], for ids on the host."""
        xp = backend_of(self.table).xp
        vectors = self.table[xp.asarray(ids)]
        if self.input_scale != 1 or BLANK in ids:
            vectors *= xp.asarray(np.where(ids == BLANK, 0, self.input_scale)[:, None], vectors.dtype)
        return vectors[None]
