"""Relevance through the attention weights: why a position was attended to.

The softmax follows Achtibat et al. (2024), its first-order expansion in the scores:

    R(score_s) = score_s * (R(a_s) - a_s * sum_k R(a_k))

The rest stays with the softmax, as it would with a bias. Below it are two weighted sums with a tanh between them,
the score over the width, and key + query, whose bias is the coverage term.
"""

from typing import TYPE_CHECKING

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.rules import ProductRule
from minilrp.engine.sums import MixtureSum, TermSum

from .dense import DenseRecord

if TYPE_CHECKING:
    from .attention import Attention, AttentionRecord


class ScoreRelevance:
    def __init__(
        self,
        layer: "Attention",
        saved: "AttentionRecord",
        flow: Flow,
        context_sum: MixtureSum,
        products: ProductRule | None,
        r_weights: Array,
        maps: int,
    ) -> None:
        self.layer, self.saved, self.flow, self.context_sum, self.r_weights = layer, saved, flow, context_sum, r_weights
        self.ops, (batch, time, source), dtype = backend_of(saved.keys), saved.weights.shape, saved.keys.dtype
        # A position's signal is a vector; its mean size stands for it, so that the share is one number a position.
        signal = abs(saved.memory).mean(-1)[:, None]
        self.gate_share = 0 * saved.weights if products is None else products.gate_share(saved.weights, signal)
        self.r_scores = self.ops.empty((batch, source, maps, time), dtype)
        self.to_keys = self.ops.empty((batch, source, time, saved.keys.shape[-1]), dtype)

    def to_state(self, t: int, r_context: Array) -> Array:
        layer, saved, flow, xp = self.layer, self.saved, self.flow, self.ops.xp
        r_a = self.gate_share[:, t] * self.context_sum.to_positions(r_context, t)
        if self.r_weights is not None:
            r_a += self.r_weights[:, :, t]

        rule, a = flow.rule(layer).sums, saved.weights[:, t]
        covered = None if layer.coverage is None else saved.covered[:, t, :, None] * layer.coverage.weight[:, 0]
        inner = TermSum(rule, xp.stack(xp.broadcast_arrays(saved.keys, saved.query[:, t, None])), bias=covered)
        outer = TermSum(
            flow.rule(layer.score).sums, xp.moveaxis(xp.tanh(inner.z), -1, 0), layer.score.weight[0, :, None, None]
        )
        score = outer.z * saved.mask

        r_score = score * (r_a - a * r_a.sum(-1, keepdims=True))
        flow.absorb(f"{layer.name} softmax", r_a * (1 - score + (a * score).sum(-1, keepdims=True)))
        inner = inner.scaled(xp.moveaxis(outer.shares(), 0, -1))
        flow.absorb(
            f"{layer.score.name} stabiliser", r_score * (outer.split.stabiliser + inner.split.stabiliser.sum(-1))
        )
        if layer.coverage is not None:
            flow.absorb(f"{layer.coverage.name} bias", r_score * inner.split.bias.sum(-1))

        self.to_keys[:, :, t], to_query = inner.shares()
        self.r_scores[..., t] = r_score.transpose(1, 2, 0)
        r_query = self.ops.matmul(r_score.swapaxes(0, 1), to_query).swapaxes(0, 1)
        return layer.query.relevance(DenseRecord(saved.state[:, t], saved.query[:, t]), flow, r_query)

    def to_memory(self) -> Array:
        r_keys = self.ops.matmul(self.r_scores, self.to_keys).transpose(2, 0, 1, 3)
        return self.layer.keys.relevance(DenseRecord(self.saved.memory, self.saved.keys), self.flow, r_keys)
