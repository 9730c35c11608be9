"""Bahdanau attention, with optional coverage.

    inner_s = W_k memory_s + W_q state + b + u * covered_s          covered = the sum of the earlier steps' a
    score_s = v . tanh(inner_s)
    a       = softmax of the scores over the real positions         context = sum_s a_s * memory_s

`AttentionStep` is one step in plain array code. `Attention` computes the same for a whole sequence of states on fused
kernels, and the tests compare its outputs, gradients, relevance and ledger with those of the step, run repeatedly.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.engine.sums import MixtureSum, TermSum

from .attention_fused import AttentionRecord, FusedAttention
from .dense import Dense, DenseRecord
from .rules import AttentionRule
from .weights import Arrays, refuse_unknown


class StepRecord(NamedTuple):
    keys: DenseRecord  # x is the memory
    query: DenseRecord
    coverage: DenseRecord | None
    mask: Array
    tanh: Array  # [batch, source, width]
    a: Array  # [batch, source]
    context: Array


class AttentionStep(Layer):
    """state [batch, features], memory [batch, source, features], covered [batch, source] -> context, a."""

    keys: Dense  # W_k
    query: Dense  # W_q and b
    score: Dense  # v
    coverage: Dense | None = None  # u

    def forward(self, state: Array, memory: Array, covered: Array, *, mask: Array) -> tuple[tuple, StepRecord]:
        xp, keys, query = backend_of(state).xp, self.keys.forward(memory)[1], self.query.forward(state)[1]
        coverage = None if self.coverage is None else self.coverage.forward(covered[..., None])[1]
        tanh = xp.tanh(keys.z + query.z[:, None] + (0 if coverage is None else coverage.z))
        score = xp.where(mask, tanh @ self.score.weight[0], -xp.inf)
        a = xp.exp(score - score.max(-1, keepdims=True))
        a /= a.sum(-1, keepdims=True)
        context = (a[..., None] * memory).sum(1)
        return (context, a), StepRecord(keys, query, coverage, mask, tanh, a, context)

    def backward(self, saved: StepRecord, gradients: Gradients, d_context: Array, d_a: Array) -> tuple:
        keys, query, coverage, _, tanh, a, context = saved
        d_context = 0 * context if d_context is None else d_context
        d_a = (d_context[:, None] * keys.x).sum(-1) + (0 if d_a is None else d_a)
        d_score = a * (d_a - (a * d_a).sum(-1, keepdims=True))
        gradients.add(self.score.weight, d_score[..., None] * tanh)
        d_inner = d_score[..., None] * self.score.weight[0] * (1 - tanh**2)
        d_state = self.query.backward(query, gradients, d_inner.sum(1))
        d_memory = self.keys.backward(keys, gradients, d_inner) + a[..., None] * d_context[:, None]
        if self.coverage is None or coverage is None:
            return d_state, d_memory, None
        return d_state, d_memory, self.coverage.backward(coverage, gradients, d_inner)[..., 0]

    def relevance(self, saved: StepRecord, flow: Flow, r_context: Array, r_a: Array) -> tuple:
        """Unless the rule gives the weights a part of each product a_s * memory_s, the memory takes all."""
        keys, query, coverage, mask, tanh, a, context = saved
        xp, rule, memory = backend_of(a).xp, AttentionRule.of(flow.rule(self)), keys.x
        r_context = xp.zeros((len(r_a), *context.shape), a.dtype) if r_context is None else r_context
        if rule.cut:
            flow.absorb(f"{self.name} cut", r_context)
            r_context = 0 * r_context
        flow.route(self.name, r_context)

        # context = sum_s a_s * memory_s. For a rule for products, a vector's mean size stands for it.
        context_sum = MixtureSum(rule.sums, memory, a[:, None], mask, context[:, None], rule.temperature)
        flow.settle(self, context_sum, r_context[:, :, None], "context")
        to_a = 0 * a if rule.products is None else rule.products.gate_share(a, abs(memory).mean(-1))
        r_memory = context_sum.to_inputs(r_context[:, :, None], 1 - to_a[:, None])
        r_a = to_a * context_sum.to_positions(r_context, 0) + (0 if r_a is None else r_a)

        # a = softmax(score), expanded to first order as by Achtibat et al. (2024). The constant term is like a bias.
        score = mask * (tanh @ self.score.weight[0])
        r_score = score * (r_a - a * r_a.sum(-1, keepdims=True))
        flow.absorb(f"{self.name} softmax", r_a * (1 - score + (a * score).sum(-1, keepdims=True)))

        # score = v . tanh(inner), and tanh hands relevance through.
        score_sum = TermSum(flow.rule(self.score).sums, xp.moveaxis(tanh, -1, 0), self.score.weight[0, :, None, None])
        flow.absorb(f"{self.score.name} stabiliser", r_score * score_sum.split.stabiliser)
        r_inner = r_score[..., None] * xp.moveaxis(score_sum.shares(), 0, -1)

        # inner = key + query, with the coverage term as its bias.
        terms = xp.stack(xp.broadcast_arrays(keys.z, query.z[:, None]))
        inner_sum = TermSum(rule.sums, terms, bias=None if coverage is None else coverage.z)
        flow.absorb(f"{self.score.name} stabiliser", r_inner * inner_sum.split.stabiliser)
        if self.coverage is not None:
            flow.absorb(f"{self.coverage.name} bias", r_inner * inner_sum.split.bias)
        to_key, to_query = inner_sum.shares()
        r_state = self.query.relevance(query, flow, (r_inner * to_query).sum(-2))
        return r_state, r_memory + self.keys.relevance(keys, flow, r_inner * to_key), None


class Attention(FusedAttention):
    """state [batch, time, features], memory [batch, source, features] -> context, attention weights.

    It has the step's four dense layers, and adds up the coverage itself.
    """

    def forward(self, state: Array, memory: Array, *, mask: Array = None) -> tuple[tuple, AttentionRecord]:
        context = backend_of(state).empty((*state.shape[:2], memory.shape[-1]), state.dtype)
        saved = self.begin(state, memory, mask, context)
        step = self.stepper(saved)
        for t in range(state.shape[1]):
            step(t)
        return (saved.context, saved.weights), saved

    def backward(self, saved: AttentionRecord, gradients: Gradients, d_context: Array, d_weights: Array) -> tuple:
        ops, dtype = backend_of(saved.state), saved.state.dtype
        d_state = ops.zeros(saved.state.shape, dtype)
        d_context = ops.zeros(saved.context.shape, dtype) if d_context is None else ops.contiguous_rows(d_context)
        d, step = self.begin_backward(saved, d_context, d_weights, d_state)
        for t in reversed(range(saved.state.shape[1])):
            step(t)
        return d_state, self.end_backward(saved, gradients, d)

    def relevance(self, saved: AttentionRecord, flow: Flow, r_context: Array, r_weights: Array) -> tuple:
        ops, maps = backend_of(saved.state), len(r_weights if r_context is None else r_context)
        r_state = ops.zeros((maps, *saved.state.shape), saved.state.dtype)
        r_context = ops.zeros((maps, *saved.context.shape), r_state.dtype) if r_context is None else r_context
        r = self.begin_relevance(saved, flow, r_context, r_weights)
        for t in range(saved.state.shape[1]):
            self.step_relevance(r, t, r_state[:, :, t])
        return r_state, self.end_relevance(saved, flow, r)

    @property
    def step(self) -> AttentionStep:
        """One step of this layer, on the same arrays."""
        return AttentionStep(self.name, self.keys, self.query, self.score, self.coverage)

    @classmethod
    def random(
        cls,
        name: str,
        state: int,
        memory: int,
        width: int,
        rng: np.random.Generator,
        coverage: bool = False,
        dtype: Any = np.float32,
    ) -> Self:
        return cls(
            name,
            Dense.random(f"{name}.keys", memory, width, rng, False, dtype),
            Dense.random(f"{name}.query", state, width, rng, True, dtype),
            Dense.random(f"{name}.score", width, 1, rng, False, dtype),
            Dense(f"{name}.coverage", np.zeros((width, 1), dtype)) if coverage else None,
        )

    @classmethod
    def from_arrays(cls, name: str, arrays: Arrays, state: int | None = None, memory: int | None = None) -> Self:
        """From the dense layers "name.keys", "name.query", "name.score" and, if present, "name.coverage"."""
        refuse_unknown(arrays, name, ("keys", "query", "score", "coverage"))
        keys = Dense.from_arrays(f"{name}.keys", arrays, memory)
        width, covering = len(keys.weight), f"{name}.coverage.weight" in arrays
        return cls(
            name,
            keys,
            Dense.from_arrays(f"{name}.query", arrays, state, width),
            Dense.from_arrays(f"{name}.score", arrays, width, 1),
            Dense.from_arrays(f"{name}.coverage", arrays, 1, width) if covering else None,
        )
