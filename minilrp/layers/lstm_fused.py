"""The LSTM on fused kernels. The tests hold it to `LSTMCell` in lstm.py, which has the equations.

Each way through is a beginning, the steps and an end, so that a decoder can put its own work between the steps. It
then feeds a vector back: that follows h in `state`, and is read by the last columns of W_ih.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import INITIAL_STATES, Flow
from minilrp.engine.layer import Gradients, Layer, as_rows
from minilrp.engine.sums import MatrixSum, TermSum

from .activations import sigmoid
from .gates import gate_parts

Steps = Callable[[range], None]


class LSTMRecord(NamedTuple):
    """In the order of reading: for a reversed layer, the last position first."""

    x: Array  # [batch, time, inputs]
    mask: Array  # [batch, time]
    z: Array  # [batch, time, 4 hidden]
    state: Array  # [batch, time + 1, hidden + fed], the initial state first
    cell: Array  # [batch, time + 1, hidden]
    given: tuple[bool, bool]  # whether the initial h and c were inputs

    def first(self, steps: int) -> "LSTMRecord":
        x, mask, z = (array[:, :steps] for array in (self.x, self.mask, self.z))
        return LSTMRecord(x, mask, z, self.state[:, : steps + 1], self.cell[:, : steps + 1], self.given)


class LSTMGradients(NamedTuple):
    z: Array
    state: Array
    cell: Array  # [batch, hidden], at the step that was last crossed


class LSTMRelevance(NamedTuple):
    cell_sum: TermSum
    gate_sum: MatrixSum
    to_bias: Array  # the part of `units` that the half-open gates keep; None where gates get none
    units: Array  # [maps, batch, time, hidden for each gate that is visited]: the relevance that each gate draws on
    state: Array  # [maps, batch, hidden + fed], at the step that was last crossed
    cell: Array  # [maps, batch, hidden], likewise


class FusedLSTM(Layer):
    weight_ih: Array  # [4 hidden, inputs + fed]
    weight_hh: Array  # [4 hidden, hidden]
    bias: Array  # [4 hidden]
    reverse: bool = False

    def __post_init__(self) -> None:
        if not len(self.weight_ih) == len(self.weight_hh) == len(self.bias) == 4 * self.hidden:
            raise ValueError(f"{self.name}: each of the weights and the bias needs 4 x {self.hidden} rows")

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
            rows, shares, through, to_bias = slice(2 * n, 3 * n), written, xp.ones_like(kept), None
        else:
            keeping, writing = gate_parts(rule, f, before, kept), gate_parts(rule, i, g, written)
            showing = gate_parts(rule, sigmoid(z_o), xp.tanh(saved.cell[:, 1:]), 1.0)
            shares = xp.concatenate([writing.gate, keeping.gate, writing.signal, showing.gate], -1)
            to_bias = xp.concatenate([writing.bias, keeping.bias, 0 * g, showing.bias], -1)
            rows, through, kept = slice(None), showing.signal, keeping.signal

        # Each gate is a weighted sum over [x_t; state_(t-1)].
        read = xp.concatenate([saved.x, saved.state[:, :-1]], -1)
        weight = xp.concatenate([self.weight_ih[rows, :inputs], self._state_weight(saved, rows)], 1)
        gate_sum = MatrixSum(rule.sums, read, weight, self.bias[rows], saved.z[..., rows]).scaled(shares)
        terms = gate_sum.split.terms

        maps = len(next(part for part in (r_all, r_h, r_c) if part is not None))
        r = LSTMRelevance(
            cell_sum,
            gate_sum,
            to_bias,
            ops.empty((maps, *shares.shape), shares.dtype),
            _copy_or_zeros(r_h, (maps, batch, saved.state.shape[-1]), shares),
            _copy_or_zeros(r_c, (maps, batch, n), shares),
        )
        run = partial(
            ops.lstm_relevance,
            ops.zeros((maps, batch, time, n), shares.dtype) if r_all is None else ops.contiguous_rows(r_all),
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
        if r.to_bias is not None:
            flow.absorb(f"{self.name} bias", r.gate_sum.tally(r.units, [r.to_bias])[0])
        r_x = r.gate_sum.to_totals(r.units, inputs) if flow.totals_suffice else r.gate_sum.to_inputs(r.units, inputs)
        initial = [(r.state[..., :n], saved.given[0]), (r.cell, saved.given[1]), (r.state[..., n:], False)]
        for relevance, given in initial:
            if not given:
                flow.absorb(INITIAL_STATES, relevance)
        return r_x, *(relevance if given else None for relevance, given in initial[:2])

    @property
    def hidden(self) -> int:
        return self.weight_hh.shape[1]

    def _state_weight(self, saved: LSTMRecord, rows: slice = slice(None)) -> Array:
        """The weights that read `state`."""
        fed = self.weight_ih[rows, saved.x.shape[-1] :]
        return backend_of(fed).xp.concatenate([self.weight_hh[rows], fed], 1) if fed.size else self.weight_hh[rows]


def _copy_or_zeros(array: Array, shape: tuple[int, ...], like: Array) -> Array:
    return backend_of(like).zeros(shape, like.dtype) if array is None else array.copy()
