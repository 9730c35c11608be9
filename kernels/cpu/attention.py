"""One step of Bahdanau attention, forwards and backwards.

Axes: n rows, b articles, s source positions, a attention width, d memory width. Rows come in equal groups, one group
an article, so that beams share their article's keys and memory. Without coverage, `coverage_weight` is empty.
"""

import numpy as np

from ..records import AttentionSums
from .functions import dot, softmax, tanh
from .jit import In1, In2, In3, Mask, Out2, Out3, helper, kernel, row
from .pool import spread_articles
from .products import Packed, multiply_panels

Array = np.ndarray


def attention_forward(
    state: Array,
    query_weight: Packed,
    keys: Array,
    memory: Array,
    mask: Array,
    score_weight: Array,
    coverage_weight: Array,
    covered: Array,
    query: Array,
    weights: Array,
    context: Array,
    covered_next: Array,
) -> None:
    """Adds state @ query_weight to query [n, a], which holds the bias, and fills the last three arrays:

    weights [n, s] = softmax over the mask of score_weight . tanh(keys + query + covered * coverage_weight)
    context [n, d] = weights @ memory            covered_next [n, s] = covered + weights
    """

    def attend(articles: slice, rows: slice) -> None:
        _forward(
            state[rows], query_weight.panels, keys[articles], memory[articles], mask[articles], score_weight,
            coverage_weight, covered[rows], query[rows], weights[rows], context[rows], covered_next[rows],
        )  # fmt: skip

    spread_articles(attend, len(keys), len(state), weights.size * keys.shape[2])


@helper
def _real_length(mask: Array) -> int:
    """Sums stop here, so that padding does not even change their order."""
    length = len(mask)
    while length > 1 and not mask[length - 1]:
        length -= 1
    return length


@kernel
def _forward(
    state: In2,
    panels: In3,
    keys: In3,
    memory: In3,
    mask: Mask,
    score_weight: In1,
    coverage_weight: In1,
    covered: In2,
    query: Out2,
    weights: Out2,
    context: Out2,
    covered_next: Out2,
) -> None:
    multiply_panels(state, panels, query, query[:, :0], query)
    v, u, real = row(score_weight), row(coverage_weight), state.dtype.type
    for n in range(len(state)):
        b = n // (len(state) // len(keys))
        length, q, attention = _real_length(mask[b]), row(query[n]), row(weights[n])
        for s in range(length):
            key, seen, score = row(keys[b, s]), covered[n, s], real(0)
            if len(u):
                for j in range(len(v)):
                    score += v[j] * tanh(key[j] + q[j] + seen * u[j])
            else:
                for j in range(len(v)):
                    score += v[j] * tanh(key[j] + q[j])
            attention[s] = score if mask[b, s] else real(-np.inf)
        softmax(attention[:length], real(1))
        attention[length:] = 0
        _weighted_sum(attention[:length], memory[b], row(context[n]))
        for s in range(len(attention)):
            covered_next[n, s] = covered[n, s] + attention[s]


@helper
def _weighted_sum(weights: Array, rows: Array, out: Array) -> None:
    out[:] = 0
    whole = len(weights) - len(weights) % 4
    for s in range(0, whole, 4):  # four at a time, to write `out` less often
        w0, w1, w2, w3 = weights[s], weights[s + 1], weights[s + 2], weights[s + 3]
        r0, r1, r2, r3 = row(rows[s]), row(rows[s + 1]), row(rows[s + 2]), row(rows[s + 3])
        for j in range(len(out)):
            out[j] += w0 * r0[j] + w1 * r1[j] + w2 * r2[j] + w3 * r3[j]
    for s in range(whole, len(weights)):
        w0, r0 = weights[s], row(rows[s])
        for j in range(len(out)):
            out[j] += w0 * r0[j]


def attention_backward(
    query: Array,
    query_weight: Packed,
    keys: Array,
    memory: Array,
    mask: Array,
    score_weight: Array,
    coverage_weight: Array,
    covered: Array,
    weights: Array,
    d_context: Array,
    d_weights: Array,
    d_query: Array,
    d_state: Array,
    sums: AttentionSums,
) -> None:
    """Fills d_query [b, a], adds d_query @ query_weight to d_state and adds to `sums`; d_weights is used up.

    tanh is computed again, which is quicker than reading it back from memory.
    """
    _backward(
        query, query_weight.panels, keys, memory, mask, score_weight, coverage_weight, covered, weights,
        d_context, d_weights, d_query, d_state, *sums,
    )  # fmt: skip


@kernel
def _backward(
    query: In2,
    panels: In3,
    keys: In3,
    memory: In3,
    mask: Mask,
    score_weight: In1,
    coverage_weight: In1,
    covered: In2,
    weights: In2,
    d_context: In2,
    d_weights: Out2,
    d_query: Out2,
    d_state: Out2,
    d_keys: Out3,
    d_score_weight: Out2,
    d_coverage_weight: Out2,
    d_covered: Out2,
) -> None:
    v, u, real = row(score_weight), row(coverage_weight), query.dtype.type
    for b in range(len(query)):
        length, attention, d_attention = _real_length(mask[b]), row(weights[b]), row(d_weights[b])
        for s in range(length):
            d_attention[s] += d_covered[b, s] + dot(row(memory[b, s]), row(d_context[b]))
        mean = dot(attention[:length], d_attention)
        q, d_q, d_v, d_u = row(query[b]), row(d_query[b]), row(d_score_weight[b]), row(d_coverage_weight[b])
        d_q[:] = 0
        for s in range(length):
            key, d_key, d_score = row(keys[b, s]), row(d_keys[b, s]), attention[s] * (d_attention[s] - mean)
            seen, d_seen = covered[b, s], real(0)
            if len(u):
                for j in range(len(v)):
                    d_inner = _tanh_back(key[j] + q[j] + seen * u[j], d_score, j, v, d_v, d_key, d_q)
                    d_u[j] += d_inner * seen
                    d_seen += d_inner * u[j]
                d_covered[b, s] += d_seen
            else:
                for j in range(len(v)):
                    _tanh_back(key[j] + q[j], d_score, j, v, d_v, d_key, d_q)
    multiply_panels(d_query, panels, d_state, d_state[:, :0], d_state)


@helper
def _tanh_back(inner: float, d_score: float, j: int, v: Array, d_v: Array, d_key: Array, d_q: Array) -> float:
    shown = tanh(inner)
    d_inner = d_score * v[j] * (v.dtype.type(1) - shown * shown)
    d_v[j] += d_score * shown
    d_key[j] += d_inner
    d_q[j] += d_inner
    return d_inner
