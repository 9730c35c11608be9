"""Bahdanau attention, with optional coverage.

    score_ts  = v . tanh(W_k memory_s + W_q state_t + b + u * covered_ts)      covered_t = sum of the earlier a
    a_t       = softmax of score_t over the real positions
    context_t = sum_s a_ts * memory_s

Each of the three methods is a beginning, the steps and an end, so that a decoder can drive the steps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.engine.sums import MixtureSum
from minilrp.kernels.records import AttentionSums

from .attention_scores import ScoreRelevance
from .dense import Dense, DenseRecord
from .rules import AttentionRule
from .weights import Arrays, refuse_unknown

Step = Callable[[int], None]


class AttentionRecord(NamedTuple):
    state: Array  # [batch, time, state features]
    memory: Array  # [batch, source, memory features]
    mask: Array  # [batch, source]
    keys: Array  # [batch, source, width]
    query: Array  # [batch, time, width]
    covered: Array  # [batch, time + 1, source]
    weights: Array  # [batch, time, source]
    context: Array  # [batch, time, memory features]


class AttentionGradients(NamedTuple):
    context: Array
    query: Array
    sums: AttentionSums


class AttentionRelevance(NamedTuple):
    context: Array
    context_sum: MixtureSum
    scores: ScoreRelevance | None  # None where no relevance reaches the weights


class Attention(Layer):
    """state [batch, time, features], memory [batch, source, features] -> context, attention weights."""

    keys: Dense
    query: Dense
    score: Dense
    coverage: Dense | None = None

    def __post_init__(self) -> None:
        width = len(self.keys.weight)
        covers = width if self.coverage is None else len(self.coverage.weight)
        if not width == len(self.query.weight) == self.score.weight.shape[1] == covers:
            raise ValueError(f"{self.name}: keys, query, score and coverage need the same width")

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

    # Forward

    def begin(self, state: Array, memory: Array, mask: Array, context: Array) -> AttentionRecord:
        """`state` may still be unwritten. It may have several rows an article, which then share its memory."""
        ops, (rows, time, _), source = backend_of(state), state.shape, memory.shape[1]
        mask = ops.xp.ones(memory.shape[:2], bool) if mask is None else ops.xp.ascontiguousarray(mask, bool)
        if mask.shape != memory.shape[:2] or not source or rows % len(memory) or state.shape[2] != self.state_features:
            raise ValueError(
                f"{self.name}: state {state.shape}, memory {memory.shape} and mask {mask.shape} do not fit"
            )
        keys = self.keys.forward(memory)[0]
        query = ops.empty((rows, time, keys.shape[-1]), keys.dtype)
        covered, weights = ops.zeros((rows, time + 1, source), keys.dtype), ops.empty((rows, time, source), keys.dtype)
        return AttentionRecord(state, ops.contiguous_rows(memory), mask, keys, query, covered, weights, context)

    def stepper(self, saved: AttentionRecord) -> Step:
        ops, bias = backend_of(saved.state), 0 if self.query.bias is None else self.query.bias
        fixed = ops.pack(self.query.weight.T), *self._fixed(saved)

        def step(t: int) -> None:
            saved.query[:, t] = bias
            written = saved.query[:, t], saved.weights[:, t], saved.context[:, t], saved.covered[:, t + 1]
            ops.attention_forward(saved.state[:, t], *fixed, saved.covered[:, t], *written)

        return step

    # Backward

    def begin_backward(
        self, saved: AttentionRecord, d_context: Array, d_weights: Array, d_state: Array
    ) -> tuple[AttentionGradients, Step]:
        """Step t reads d_context[:, t] and adds to d_state[:, t]."""
        ops, dtype, (batch, source, width) = backend_of(d_state), d_state.dtype, saved.keys.shape
        shapes = (batch, source, width), (batch, width), (batch, width), (batch, source)
        sums = AttentionSums(*(ops.zeros(shape, dtype) for shape in shapes))
        d = AttentionGradients(d_context, ops.empty(saved.query.shape, dtype), sums)
        d_weights = ops.zeros(saved.weights.shape, dtype) if d_weights is None else d_weights.copy()
        fixed = ops.pack(self.query.weight), *self._fixed(saved)

        def step(t: int) -> None:
            parts = (saved.covered, saved.weights, d_context, d_weights, d.query, d_state)
            ops.attention_backward(saved.query[:, t], *fixed, *(part[:, t] for part in parts), sums)

        return d, step

    def end_backward(self, saved: AttentionRecord, gradients: Gradients, d: AttentionGradients) -> Array:
        self.query.add_gradients(gradients, saved.state, d.query)
        gradients.add(self.score.weight, d.sums.score_weight)
        if self.coverage is not None:
            gradients.add(self.coverage.weight, d.sums.coverage_weight)
        d_memory = self.keys.backward(DenseRecord(saved.memory, saved.keys), gradients, d.sums.keys)
        return backend_of(d_memory).matmul(saved.weights.swapaxes(1, 2), d.context, add=d_memory, out=d_memory)

    # Relevance

    def begin_relevance(
        self, saved: AttentionRecord, flow: Flow, r_context: Array, r_weights: Array
    ) -> AttentionRelevance:
        """The context is a weighted sum of the memory. As a rule the memory, its signal, takes everything."""
        rule = AttentionRule.of(flow.rule(self))
        context_sum = MixtureSum(rule.sums, saved.memory, saved.weights, saved.mask, saved.context, rule.temperature)
        products = None if rule.cut else rule.products
        if products is None and r_weights is None:
            return AttentionRelevance(r_context, context_sum, None)
        scores = ScoreRelevance(self, saved, flow, context_sum, products, r_weights, len(r_context))
        return AttentionRelevance(r_context, context_sum, scores)

    def step_relevance(self, r: AttentionRelevance, t: int, r_state: Array) -> None:
        """Reads r.context[:, :, t], and adds what goes through the weights to r_state [maps, batch, features]."""
        if r.scores is not None:
            r_state += r.scores.to_state(t, r.context[:, :, t])

    def end_relevance(self, saved: AttentionRecord, flow: Flow, r: AttentionRelevance) -> Array:
        through_keys = None if r.scores is None else r.scores.to_memory()
        if AttentionRule.of(flow.rule(self)).cut:
            flow.absorb(f"{self.name} cut", r.context)
            flow.route(self.name, 0 * r.context)
            return through_keys
        flow.route(self.name, r.context)
        flow.settle(self, r.context_sum, r.context, "context")
        return r.context_sum.to_inputs(r.context, 1.0 if r.scores is None else 1 - r.scores.gate_share, through_keys)

    @property
    def state_features(self) -> int:
        return self.query.weight.shape[1]

    def _fixed(self, saved: AttentionRecord) -> tuple:
        """What every step reads."""
        v = self.score.weight[0]
        return saved.keys, saved.memory, saved.mask, v, v[:0] if self.coverage is None else self.coverage.weight.ravel()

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
