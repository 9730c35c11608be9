"""The output layer, joined with its softmax and asked about one word a step."""

from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer, as_rows
from minilrp.engine.sums import TermSum

from .weights import uniform


class OutputRecord(NamedTuple):
    x: Array  # [batch, time, inputs]
    words: Array  # [batch, time]
    rows: Array  # the flat positions that have a softmax
    probabilities: Array  # [rows, vocabulary]


class Output(Layer):
    """x, words -> each word's logit z_w = W_w . x + b_w, and log softmax(z)_w.

    The softmax is by far the dearer, so it is taken only at the flat positions `rows` (all by default); elsewhere
    the second output is 0. Ids past the vocabulary are read as `unknown`.
    """

    weight: Array  # [vocabulary, inputs]
    bias: Array  # [vocabulary]
    unknown: int = 0

    def forward(self, x: Array, *, words: Array, rows: Array = None) -> tuple[tuple, OutputRecord]:
        ops = backend_of(x)
        words = ops.xp.where(words < len(self.weight), words, self.unknown)
        rows = ops.xp.arange(words.size) if rows is None else rows
        logit = (x * self.weight[words]).sum(-1) + self.bias[words]
        scores = ops.matmul(as_rows(x)[rows], self.weight.T, add=self.bias)
        log_softmax = ops.zeros((words.size,), x.dtype)
        log_softmax[rows] = logit.ravel()[rows] - ops.softmax_rows(scores)
        return (logit, log_softmax.reshape(words.shape)), OutputRecord(x, words, rows, scores)

    def backward(self, saved: OutputRecord, gradients: Gradients, d_logit: Array, d_log_softmax: Array) -> Array:
        """d z = d_word * onehot(w) + d_all * p. The two parts go separately, so that p is never rewritten."""
        ops, x, words, p = backend_of(saved.x), as_rows(saved.x), saved.words.ravel(), saved.probabilities
        d_word = ops.zeros((len(x), 1), x.dtype) if d_logit is None else d_logit.reshape(-1, 1).copy()
        d_all = (0 * d_word if d_log_softmax is None else -d_log_softmax.reshape(-1, 1))[saved.rows]
        d_word[saved.rows] -= d_all
        d_x = d_word * self.weight[words]
        d_x[saved.rows] += d_all * ops.matmul(p, self.weight)
        if gradients.wanted:
            ops.add_rows(gradients[self.weight], words, d_word * x)
            ops.add_rows(gradients[self.bias][:, None], words, d_word)
            gradients.add_product(self.weight, p, d_all * x[saved.rows])
            gradients.add(self.bias, ops.xp.einsum("r,rw->w", d_all[:, 0], p))  # a product would first pack p
        return d_x.reshape(saved.x.shape)

    def relevance(self, saved: OutputRecord, flow: Flow, r_logit: Array, r_log_softmax: Array) -> Array:
        """The softmax hands a word's relevance to its own logit, which needs only one row of W."""
        xp, r_z = backend_of(saved.x).xp, sum(part[..., None] for part in (r_logit, r_log_softmax) if part is not None)
        x, weight = (xp.moveaxis(array, -1, 0)[..., None] for array in (saved.x, self.weight[saved.words]))
        summed = TermSum(flow.rule(self).sums, x, weight, self.bias[saved.words][..., None])
        flow.settle(self, summed, r_z)
        return r_z * xp.ascontiguousarray(xp.moveaxis(summed.shares()[..., 0], 0, -1))

    @classmethod
    def random(cls, name: str, inputs: int, words: int, rng: np.random.Generator, dtype: Any = np.float32) -> Self:
        return cls(name, uniform(rng, (words, inputs), inputs, dtype), np.zeros(words, dtype))
