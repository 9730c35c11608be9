"""The table of word vectors."""

from typing import Any, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer, as_rows

from .weights import Arrays, take


class Embedding(Layer):
    """x = weight[ids]. A token's relevance is the sum over its vector."""

    weight: Array  # [words, features]
    unknown: int | None = None  # the row that stands in for ids past the table
    needs_only_totals = True

    def forward(self, ids: Array) -> tuple[Array, Array]:
        if self.unknown is not None:
            ids = backend_of(ids).xp.where(ids < len(self.weight), ids, self.unknown)
        return self.weight[ids], ids

    def backward(self, ids: Array, gradients: Gradients, d_x: Array) -> None:
        if gradients.wanted:
            backend_of(d_x).add_rows(gradients[self.weight], ids.reshape(-1), as_rows(d_x))

    def relevance(self, ids: Array, flow: Flow, r_x: Array) -> Array:
        return r_x.sum(-1)

    @classmethod
    def random(cls, name: str, words: int, features: int, rng: np.random.Generator, dtype: Any = np.float32) -> Self:
        return cls(name, 0.3 * rng.standard_normal((words, features), dtype))

    @classmethod
    def from_arrays(cls, name: str, arrays: Arrays, unknown: int | None = None) -> Self:
        """From "name.weight", as PyTorch's nn.Embedding has it."""
        return cls(name or "embedding", take(arrays, name, "weight", (None, None)), unknown)
