"""The table of word vectors."""

from typing import Any, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of, to_host
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer, as_rows
from minilrp.errors import InputError, check_range

from .weights import Arrays, refuse_unknown, take


class Embedding(Layer):
    """x = weight[ids]. A token's relevance is the sum over its vector."""

    weight: Array  # [words, features]
    unknown: int | None = None  # the row that stands in for ids outside the table
    needs_only_totals = True

    def __post_init__(self) -> None:
        if self.unknown is not None:
            check_range(f"{self.name}: unknown", self.unknown, 0, len(self.weight) - 1)

    def forward(self, ids: Array) -> tuple[Array, Array]:
        if ids.dtype.kind not in "iu":
            raise InputError(f"{self.name} reads whole numbers, not {ids.dtype}")
        known = ids.view(f"u{ids.itemsize}") < len(self.weight)  # seen as unsigned, a negative id is past the table
        if self.unknown is not None:
            ids = backend_of(ids).xp.where(known, ids, self.unknown)
        elif not to_host(known.all()):  # indexing would wrap around
            raise InputError(f"{self.name} has ids from 0 to {len(self.weight) - 1}, not {to_host(ids[~known])[0]}")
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
        refuse_unknown(arrays, name, ("weight",))
        return cls(name or "embedding", take(arrays, name, "weight", (None, None)), unknown)
