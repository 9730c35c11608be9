"""Two LSTMs that read a sequence from either end.

forward h_t, c_t = cell(x_t, forward h_(t-1), c_(t-1))          backward h_t, c_t = cell(x_t, backward h_(t+1), c_(t+1))
y_t = [forward h_t; backward h_t]

The layer has no arithmetic of its own; `LSTMCell` in lstm.py has that of a step. On either way back, each direction
gets its half of what arrives at y, and what the two hand to x_t adds up.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer

from .lstm import LSTM
from .lstm_fused import LSTMRecord
from .weights import Arrays, refuse_unknown

Records = tuple[LSTMRecord, LSTMRecord]


class BiLSTM(Layer):
    """x [batch, time, inputs] -> [h_forward; h_backward] at every step, and the final h and c joined likewise.

    The directions do not depend on each other, so they run side by side.
    """

    rightward: LSTM
    leftward: LSTM

    def forward(self, x: Array, *, mask: Array = None) -> tuple[tuple, Records]:
        ops = backend_of(x)
        (right, right_saved), (left, left_saved) = ops.spread(lambda lstm: lstm.forward(x, mask=mask), self.directions)
        joined = (
            ops.xp.concatenate(pair, -1, out=ops.empty((*pair[0].shape[:-1], 2 * self.hidden), x.dtype))
            for pair in zip(right, left, strict=True)
        )
        return tuple(joined), (right_saved, left_saved)

    def backward(self, saved: Records, gradients: Gradients, *d_outputs: Array) -> Array:
        def cross(side: int) -> Array:
            return self.directions[side].backward(saved[side], gradients, *self._half(d_outputs, side))[0]

        right, left = backend_of(saved[0].x).spread(cross, (0, 1))
        return right + left

    def relevance(self, saved: Records, flow: Flow, *r_outputs: Array) -> Array:
        flows = [replace(flow, entries={}) for _ in self.directions]  # two threads must not write in one ledger

        def cross(side: int) -> Array:
            return self.directions[side].relevance(saved[side], flows[side], *self._half(r_outputs, side))[0]

        right, left = backend_of(saved[0].x).spread(cross, (0, 1))
        for own in flows:
            flow.absorb_all(own.entries)
        return right + left

    @property
    def directions(self) -> tuple[LSTM, LSTM]:
        return self.rightward, self.leftward

    @property
    def hidden(self) -> int:
        return self.rightward.hidden

    def _half(self, arrays: tuple, side: int) -> list[Array]:
        return [None if array is None else array[..., side * self.hidden :][..., : self.hidden] for array in arrays]

    @classmethod
    def random(cls, name: str, inputs: int, hidden: int, rng: np.random.Generator, dtype: Any = np.float32) -> Self:
        rightward = LSTM.random(f"{name}.forward", inputs, hidden, rng, False, dtype)
        return cls(name, rightward, LSTM.random(f"{name}.backward", inputs, hidden, rng, True, dtype))

    @classmethod
    def from_arrays(cls, name: str, arrays: Arrays, inputs: int | None = None) -> Self:
        """From the arrays of the LSTMs "name.forward" and "name.backward"."""
        refuse_unknown(arrays, name, ("forward", "backward"))
        right = LSTM.from_arrays(f"{name}.forward", arrays, inputs)
        return cls(
            name, right, LSTM.from_arrays(f"{name}.backward", arrays, right.weight_ih.shape[1], right.hidden, True)
        )
