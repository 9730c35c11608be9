"""Scaled dot-product attention with several heads. It has no parameters."""

from typing import NamedTuple

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.engine.rules import SumRule, View
from minilrp.engine.sums import WeightedSum

from .gating import fixed_gate_share
from .rules import AttentionRule


class DotAttentionRecord(NamedTuple):
    """The weights are left out: they would be most of a tape, and one product makes them again."""

    queries: Array  # [batch, t, heads * size]
    keys: Array  # [batch, s, key heads * size]
    values: Array
    bias: Array | None  # [1, heads, t, s]
    context: Array


class DotProductAttention(Layer):
    """For each head:  z_ts = scale * q_t . k_s + bias_ts,   a_t = softmax(z_t),   c_t = sum_s a_ts v_s.

    The heads lie side by side on the last axis. With fewer key heads than query heads, neighbours share one.
    """

    size: int  # of one head
    scale: float
    causal: bool = False  # position t sees none after itself

    def forward(self, queries: Array, keys: Array, values: Array, bias: Array = None) -> tuple[Array, tuple]:
        ops = backend_of(queries)
        context = ops.empty(queries.shape, queries.dtype)
        for q, k, v, c in zip(*map(self.by_head, (queries, keys, values, context)), strict=True):
            ops.attend(q, k, v, None if bias is None else bias[0], self.scale, self.causal, c)
        return context, DotAttentionRecord(queries, keys, values, bias, context)

    def backward(self, saved: DotAttentionRecord, gradients: Gradients, d_context: Array) -> tuple:
        """d a = d c v^T,   d z = a * (d a - sum a * d a),   d q = scale * d z k,   d k = scale * d z^T q"""
        matmul, (q, k, v), d_c = backend_of(d_context).matmul, self._for_all_heads(saved), self.by_head(d_context)
        a = self.weights(saved)
        d_z = matmul(d_c, v.swapaxes(2, 3))
        d_z *= a
        d_z -= a * d_z.sum(-1, keepdims=True)
        d_q, d_k = self.scale * matmul(d_z, k), self.scale * matmul(d_z.swapaxes(2, 3), q)
        d_bias = d_z.sum(0, keepdims=True) if gradients.wanted and saved.bias is not None else None
        return *map(self._joined, (d_q, d_k, matmul(a.swapaxes(2, 3), d_c)), saved), d_bias

    def relevance(self, saved: DotAttentionRecord, flow: Flow, r_context: Array) -> tuple:
        """Of each message from the context, the rule's gate share goes to the weight and the rest to the value.

        With p = softmax(z / temperature) and R' = R(a) * p / a, the softmax gives R(z) = z * (R' - p * sum R')
        and keeps R(a) - R' * (z - sum p z). Each message from z goes half to the query and half to the key.
        """
        ops, rule, (q, k, v) = backend_of(r_context), AttentionRule.of(flow.rule(self)), self._for_all_heads(saved)
        if rule.cut:
            flow.absorb(f"{self.name} cut", r_context)
            return None, None, None, None
        z, gate = self._scores(saved), fixed_gate_share(rule, self)
        a, r_context = self._softmax(z), r_context.reshape(*r_context.shape[:-1], -1, self.size)
        mixture = HeadSum(rule.sums, a, v, self.by_head(saved.context), None, self._visible(z))
        flow.settle(self, mixture, r_context, "context")
        r_values = (1 - gate) * mixture.to_right(r_context)
        if not gate:
            return None, None, self._joined(r_values, saved.values), None

        r_a, p = gate * mixture.to_left(r_context), self._softmax(z / rule.temperature)
        tempered = r_a if rule.temperature == 1 else r_a * (p / ops.xp.maximum(a, np.finfo(a.dtype).tiny))
        flow.absorb(f"{self.name} softmax", r_a - tempered * (z - (p * z).sum(-1, keepdims=True)))
        r_z = (z * (tempered - p * tempered.sum(-1, keepdims=True))).swapaxes(2, 3)
        scores = HeadSum(rule.sums, self.scale * q, k.swapaxes(2, 3), z, saved.bias)
        flow.settle(self, scores, r_z, "scores")
        r_queries, r_keys = scores.to_left(r_z) / 2, scores.to_right(r_z).swapaxes(3, 4) / 2
        return *map(self._joined, (r_queries, r_keys, r_values), saved), None

    def weights(self, saved: DotAttentionRecord, first: int = 0) -> Array:
        """a [batch, heads, t, s], for the queries from `first` on."""
        bias = None if saved.bias is None else saved.bias[:, :, first:]
        return self._softmax(self._scores(saved._replace(queries=saved.queries[:, first:], bias=bias)))

    def by_head(self, x: Array) -> Array:
        """[..., positions, heads * size] -> [..., heads, positions, size], as a view."""
        return x.reshape(*x.shape[:-1], -1, self.size).swapaxes(-2, -3)

    def _for_all_heads(self, saved: DotAttentionRecord) -> tuple[Array, Array, Array]:
        q, k, v = map(self.by_head, saved[:3])
        group = q.shape[1] // k.shape[1]
        return (q, k, v) if group == 1 else (q, k.repeat(group, 1), v.repeat(group, 1))

    def _joined(self, part: Array, like: Array) -> Array:
        """From [..., heads, positions, size] to the shape of an input. Heads that share a key head add up."""
        grouped = part.reshape(*part.shape[:-3], like.shape[-1] // self.size, -1, *part.shape[-2:])
        return grouped.sum(-3).swapaxes(-2, -3).reshape(*part.shape[:-3], part.shape[-2], -1)

    def _scores(self, saved: DotAttentionRecord) -> Array:
        q, k, _ = self._for_all_heads(saved)
        return backend_of(q).matmul(self.scale * q, k.swapaxes(2, 3), add=saved.bias)

    def _visible(self, z: Array) -> Array:
        """[t, s], or None where every position sees all."""
        xp, (steps, length) = backend_of(z).xp, z.shape[-2:]
        return xp.arange(length) <= xp.arange(length - steps, length)[:, None] if self.causal else None

    def _softmax(self, z: Array) -> Array:
        ops = backend_of(z)
        weights = ops.xp.where(self._visible(z), z, -np.inf) if self.causal else z.copy()
        ops.softmax_rows(weights.reshape(-1, z.shape[-1]))
        return weights


class HeadSum(WeightedSum):
    """z = left @ right + bias for each head, where both factors are activations: [batch, heads, t, i] by [.., i, j].

    Relevance arrives as [maps, batch, t, heads, j]. `visible` [t, i] marks the terms that exist.
    """

    def __init__(self, rule: SumRule, left: Array, right: Array, z: Array, bias: Array, visible: Array = None) -> None:
        self.left, self.right, self.visible = left, right, visible
        count = left.shape[-1] if visible is None else visible.sum(-1).astype(z.dtype)[:, None, None]
        super().__init__(rule, z.swapaxes(1, 2), None if bias is None else bias.swapaxes(1, 2), count)

    def _left(self, view: View) -> Array:
        return view(self.left) if self.visible is None else view(self.left) * self.visible

    def total(self, of_input: View, of_weight: View) -> Array:
        return self.ops.matmul(self._left(of_weight), of_input(self.right)).swapaxes(1, 2)

    def weights(self, of_input: View, of_weight: View, at: tuple[slice | int, ...]) -> Array:
        return self.ops.xp.einsum(
            "b...hi,bhij->b...hij", self._left(of_weight).swapaxes(1, 2)[at], of_input(self.right)
        )

    def to_left(self, relevance: Array) -> Array:
        """[maps, batch, heads, t, i]: the messages, summed over j."""
        return sum(
            self._left(of_left) * self._each_map(relevance * factor, None, of_right(self.right).swapaxes(2, 3))
            for factor, of_right, of_left in self.split.terms
        )

    def to_right(self, relevance: Array) -> Array:
        """[maps, batch, heads, i, j]: the messages, summed over t."""
        return sum(
            of_right(self.right) * self._each_map(relevance * factor, self._left(of_left).swapaxes(2, 3), None)
            for factor, of_right, of_left in self.split.terms
        )

    def _each_map(self, scaled: Array, before: Array, after: Array) -> Array:
        pairs = ((each, after) if before is None else (before, each) for each in scaled.swapaxes(2, 3))
        return self.ops.xp.stack([self.ops.matmul(*pair) for pair in pairs])
