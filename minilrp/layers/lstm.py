"""The LSTM.

    [z_i; z_f; z_g; z_o] = W_ih x_t + W_hh h_(t-1) + b
    c_t = sigmoid(z_f) * c_(t-1) + sigmoid(z_i) * tanh(z_g)
    h_t = sigmoid(z_o) * tanh(c_t)

Each of the three methods is a beginning, the steps and an end, so that a decoder can put its own work between the
steps. It then feeds a vector back: that stands behind h in `state`, and is read by the last columns of W_ih.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import INITIAL_STATES, Flow
from minilrp.engine.layer import Gradients, Layer, as_rows
from minilrp.engine.sums import MatrixSum, TermSum

from .activations import sigmoid
from .weights import Arrays, refuse_unknown, take, uniform

Steps = Callable[[range], None]


class LSTMRecord(NamedTuple):
    """In the order of reading: for a reversed layer, the last position first."""

    x: Array  # [batch, time, inputs]
    mask: Array  # [batch, time]
    z: Array  # [batch, time, 4 hidden]
    state: Array  # [batch, time + 1, hidden + fed], the initial state first
    cell: Array  # [batch, time + 1, hidden]
    given: tuple[bool, bool]  # whether the initial h and c were inputs


class LSTMGradients(NamedTuple):
    z: Array
    state: Array
    cell: Array  # [batch, hidden], at the step that was last crossed


class LSTMRelevance(NamedTuple):
    cell_sum: TermSum
    gate_sum: MatrixSum
    resting: Array  # the part of `units` that the gates keep; None where they get none
    units: Array  # [maps, batch, time, hidden for each gate that is visited]: the relevance that each gate draws on
    state: Array  # [maps, batch, hidden + fed], at the step that was last crossed
    cell: Array  # [maps, batch, hidden], likewise


class LSTM(Layer):
    """x [batch, time, inputs] -> every h [batch, time, hidden], the final h, the final c.

    A step that `mask` leaves out hands the state on unchanged.
    """

    weight_ih: Array  # [4 hidden, inputs], gates in the order i, f, g, o
    weight_hh: Array  # [4 hidden, hidden]
    bias: Array  # [4 hidden]
    reverse: bool = False

    def __post_init__(self) -> None:
        if not len(self.weight_ih) == len(self.weight_hh) == len(self.bias) == 4 * self.hidden:
            raise ValueError(f"{self.name}: each of the weights and the bias needs 4 x {self.hidden} rows")

    def forward(self, x: Array, h: Array = None, c: Array = None, *, mask: Array = None) -> tuple[tuple, LSTMRecord]:
        if x.ndim != 3 or x.shape[-1] != self.weight_ih.shape[1]:
            raise ValueError(f"{self.name} reads [batch, time, {self.weight_ih.shape[1]}], not {x.shape}")
        saved = self.begin(self._ordered(x, 1), h, c, self._ordered(mask, 1))
        self.stepper(saved)(range(x.shape[1]))
        return (self._ordered(saved.state[:, 1:], 1), saved.state[:, -1], saved.cell[:, -1]), saved

    def backward(self, saved: LSTMRecord, gradients: Gradients, d_all: Array, d_h: Array, d_c: Array) -> tuple:
        """From the last step to the first, with i, f, g, o the gates' values:

        d c_t += d h_t * o * (1 - tanh(c_t)^2)          d c_(t-1) = d c_t * f
        d z_i = d c_t * g * i (1 - i)                   d z_f = d c_t * c_(t-1) * f (1 - f)
        d z_g = d c_t * i * (1 - g^2)                   d z_o = d h_t * tanh(c_t) * o (1 - o)
        [d x_t; d h_(t-1)] = [W_ih, W_hh]^T d z
        """
        d, run = self.begin_backward(saved, self._ordered(d_all, 1), d_h, d_c)
        run(range(saved.x.shape[1]))
        d_x, d_h, d_c = self.end_backward(saved, gradients, d)
        return self._ordered(d_x, 1), d_h, d_c

    def relevance(self, saved: LSTMRecord, flow: Flow, r_all: Array, r_h: Array, r_c: Array) -> tuple:
        """Likewise. Where the signals take all, and with `split` the rule's split of a weighted sum:

        R(c_t) += R(h_t)
        R(c_(t-1)), R(z_g) = split of R(c_t) over f * c_(t-1) + i * g
        R(x_t), R(h_(t-1)) = split of R(z_g) over g's rows of W_ih x_t + W_hh h_(t-1) + b

        A rule for products gives each gate a part of its product's relevance. What its input moved it
        from 1/2 is split like R(z_g).
        """
        r, run = self.begin_relevance(saved, flow, self._ordered(r_all, 2), r_h, r_c)
        run(range(saved.x.shape[1]))
        r_x, r_h, r_c = self.end_relevance(saved, flow, r)
        return self._ordered(r_x, 2), r_h, r_c

    # Forward

    def begin(self, x: Array, h: Array, c: Array, mask: Array) -> LSTMRecord:
        ops, (batch, time, inputs), n = backend_of(x), x.shape, self.hidden
        x = ops.xp.ascontiguousarray(x)
        state = ops.empty((batch, time + 1, n + self.weight_ih.shape[1] - inputs), x.dtype)
        cell = ops.empty((batch, time + 1, n), x.dtype)
        state[:, 0, :n], state[:, 0, n:], cell[:, 0] = 0 if h is None else h, 0, 0 if c is None else c
        z = ops.matmul(as_rows(x), self.weight_ih[:, :inputs].T, add=self.bias).reshape(batch, time, 4 * n)
        mask = ops.xp.ones((batch, time), bool) if mask is None else ops.xp.ascontiguousarray(mask, bool)
        if mask.shape != (batch, time):
            raise ValueError(f"{self.name}: a mask of shape {mask.shape} does not fit inputs of shape {x.shape}")
        return LSTMRecord(x, mask, z, state, cell, (h is not None, c is not None))

    def stepper(self, saved: LSTMRecord) -> Steps:
        ops = backend_of(saved.x)
        weight = ops.pack(self._state_weight(saved).T)
        return partial(ops.lstm_forward, saved.z, saved.state, saved.cell, weight, saved.mask)

    # Backward

    def begin_backward(self, saved: LSTMRecord, d_all: Array, d_h: Array, d_c: Array) -> tuple[LSTMGradients, Steps]:
        ops, dtype = backend_of(saved.x), saved.x.dtype
        d_state = ops.empty(saved.state.shape, dtype)
        d_state[:, 0], d_state[:, 1:] = 0, 0 if d_all is None else d_all
        if d_h is not None:
            d_state[:, -1] += d_h
        d_cell = _copy_or_zeros(d_c, saved.cell[:, 0].shape, saved.x)
        d = LSTMGradients(ops.empty(saved.z.shape, dtype), d_state, d_cell)
        weight = ops.pack(self._state_weight(saved))
        return d, lambda steps: ops.lstm_backward(saved.z, saved.cell, weight, saved.mask, steps, *d)

    def end_backward(self, saved: LSTMRecord, gradients: Gradients, d: LSTMGradients) -> tuple:
        inputs, n = saved.x.shape[-1], self.hidden
        gradients.add(self.bias, d.z)
        gradients.add_product(self.weight_ih, d.z, saved.x, slice(inputs))
        gradients.add_product(self.weight_hh, d.z, saved.state[:, :-1, :n])
        if saved.state.shape[-1] > n:
            gradients.add_product(self.weight_ih, d.z, saved.state[:, :-1, n:], slice(inputs, None))
        d_x = backend_of(d.z).matmul(as_rows(d.z), self.weight_ih[:, :inputs]).reshape(saved.x.shape)
        return d_x, d.state[:, 0, :n], d.cell

    # Relevance

    def begin_relevance(
        self, saved: LSTMRecord, flow: Flow, r_all: Array, r_h: Array, r_c: Array
    ) -> tuple[LSTMRelevance, Steps]:
        """With the activations fixed, each step hands on fixed parts of what it gets. They are worked out here."""
        ops, rule, n, (batch, time, inputs) = backend_of(saved.x), flow.rule(self), self.hidden, saved.x.shape
        xp, (z_i, z_f, z_g, z_o) = ops.xp, (saved.z[..., k * n : (k + 1) * n] for k in range(4))
        i, f, g, before = sigmoid(z_i), sigmoid(z_f), xp.tanh(z_g), saved.cell[:, :-1]

        # c_t is a sum of two products. tanh hands relevance through.
        cell_sum = TermSum(rule.sums, xp.stack([f * before, i * g]))
        kept, written = cell_sum.shares()
        if rule.products is None:  # the signals take all, so of the gates only the candidate g is visited
            rows, reach, through, resting = slice(2 * n, 3 * n), written, xp.ones_like(kept), None
        else:
            to_i, to_f = rule.products.gate_share(i, g), rule.products.gate_share(f, before)
            o = sigmoid(z_o)
            to_o = rule.products.gate_share(o, xp.tanh(saved.cell[:, 1:]))
            reach = xp.concatenate([written * to_i, kept * to_f, written * (1 - to_i), to_o], -1)
            # A gate is half open at z = 0. That half keeps its part, as a bias would; dividing it by z would explode.
            resting = xp.concatenate([_resting(i), _resting(f), 0 * g, _resting(o)], -1)
            reach, resting = reach * (1 - resting), reach * resting
            rows, through, kept = slice(None), 1 - to_o, kept * (1 - to_f)

        # Each gate is a weighted sum over [x_t; state_(t-1)].
        read = xp.concatenate([saved.x, saved.state[:, :-1]], -1)
        weight = xp.concatenate([self.weight_ih[rows, :inputs], self._state_weight(saved, rows)], 1)
        gate_sum = MatrixSum(rule.sums, read, weight, self.bias[rows], saved.z[..., rows]).scaled(reach)
        terms = gate_sum.split.terms

        maps = len(next(part for part in (r_all, r_h, r_c) if part is not None))
        r = LSTMRelevance(
            cell_sum,
            gate_sum,
            resting,
            ops.empty((maps, *reach.shape), reach.dtype),
            _copy_or_zeros(r_h, (maps, batch, saved.state.shape[-1]), reach),
            _copy_or_zeros(r_c, (maps, batch, n), reach),
        )
        run = partial(
            ops.lstm_relevance,
            ops.zeros((maps, batch, time, n), reach.dtype) if r_all is None else ops.contiguous_rows(r_all),
            through,
            kept,
            xp.stack([term.factor for term in terms]),
            xp.stack([term.of_input(read[..., inputs:]) for term in terms]),
            ops.pack(xp.concatenate([term.of_weight(weight[:, inputs:]) for term in terms])),
            saved.mask,
        )
        return r, lambda steps: run(steps, r.state, r.cell, r.units)

    def end_relevance(self, saved: LSTMRecord, flow: Flow, r: LSTMRelevance) -> tuple:
        n, inputs = self.hidden, slice(saved.x.shape[-1])
        flow.settle(self, r.cell_sum, r.units[..., :n], "cell", self.reverse)
        flow.settle(self, r.gate_sum, r.units, "gates", self.reverse)
        if r.resting is not None:
            flow.absorb(f"{self.name} bias", r.gate_sum.tally(r.units, [r.resting])[0])
        r_x = r.gate_sum.to_totals(r.units, inputs) if flow.totals_suffice else r.gate_sum.to_inputs(r.units, inputs)
        initial = [(r.state[..., :n], saved.given[0]), (r.cell, saved.given[1]), (r.state[..., n:], False)]
        for relevance, given in initial:
            if not given:
                flow.absorb(INITIAL_STATES, relevance)
        return r_x, *(relevance if given else None for relevance, given in initial[:2])

    @property
    def hidden(self) -> int:
        return self.weight_hh.shape[1]

    def _ordered(self, array: Array, time_axis: int) -> Array:
        return backend_of(array).xp.flip(array, time_axis) if self.reverse and array is not None else array

    def _state_weight(self, saved: LSTMRecord, rows: slice = slice(None)) -> Array:
        """The weights that read `state`."""
        fed = self.weight_ih[rows, saved.x.shape[-1] :]
        return backend_of(fed).xp.concatenate([self.weight_hh[rows], fed], 1) if fed.size else self.weight_hh[rows]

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


def _resting(gate: Array) -> Array:
    """The part of a gate's value that it would have without any input. It stays finite for a shut gate."""
    return 0.5 / (gate + 1e-4)


def _copy_or_zeros(array: Array, shape: tuple[int, ...], like: Array) -> Array:
    return backend_of(like).zeros(shape, like.dtype) if array is None else array.copy()
