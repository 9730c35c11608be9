"""The fully connected layer."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer, as_rows
from minilrp.engine.sums import MatrixSum

from .weights import Arrays, refuse_unknown, take, take_optional, uniform


class DenseRecord(NamedTuple):
    x: Array
    z: Array


class Dense(Layer):
    """z = x W^T + b, for x [batch, ..., inputs]."""

    weight: Array  # [outputs, inputs]
    bias: Array | None = None

    def forward(self, x: Array) -> tuple[Array, DenseRecord]:
        z = backend_of(x).matmul(as_rows(x), self.weight.T, add=self.bias).reshape(*x.shape[:-1], len(self.weight))
        return z, DenseRecord(x, z)

    def backward(self, saved: DenseRecord, gradients: Gradients, d_z: Array) -> Array:
        self.add_gradients(gradients, saved.x, d_z)
        return backend_of(d_z).matmul(as_rows(d_z), self.weight).reshape(saved.x.shape)

    def relevance(self, saved: DenseRecord, flow: Flow, r_z: Array) -> Array:
        summed = MatrixSum(flow.rule(self).sums, saved.x, self.weight, self.bias, saved.z)
        flow.settle(self, summed, r_z)
        return summed.to_inputs(r_z)

    def packed(self) -> Callable[..., Array]:
        """`forward` for a loop: x [rows, inputs] -> z, with the weights laid out once."""
        ops = backend_of(self.weight)
        weight = ops.pack(self.weight.T)
        return lambda x, out=None: ops.matmul(x, weight, add=self.bias, out=out)

    def add_gradients(self, gradients: Gradients, x: Array, d_z: Array) -> None:
        gradients.add_product(self.weight, d_z, x)
        if self.bias is not None:
            gradients.add(self.bias, d_z)

    @classmethod
    def random(
        cls, name: str, inputs: int, outputs: int, rng: np.random.Generator, bias: bool = True, dtype: Any = np.float32
    ) -> Self:
        return cls(name, uniform(rng, (outputs, inputs), inputs, dtype), np.zeros(outputs, dtype) if bias else None)

    @classmethod
    def from_arrays(cls, name: str, arrays: Arrays, inputs: int | None = None, outputs: int | None = None) -> Self:
        """From "name.weight" and, if present, "name.bias", as PyTorch's nn.Linear has them."""
        refuse_unknown(arrays, name, ("weight", "bias"))
        weight = take(arrays, name, "weight", (outputs, inputs))
        return cls(name or "dense", weight, take_optional(arrays, name, "bias", (len(weight),)))
