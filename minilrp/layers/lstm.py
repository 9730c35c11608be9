"""The LSTM.

    [z_i; z_f; z_g; z_o] = W_ih x_t + W_hh h_(t-1) + b
    i, f, o = sigmoid(z_i), sigmoid(z_f), sigmoid(z_o)          g = tanh(z_g)
    c_t = f * c_(t-1) + i * g                                   h_t = o * tanh(c_t)

`LSTMCell` is one step in plain array code. `LSTM` computes the same over a whole sequence on fused kernels, and the
tests compare its outputs, gradients, relevance and ledger with those of the cell, run step by step.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.engine.sums import MatrixSum, TermSum

from .activations import sigmoid
from .gates import gate_parts
from .lstm_fused import FusedLSTM, LSTMRecord
from .sequences import in_reading_order
from .weights import Arrays, refuse_unknown, take, uniform


class CellRecord(NamedTuple):
    x: Array
    h: Array  # h_(t-1)
    c: Array  # c_(t-1)
    z: Array
    gates: tuple[Array, Array, Array, Array]  # i, f, g, o
    tanh_c: Array  # tanh(c_t)


class LSTMCell(Layer):
    """x [batch, inputs], h and c [batch, hidden] -> the next h and c."""

    weight_ih: Array  # [4 hidden, inputs], gates in the order i, f, g, o
    weight_hh: Array  # [4 hidden, hidden]
    bias: Array  # [4 hidden]

    def forward(self, x: Array, h: Array, c: Array) -> tuple[tuple, CellRecord]:
        xp = backend_of(x).xp
        z = x @ self.weight_ih.T + h @ self.weight_hh.T + self.bias
        z_i, z_f, z_g, z_o = z.reshape(len(z), 4, -1).swapaxes(0, 1)
        i, f, g, o = sigmoid(z_i), sigmoid(z_f), xp.tanh(z_g), sigmoid(z_o)
        c_next = f * c + i * g
        tanh_c = xp.tanh(c_next)
        return (o * tanh_c, c_next), CellRecord(x, h, c, z, (i, f, g, o), tanh_c)

    def backward(self, saved: CellRecord, gradients: Gradients, d_h: Array, d_c: Array) -> tuple:
        x, h, c, _, (i, f, g, o), tanh_c = saved
        d_h, d_c = (0 if part is None else part for part in (d_h, d_c))
        d_c = d_c + d_h * o * (1 - tanh_c**2)
        d_z_i = d_c * g * i * (1 - i)
        d_z_f = d_c * c * f * (1 - f)
        d_z_g = d_c * i * (1 - g**2)
        d_z_o = d_h * tanh_c * o * (1 - o)
        d_z = backend_of(x).xp.concatenate([d_z_i, d_z_f, d_z_g, d_z_o], -1)
        gradients.add(self.weight_ih, d_z.T @ x)
        gradients.add(self.weight_hh, d_z.T @ h)
        gradients.add(self.bias, d_z)
        return d_z @ self.weight_ih, d_z @ self.weight_hh, d_c * f

    def relevance(self, saved: CellRecord, flow: Flow, r_h: Array, r_c: Array) -> tuple:
        """tanh hands relevance through. Unless the rule gives gates a part, each product's signal takes all."""
        x, h, c, z, (i, f, g, o), tanh_c = saved
        xp, rule = backend_of(x).xp, flow.rule(self)

        # h_t = o * tanh(c_t)
        showing = gate_parts(rule, o, tanh_c, 0 * r_c if r_h is None else r_h)
        r_c = showing.signal if r_c is None else showing.signal + r_c

        # c_t = f * c_(t-1) + i * g
        cell_sum = TermSum(rule.sums, xp.stack([f * c, i * g]))
        flow.settle(self, cell_sum, r_c, "cell")
        kept, written = cell_sum.shares()
        keeping, writing = gate_parts(rule, f, c, kept * r_c), gate_parts(rule, i, g, written * r_c)
        flow.absorb(f"{self.name} bias", showing.bias + keeping.bias + writing.bias)

        # z = [W_ih, W_hh] [x_t; h_(t-1)] + b
        r_z = xp.concatenate([writing.gate, keeping.gate, writing.signal, showing.gate], -1)
        read, weight = xp.concatenate([x, h], -1), xp.concatenate([self.weight_ih, self.weight_hh], -1)
        gate_sum = MatrixSum(rule.sums, read, weight, self.bias, z)
        flow.settle(self, gate_sum, r_z, "gates")
        r_read = gate_sum.to_inputs(r_z)
        return r_read[..., : x.shape[-1]], r_read[..., x.shape[-1] :], keeping.signal


class LSTM(FusedLSTM):
    """x [batch, time, inputs] -> every h [batch, time, hidden], the final h, the final c.

    It has the cell's weights, and reads from the end with `reverse`. A step that `mask` leaves out hands the state on
    unchanged.
    """

    def forward(self, x: Array, h: Array = None, c: Array = None, *, mask: Array = None) -> tuple[tuple, LSTMRecord]:
        if x.ndim != 3 or x.shape[-1] != self.weight_ih.shape[1]:
            raise ValueError(f"{self.name} reads [batch, time, {self.weight_ih.shape[1]}], not {x.shape}")
        saved = self.begin(self._ordered(x, 1), h, c, self._ordered(mask, 1))
        self.stepper(saved)(range(x.shape[1]))
        return (self._ordered(saved.state[:, 1:], 1), saved.state[:, -1], saved.cell[:, -1]), saved

    def backward(self, saved: LSTMRecord, gradients: Gradients, d_all: Array, d_h: Array, d_c: Array) -> tuple:
        d, run = self.begin_backward(saved, self._ordered(d_all, 1), d_h, d_c)
        run(range(saved.x.shape[1]))
        d_x, d_h, d_c = self.end_backward(saved, gradients, d)
        return self._ordered(d_x, 1), d_h, d_c

    def relevance(self, saved: LSTMRecord, flow: Flow, r_all: Array, r_h: Array, r_c: Array) -> tuple:
        r, run = self.begin_relevance(saved, flow, self._ordered(r_all, 2), r_h, r_c)
        run(range(saved.x.shape[1]))
        r_x, r_h, r_c = self.end_relevance(saved, flow, r)
        return self._ordered(r_x, 2), r_h, r_c

    @property
    def cell(self) -> LSTMCell:
        """One step of this layer, on the same arrays."""
        return LSTMCell(self.name, self.weight_ih, self.weight_hh, self.bias)

    def _ordered(self, array: Array, time_axis: int) -> Array:
        return in_reading_order(array, time_axis, self.reverse)

    @classmethod
    def random(
        cls,
        name: str,
        inputs: int,
        hidden: int,
        rng: np.random.Generator,
        reverse: bool = False,
        dtype: Any = np.float32,
    ) -> Self:
        bias = np.zeros(4 * hidden, dtype)
        bias[hidden : 2 * hidden] = 1  # an open forget gate lets early gradients through
        weights = (uniform(rng, (4 * hidden, size), hidden, dtype) for size in (inputs, hidden))
        return cls(name, next(weights), next(weights), bias, reverse)

    @classmethod
    def from_arrays(
        cls, name: str, arrays: Arrays, inputs: int | None = None, hidden: int | None = None, reverse: bool = False
    ) -> Self:
        """From "name.weight_ih", "name.weight_hh" and "name.bias"."""
        refuse_unknown(arrays, name, ("weight_ih", "weight_hh", "bias"))
        n = hidden or take(arrays, name, "weight_hh", (None, None)).shape[1]
        weight_ih = take(arrays, name, "weight_ih", (4 * n, inputs))
        weight_hh = take(arrays, name, "weight_hh", (4 * n, n))
        return cls(name, weight_ih, weight_hh, take(arrays, name, "bias", (4 * n,)), reverse)
