"""The GRU, in PyTorch's form.

[a_r; a_u; a_n] = W_ih x_t + b_ih          [s_r; s_u; s_n] = W_hh h_(t-1) + b_hh
r = sigmoid(a_r + s_r)                     u = sigmoid(a_u + s_u)
n = tanh(a_n + r * s_n)                    h_t = u * h_(t-1) + (1 - u) * n
"""

from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import INITIAL_STATES, Flow
from minilrp.engine.layer import Gradients, Layer, as_rows
from minilrp.engine.sums import MatrixSum, TermSum
from minilrp.engine.tape import Tape, Value
from minilrp.errors import InputError

from .activations import sigmoid
from .gates import gate_parts
from .joins import Concatenate
from .sequences import checked_mask, in_reading_order
from .weights import uniform


class GRURecord(NamedTuple):
    """In the order of reading: for a reversed layer, the last position first."""

    x: Array  # [batch, time, inputs]
    mask: Array  # [batch, time, 1]
    a: Array  # [batch, time, 3 hidden]
    s: Array  # [batch, time, 3 hidden]
    h: Array  # [batch, time + 1, hidden], the initial state first
    given: bool  # whether the initial state was an input


class GRU(Layer):
    """x [batch, time, inputs] -> every h [batch, time, hidden], the final h.

    A step that `mask` leaves out hands the state on unchanged.
    """

    weight_ih: Array  # [3 hidden, inputs], in the order reset, update, candidate
    weight_hh: Array  # [3 hidden, hidden]
    bias_ih: Array  # [3 hidden]
    bias_hh: Array  # [3 hidden]
    reverse: bool = False

    def __post_init__(self) -> None:
        if {len(array) for array in (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)} != {3 * self.hidden}:
            raise InputError(f"{self.name}: each of a GRU's weights and biases needs 3 x {self.hidden} rows")

    def forward(self, x: Array, h: Array = None, *, mask: Array = None) -> tuple[tuple, GRURecord]:
        ops, mask = backend_of(x), checked_mask(self, x, mask, self.weight_ih.shape[1])[..., None]
        x, mask = (in_reading_order(array, 1, self.reverse) for array in (ops.xp.where(mask, x, 0), mask))
        a = ops.matmul(as_rows(x), self.weight_ih.T, add=self.bias_ih).reshape(*x.shape[:2], -1)
        s, states = ops.xp.empty_like(a), ops.xp.empty((len(x), x.shape[1] + 1, self.hidden), x.dtype)
        states[:, 0], weight = 0 if h is None else h, ops.pack(self.weight_hh.T)
        for t in range(x.shape[1]):
            before = states[:, t]
            s[:, t] = ops.matmul(before, weight, add=self.bias_hh)
            _, u, n = _gates(a[:, t], s[:, t])
            states[:, t + 1] = ops.xp.where(mask[:, t], u * before + (1 - u) * n, before)
        saved = GRURecord(x, mask, a, s, states, h is not None)
        return (in_reading_order(states[:, 1:], 1, self.reverse), states[:, -1]), saved

    def backward(self, saved: GRURecord, gradients: Gradients, d_all: Array, d_h: Array) -> tuple:
        ops, (r, u, n), before = backend_of(saved.x), _gates(saved.a, saved.s), saved.h[:, :-1]
        d_all, d_h = in_reading_order(d_all, 1, self.reverse), 0 if d_h is None else d_h
        # The slopes of h_t. Those of a step that is left out are zero, except that of h_(t-1), which is one.
        by_n = saved.mask * (1 - u) * (1 - n * n)
        by_u = saved.mask * (before - n) * u * (1 - u)
        by_r = by_n * _thirds(saved.s)[2] * r * (1 - r)
        by_a, by_s = ops.xp.stack([by_r, by_u, by_n], 2), ops.xp.stack([by_r, by_u, by_n * r], 2)
        kept, d_states, weight = ops.xp.where(saved.mask, u, 1), ops.xp.empty_like(u), ops.pack(self.weight_hh)
        for t in reversed(range(u.shape[1])):
            d_states[:, t] = d_h = d_h if d_all is None else d_h + d_all[:, t]
            d_h = d_h * kept[:, t] + ops.matmul((d_h[:, None] * by_s[:, t]).reshape(len(u), -1), weight)
        d_a, d_s = ((d_states[:, :, None] * slope).reshape(saved.a.shape) for slope in (by_a, by_s))
        gradients.add_product(self.weight_ih, d_a, saved.x)
        gradients.add_product(self.weight_hh, d_s, before)
        gradients.add(self.bias_ih, d_a)
        gradients.add(self.bias_hh, d_s)
        d_x = ops.matmul(as_rows(d_a), self.weight_ih).reshape(saved.x.shape)
        return in_reading_order(d_x, 1, self.reverse), d_h

    def relevance(self, saved: GRURecord, flow: Flow, r_all: Array, r_h: Array) -> tuple:
        """R(h_t) is split over u * h_(t-1) + (1 - u) * n, R(n) over a_n + r * s_n, and those two over x and h_(t-1).

        The signals h_(t-1), n and s_n take all of their products' relevance, unless the rule gives the gates a part.
        """
        xp, rule, (r, u, n) = backend_of(saved.x).xp, flow.rule(self), _gates(saved.a, saved.s)
        a_n, s_n, before, two = _thirds(saved.a)[2], _thirds(saved.s)[2], saved.h[:, :-1], 2 * self.hidden

        # With the activations fixed, every sum gets a fixed part of R(h_t).
        update = TermSum(rule.sums, xp.stack([u * before, (1 - u) * n])).scaled(saved.mask)
        kept, written = update.shares()
        keeping, writing = gate_parts(rule, u, before, kept), gate_parts(rule, 1 - u, n, written)
        candidate = TermSum(rule.sums, xp.stack([a_n, r * s_n])).scaled(writing.signal)
        to_a, to_product = candidate.shares()
        resetting = gate_parts(rule, r, s_n, to_product)
        from_x = MatrixSum(rule.sums, saved.x, self.weight_ih[two:], self.bias_ih[two:], a_n).scaled(to_a)
        from_h = MatrixSum(rule.sums, before, self.weight_hh[two:], self.bias_hh[two:], s_n).scaled(resetting.signal)
        sums = {"update": update, "candidate": candidate, "input": from_x, "state": from_h}
        gates = {}
        if rule.products is not None:
            gates["reset gate"] = self._gate_sum(saved, flow, 0).scaled(resetting.gate)
            gates["update gate"] = self._gate_sum(saved, flow, 1).scaled(keeping.gate + writing.gate)

        r_all, r_h = in_reading_order(r_all, 2, self.reverse), 0 if r_h is None else r_h
        kept, steps, inputs = xp.where(saved.mask, keeping.signal, 1), [], saved.x.shape[-1]
        for t in reversed(range(u.shape[1])):
            steps.append(r_h if r_all is None else r_h + r_all[:, :, t])
            r_h = steps[-1] * kept[:, t] + from_h.to_inputs(steps[-1], step=t)
            r_h = sum((gate.to_inputs(steps[-1], slice(inputs, None), t) for gate in gates.values()), r_h)
        r_states = xp.stack(steps[::-1], 2)

        for part, summed in (sums | gates).items():
            flow.settle(self, summed, r_states, part, self.reverse)
        if gates:
            flow.absorb(f"{self.name} bias", r_states * (keeping.bias + writing.bias + resetting.bias))
        if not saved.given:
            flow.absorb(INITIAL_STATES, r_h)
        r_x = sum(summed.to_inputs(r_states, slice(inputs)) for summed in (from_x, *gates.values()))
        return in_reading_order(r_x, 2, self.reverse), r_h if saved.given else None

    def _gate_sum(self, saved: GRURecord, flow: Flow, gate: int) -> MatrixSum:
        """a + s of one gate, as a weighted sum over [x_t; h_(t-1)]."""
        xp, rows = backend_of(saved.x).xp, slice(gate * self.hidden, (gate + 1) * self.hidden)
        read = xp.concatenate([saved.x, saved.h[:, :-1]], -1)
        weight = xp.concatenate([self.weight_ih[rows], self.weight_hh[rows]], 1)
        bias, z = self.bias_ih[rows] + self.bias_hh[rows], saved.a[..., rows] + saved.s[..., rows]
        return MatrixSum(flow.rule(self).sums, read, weight, bias, z)

    @property
    def hidden(self) -> int:
        return self.weight_hh.shape[1]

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
        weight_ih, weight_hh = (uniform(rng, (3 * hidden, size), hidden, dtype) for size in (inputs, hidden))
        return cls(name, weight_ih, weight_hh, np.zeros(3 * hidden, dtype), np.zeros(3 * hidden, dtype), reverse)


def _thirds(array: Array) -> list[Array]:
    n = array.shape[-1] // 3
    return [array[..., k * n : (k + 1) * n] for k in range(3)]


def _gates(a: Array, s: Array) -> tuple[Array, Array, Array]:
    (a_r, a_u, a_n), (s_r, s_u, s_n) = _thirds(a), _thirds(s)
    r = sigmoid(a_r + s_r)
    return r, sigmoid(a_u + s_u), backend_of(a).xp.tanh(a_n + r * s_n)


class BiGRU(Layer):
    """x [batch, time, inputs] -> [h_forward; h_backward] at every step, and the final h joined likewise."""

    rightward: GRU
    leftward: GRU

    def run(self, tape: Tape, x: Value, *, mask: Array = None) -> tuple[Value, ...]:
        pairs = zip(tape(self.rightward, x, mask=mask), tape(self.leftward, x, mask=mask), strict=True)
        return tuple(tape(Concatenate(self.name), *pair) for pair in pairs)

    @classmethod
    def random(cls, name: str, inputs: int, hidden: int, rng: np.random.Generator, dtype: Any = np.float32) -> Self:
        rightward = GRU.random(f"{name}.forward", inputs, hidden, rng, False, dtype)
        return cls(name, rightward, GRU.random(f"{name}.backward", inputs, hidden, rng, True, dtype))
