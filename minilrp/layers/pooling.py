"""Pooling over the real positions: x [batch, time, features] -> y [batch, features]. An empty row gives zeros."""

from typing import NamedTuple

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.engine.sums import MixtureSum

from .sequences import checked_mask


class PoolRecord(NamedTuple):
    x: Array
    mask: Array
    weights: Array  # of each position: [batch, time, 1 or features]
    y: Array


class Pool(Layer):
    """y = sum_t weight_t * x_t, with equal weights on the positions that `chosen` marks.

    Relevance goes to the chosen positions in equal parts.
    """

    def chosen(self, x: Array, mask: Array) -> Array:
        """[batch, time, 1 or features], from a mask [batch, time, 1]."""
        raise NotImplementedError

    def forward(self, x: Array, *, mask: Array = None) -> tuple[Array, PoolRecord]:
        xp, mask = backend_of(x).xp, checked_mask(self, x, mask)
        x = xp.where(mask[..., None], x, 0)  # padding may hold anything, even NaN
        chosen = self.chosen(x, mask[..., None]).astype(x.dtype)
        weights = chosen / xp.maximum(chosen.sum(1, keepdims=True), 1)
        y = (weights * x).sum(1)
        return y, PoolRecord(x, mask, weights, y)

    def backward(self, saved: PoolRecord, gradients: Gradients, d_y: Array) -> Array:
        return saved.weights * d_y[:, None]

    def relevance(self, saved: PoolRecord, flow: Flow, r_y: Array) -> Array:
        return saved.weights * self._of_filled_rows(saved, flow, r_y)[:, :, None]

    def mask_after(self, mask: Array) -> None:
        return None

    def _of_filled_rows(self, saved: PoolRecord, flow: Flow, r_y: Array) -> Array:
        filled = saved.mask.any(1, keepdims=True)
        flow.absorb(f"{self.name} stabiliser", r_y * ~filled)
        return r_y * filled


class MeanPool(Pool):
    """The mean. Its relevance is that of a weighted sum."""

    def chosen(self, x: Array, mask: Array) -> Array:
        return mask

    def relevance(self, saved: PoolRecord, flow: Flow, r_y: Array) -> Array:
        r_y, weights = self._of_filled_rows(saved, flow, r_y)[:, :, None], saved.weights.swapaxes(1, 2)
        counted = saved.mask | ~saved.mask.any(1, keepdims=True)  # a rule may divide by the number of terms
        summed = MixtureSum(flow.rule(self).sums, saved.x, weights, counted, saved.y[:, None])
        flow.settle(self, summed, r_y)
        return summed.to_inputs(r_y)


class MaxPool(Pool):
    """The largest value of each feature. The winner takes all, and positions that tie share."""

    def chosen(self, x: Array, mask: Array) -> Array:
        xp = backend_of(x).xp
        return mask & ~(x < xp.where(mask, x, -xp.inf).max(1, keepdims=True))  # a NaN is chosen, and so is seen


class LastPool(Pool):
    """The last real position: a recurrent layer's final state.

    With `bidirectional`, the second half of the features comes from the first position, where the backward direction
    ends. That is PyTorch's cat([h_n[-2], h_n[-1]]), where the default is its output[:, -1].
    """

    bidirectional: bool = False

    def chosen(self, x: Array, mask: Array) -> Array:
        xp, count = backend_of(x).xp, mask.cumsum(1)
        last, first = mask & (count == count[:, -1:]), mask & (count == 1)
        if not self.bidirectional:
            return last
        return xp.where(xp.arange(x.shape[-1]) < x.shape[-1] // 2, last, first)
