"""A language model's output layer, asked about one token a step."""

from typing import NamedTuple

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.engine.sums import TermSum


class Linear(NamedTuple):
    """weight_t . x_t + bias_t, with a weight and a bias of its own at each step."""

    weight: Array  # [steps, features]
    bias: Array  # [steps]


class LogitsRecord(NamedTuple):
    x: Array  # [1, positions, features]
    tokens: Array  # [steps]
    logit: Linear
    lead: Linear
    rivals: Array  # [steps]: 1 - p


class Logits(Layer):
    """z = scale * W x + b  ->  the logit z_w of each step's token, and log softmax(z)_w. The steps are x's last.

    With q the softmax over the token's rivals, its lead is z_w - sum q z, and d log p = (1 - p) d lead at fixed q.
    """

    weight: Array  # [vocabulary, features]
    bias: Array | None = None
    scale: float = 1.0

    def forward(self, x: Array, *, tokens: Array) -> tuple[tuple, LogitsRecord]:
        ops, states = backend_of(x), x[0, x.shape[1] - len(tokens) :]
        z, q, others = self._against_rivals(states, tokens)
        log_p = -ops.xp.logaddexp(0, others - z)
        bias = ops.zeros((len(self.weight),), x.dtype) if self.bias is None else self.bias
        logit = Linear(self.scale * self.weight[tokens], bias[tokens])
        lead = Linear(
            logit.weight - self.scale * ops.matmul(q, self.weight), logit.bias - ops.matmul(q, bias[:, None])[:, 0]
        )
        return (z[None], log_p[None]), LogitsRecord(x, tokens, logit, lead, -ops.xp.expm1(log_p))

    def backward(self, saved: LogitsRecord, gradients: Gradients, d_logit: Array, d_log_p: Array) -> Array:
        ops, steps = backend_of(saved.x), len(saved.tokens)
        d_own, d_lead = (0 * saved.rivals if d is None else d[0] for d in (d_logit, d_log_p))
        d_own, d_lead, d_x = d_own[:, None], (d_lead * saved.rivals)[:, None], ops.zeros(saved.x.shape, saved.x.dtype)
        d_x[0, -steps:] = d_own * saved.logit.weight + d_lead * saved.lead.weight
        if gradients.wanted:
            d_z = -d_lead * self._against_rivals(saved.x[0, -steps:], saved.tokens)[1]
            d_z[ops.xp.arange(steps), saved.tokens] = (d_own + d_lead)[:, 0]
            gradients.add_product(self.weight, d_z, self.scale * saved.x[0, -steps:])
            if self.bias is not None:
                gradients.add(self.bias, d_z)
        return d_x

    def relevance(self, saved: LogitsRecord, flow: Flow, r_logit: Array, r_log_p: Array) -> Array:
        """What arrives at the logit crosses the logit's sum, and what arrives at log p crosses the lead's."""
        ops, steps = backend_of(saved.x), len(saved.tokens)
        r_x = ops.zeros((len(r_log_p if r_logit is None else r_logit), *saved.x.shape), saved.x.dtype)
        for part, linear, arriving in (("", saved.logit, r_logit), ("lead", saved.lead, r_log_p)):
            if arriving is not None:
                x, weight = saved.x[0, -steps:].T[:, None, :, None], linear.weight.T[:, None, :, None]
                summed = TermSum(flow.rule(self).sums, x, weight, linear.bias[:, None])
                flow.settle(self, summed, arriving[..., None], part)
                r_x[:, :, -steps:] += arriving[..., None] * summed.shares()[:, 0, :, 0].T
        return r_x

    def of_all_tokens(self, states: Array) -> Array:
        """z [rows, vocabulary]"""
        return backend_of(states).linear(self.scale * states, self.weight, self.bias)

    def log_p(self, states: Array, tokens: Array) -> Array:
        """[rows], with nothing kept for a way back."""
        z, _, others = self._against_rivals(states, tokens)
        return -backend_of(z).xp.logaddexp(0, others - z)

    def _against_rivals(self, states: Array, tokens: Array) -> tuple[Array, Array, Array]:
        """z_w; q; and log sum exp of the rivals' logits."""
        ops, scores = backend_of(states), self.of_all_tokens(states)
        own = ops.xp.arange(len(tokens)), tokens
        z = scores[own]
        scores[own] = -np.inf
        return z, scores, ops.softmax_rows(scores)
