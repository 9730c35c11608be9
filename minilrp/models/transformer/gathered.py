"""The quick way back, for the epsilon rule with no stabiliser.

Relevance is then each activation times a modified gradient, and it is the gradient that travels. That needs no
division, and lets each map carry only the positions that it reaches: none after its word and, in a pruned walk, only
those that go on. The layers' own `relevance` methods give the same maps on the tape, and the tests hold both to that.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.layer import Layer, as_rows
from minilrp.engine.rules import Rule
from minilrp.layers import AttentionRule, Dense, FeedForward, LayerNorm, MultiHeadAttention, Residual, RMSNorm
from minilrp.layers.gating import fixed_gate_share
from minilrp.layers.stopping import STOPPED_EARLY, Stop

from .network import Stack

BIASES, POSITIONS, SOFTMAX = "biases", "position encodings", "softmax"


class Rows(NamedTuple):
    positions: Array  # [maps, r], distinct within a map
    gradient: Array  # [maps, r, features]


class Messages(NamedTuple):
    """From one attention to all positions. Their totals are known; their vectors are made only where they go on."""

    attention: MultiHeadAttention
    totals: Array  # [maps, s]
    sizes: Array  # [maps, s]
    to_keys: tuple[Array, Array]  # [key heads, maps, queries, s] and [key heads, maps, queries, size], to be multiplied
    to_values: tuple[Array, Array]


class Recorded:
    """What the walks over one tape share."""

    def __init__(self, records: Mapping[Layer, Any], inputs: Mapping[Layer, Array]) -> None:
        self.records, self.inputs, self._made = records, inputs, dict[Any, Any]()

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]


class GatheredWalk:
    """Some maps' way back. `most` says for each stack how many positions go on at a stop: those with most relevance."""

    def __init__(
        self, recorded: Recorded, rule_of: Callable[[Layer], Rule], most: Mapping[Stack, int], like: Array
    ) -> None:
        self.recorded, self.records, self.rule_of, self.most = recorded, recorded.records, rule_of, most
        self.ops, self.xp, self.maps = (
            backend_of(like),
            backend_of(like).xp,
            backend_of(like).xp.arange(len(like))[:, None],
        )
        self.entries: dict[str, Array] = defaultdict(lambda: self.xp.zeros(len(like), like.dtype))
        self.routes: dict[str, Array] = defaultdict(lambda: self.xp.zeros(len(like), like.dtype))
        self.going: dict[Stop, Array] = {}  # [maps, r]: the positions that went on

    def __call__(self, encoder: Stack | None, decoder: Stack, rows: Rows) -> tuple[Array | None, Array]:
        """The relevance [maps, tokens] of the tokens that each stack read."""
        crossing: list[Messages] = []
        decoded = self._stack(decoder, rows, self._tokens(decoder), crossing)
        if encoder is None:
            return None, decoded
        tokens = self._tokens(encoder)
        positions = self._stop(
            encoder, encoder.stops[-1], sum(m.totals for m in crossing), sum(m.sizes for m in crossing), tokens
        )
        gradient = self._received(crossing.pop(), positions)
        while crossing:
            gradient += self._received(crossing.pop(), positions)
        return self._stack(encoder, Rows(positions, gradient), tokens, crossing), decoded

    def _tokens(self, stack: Stack) -> Array:
        x = self.recorded.inputs[stack.stops[0]]
        return self.xp.zeros((len(self.maps), len(x)), x.dtype)

    def _stack(self, stack: Stack, rows: Rows, tokens: Array, crossing: list[Messages]) -> Array:
        if stack.last_norm is not None:
            rows = Rows(rows.positions, self._norm(stack.last_norm, *rows))
        for stop, block in reversed(list(zip(stack.stops, stack.blocks, strict=False))):
            rows, _ = self._residual(block.feed_forward, rows)
            if block.cross_attention is not None:
                rows, messages = self._residual(block.cross_attention, rows)
                crossing.append(messages)
            rows, messages = self._residual(block.attention, rows)
            own = rows.gradient * self.recorded.inputs[stop][rows.positions]
            totals, sizes = messages.totals, messages.sizes
            totals[self.maps, rows.positions] += (own_totals := own.sum(-1))
            if stop is stack.stops[0] and stack.learned is None:  # a token's total needs no more products
                tokens[:, : totals.shape[1]] += totals
                return tokens
            if totals.shape[1] > self.most[stack]:  # a total can be small where large parts cancel
                sizes[self.maps, rows.positions] += abs(own_totals) + self.xp.sqrt(
                    self.xp.einsum("mrf,mrf->mr", own, own)
                )
            positions = self._stop(stack, stop, totals, sizes, tokens)
            gradient = self._received(messages, positions)
            if block.attention.norm_first:
                gradient = self._norm(block.attention.norm, positions, gradient)
            rows = Rows(positions, self._joined(Rows(positions, gradient), rows, totals.shape[1]))
        assert stack.learned is not None
        assert stack.first_norm is not None
        gradient, (vectors, _) = self._norm(stack.first_norm, *rows), self.records[stack.learned]
        self.entries[POSITIONS] += (gradient * stack.learned.weight[rows.positions]).sum((1, 2))
        tokens[self.maps, rows.positions] += (gradient * vectors[0][rows.positions]).sum(-1)
        return tokens

    def _stop(self, stack: Stack, stop: Stop, totals: Array, sizes: Array, tokens: Array) -> Array:
        """The positions that go on. The others' totals go to their tokens."""
        xp, length, most = self.xp, totals.shape[1], self.most[stack]
        if length <= most:
            return xp.broadcast_to(xp.arange(length), totals.shape)
        self.going[stop] = xp.sort(xp.argpartition(-sizes, most - 1, axis=1)[:, :most], axis=1)
        totals[self.maps, self.going[stop]] = 0
        tokens[:, :length] += totals
        self.routes[STOPPED_EARLY] += totals.sum(1)
        return self.going[stop]

    def _joined(self, rows: Rows, others: Rows, length: int) -> Array:
        """The gradient of `rows`, plus that of the `others` at the same positions."""
        if rows.positions.shape[1] == others.positions.shape[1] == length:
            return self.xp.add(rows.gradient, others.gradient, out=rows.gradient)
        places = self.xp.full((len(self.maps), length), -1)
        places[self.maps, rows.positions] = self.xp.arange(rows.positions.shape[1])
        places = places[self.maps, others.positions]
        maps, kept = self.xp.nonzero(places >= 0)
        rows.gradient[maps, places[maps, kept]] += others.gradient[maps, kept]
        return rows.gradient

    def _residual(self, residual: Residual, rows: Rows) -> tuple[Rows, Any]:
        """Back to the same positions of the input. An attention also has messages for its keys and values."""
        positions, gradient = rows
        if not residual.norm_first:
            gradient = self._norm(residual.norm, positions, gradient)
        if isinstance(residual.branch, FeedForward):
            branch, messages = self._feed_forward(residual.branch, positions, gradient), None
        else:
            branch, messages = self._attention(residual.branch, positions, gradient)
        if residual.norm_first:
            branch = self._norm(residual.norm, positions, branch)
        branch += gradient
        return Rows(positions, branch), messages

    def _dense(self, dense: Dense, gradient: Array) -> Array:
        if dense.bias is not None:
            self.entries[BIASES] += (gradient.sum(1) * dense.bias).sum(1)
        return self._times_weight(dense, gradient)

    def _times_weight(self, dense: Dense, gradient: Array) -> Array:
        return self.ops.matmul(as_rows(gradient), dense.weight).reshape(*gradient.shape[:2], -1)

    def _norm(self, norm: RMSNorm | LayerNorm, positions: Array, gradient: Array) -> Array:
        """The divisor is a constant."""
        if isinstance(norm, LayerNorm) and norm.bias is not None:
            self.entries[BIASES] += (gradient.sum(1) * norm.bias).sum(1)
        gradient = gradient * norm.weight
        gradient *= 1 / self.records[norm].divisor[0][positions]
        if isinstance(norm, LayerNorm):
            gradient -= gradient.mean(-1, keepdims=True)
        return gradient

    def _feed_forward(self, layer: FeedForward, positions: Array, gradient: Array) -> Array:
        """An activation hands relevance through, so its slope is f(z) / z."""

        def slope() -> Array:
            z, after = (
                self.records[layer.activation][0],
                self.records[layer.gate][0] if layer.gate else self.records[layer.down].x,
            )
            return after[0] / (z + (z == 0))

        slopes = self.recorded.once(layer, slope)
        if layer.gate is None and layer.up.bias is None and layer.down.bias is None:
            through = as_rows(gradient), layer.down.weight, slopes, positions.ravel(), layer.up.weight
            return self.ops.through_units(*through).reshape(gradient.shape)
        hidden = self._dense(layer.down, gradient)
        if layer.gate is None or layer.signal is None:
            hidden *= slopes[positions]
            return self._dense(layer.up, hidden)
        share, (gate, signal) = fixed_gate_share(self.rule_of(layer.gate), layer.gate), self.records[layer.gate]
        through_gate = self._dense(layer.up, hidden * slopes[positions] * signal[0][positions])
        return share * through_gate + (1 - share) * self._dense(layer.signal, hidden * gate[0][positions])

    def _attention(self, layer: MultiHeadAttention, positions: Array, gradient: Array) -> tuple[Array, Messages]:
        """The gradient that comes through the queries, and the messages."""
        heads, saved, matmul = layer.heads, self.records[layer.heads], self.ops.matmul
        rule, (maps, count) = AttentionRule.of(self.rule_of(heads)), positions.shape
        gate, length = fixed_gate_share(rule, heads), int(positions.max()) + 1 if heads.causal else None
        keys, values = (each[:, :length] for each in self.recorded.once(layer, lambda: self._without_biases(layer)))

        def by_key_head(x: Array) -> Array:
            """[maps, r, features] -> [key heads, maps, r * heads that share one, size]"""
            grouped = x.reshape(maps, -1, len(keys), x.shape[-1] // (len(keys) * heads.size), heads.size)
            return self.xp.ascontiguousarray(grouped.transpose(2, 0, 3, 1, 4)).reshape(len(keys), maps, -1, heads.size)

        def times(x: Array, right: Array) -> Array:
            return matmul(x.reshape(len(keys), -1, x.shape[-1]), right).reshape(*x.shape[:3], -1)

        d_context = self._dense(layer.output, gradient)
        if layer.value.bias is not None:  # it adds the same to every weight's gradient, which the softmax ignores
            through_bias = (d_context.sum(1) * layer.value.bias).sum(1)
            self.entries[BIASES] += (1 - gate) * through_bias
            self.entries[SOFTMAX] += gate * through_bias
        queries, d_context = by_key_head(saved.queries[0][positions]), by_key_head(d_context)
        weights, d_products = times(queries, keys.swapaxes(1, 2)), times(d_context, values.swapaxes(1, 2))
        bias = None if saved.bias is None else saved.bias[0, :, :, :length]
        settings = heads.causal, heads.scale, rule.temperature, gate
        totals, sizes, kept = self.ops.attention_messages(weights, d_products, bias, positions, *settings)
        self.entries[SOFTMAX] += kept[0]
        self.entries[POSITIONS] += kept[1]
        d_queries = times(d_products, keys).reshape(len(keys), maps, -1, count, heads.size)
        d_queries = d_queries.transpose(1, 3, 0, 2, 4).reshape(maps, count, -1)
        if layer.rotary:
            d_queries = layer.rotary[0].turned(d_queries, -positions)
        messages = Messages(layer, totals, sizes, (d_products, queries), (weights, d_context))
        return self._dense(layer.query, d_queries), messages

    def _without_biases(self, layer: MultiHeadAttention) -> Sequence[Array]:
        """Keys and values, so that a message's total is what reaches the layer's input. The keys' bias gets nothing:
        it adds the same to every score."""
        saved = self.records[layer.heads]
        pairs = (saved.keys[0], layer.key.bias), (saved.values[0], layer.value.bias)
        return [layer.heads.by_head(x if bias is None else x - bias) for x, bias in pairs]

    def _received(self, messages: Messages, positions: Array) -> Array:
        """[maps, r, features]: the gradient at the input of an attention's keys and values."""
        layer, (maps, count) = messages.attention, positions.shape

        def gradient(weights: Array, vectors: Array) -> Array:
            weights = weights.swapaxes(2, 3)
            out = self.ops.empty((maps, count, len(vectors), vectors.shape[3]), vectors.dtype)
            own = weights[:, self.maps, positions] if count < weights.shape[2] else weights
            self.ops.matmul(own, vectors, out=out.transpose(2, 0, 1, 3))
            return out.reshape(maps, count, -1)

        d_keys = gradient(*messages.to_keys)
        received = self._times_weight(layer.key, layer.rotary[1].turned(d_keys, -positions) if layer.rotary else d_keys)
        received += self._times_weight(layer.value, gradient(*messages.to_values))
        return received
