"""Scaled dot-product attention, head by head."""

import numpy as np

from .crew import current_board, new_board, share
from .dots import multiply_rows
from .functions import dot, exp, largest
from .jit import Board, Ids2, In3, Out2, Out3, Out4, helper, kernel, row
from .memory import empty, zeros
from .packing import fill_panels
from .pool import parts, spread, threads
from .products import multiply_panels
from .tile import PANEL_BYTES, ROWS, multiply_tile

Array = np.ndarray
_QUERIES = 4 * ROWS  # whose scores stay in the cache between the two products
_SHARED_FROM = 1 << 22  # multiply-adds that pay for waking a thread


def attend(
    queries: Array, keys: Array, values: Array, bias: Array | None, scale: float, causal: bool, out: Array
) -> None:
    """out = softmax(scale * queries keys^T + bias) values, for each head.

    queries and out are [heads, t, size], keys and values [key heads, s, size], and bias [heads or 1, t, s].
    Neighbouring heads share a key head. With `causal`, the queries stand at the last t positions and see no later one.
    """
    (heads, steps, size), (key_heads, length, _), dtype = queries.shape, keys.shape, queries.dtype
    bias = np.empty((1, 1, 0), dtype) if bias is None else bias
    fits = keys.shape == values.shape == (key_heads, length, size) and out.shape == queries.shape
    if (
        not fits
        or heads % key_heads
        or length < (steps if causal else 1)
        or bias.shape[1:] not in ((1, 0), (steps, length))
    ):
        raise ValueError(f"queries {queries.shape} do not fit keys {keys.shape} and values {values.shape}")
    width, board = PANEL_BYTES // dtype.itemsize, current_board()
    if (board is not None or steps < ROWS) and size % width == 0 and values.strides[1] == size * dtype.itemsize:
        scores = empty((heads, steps + 1, length), dtype)
        _attend_in_place(
            queries, keys, values, bias, scale, causal, out, scores, new_board() if board is None else board
        )
        return

    def work(part: slice) -> None:
        key_panels = empty((-(-length // width), size, width), dtype)
        value_panels, scores = empty((-(-size // width), length, width), dtype), empty((_QUERIES + 1, length), dtype)
        _attend(
            queries, keys, values, bias, scale, causal, out, part.start, part.stop, key_panels, value_panels, scores
        )

    spread(work, parts(heads, min(threads(), 1 + queries.size * length // _SHARED_FROM)))


@kernel
def _attend(
    queries: In3,
    keys: In3,
    values: In3,
    bias: In3,
    scale: float,
    causal: bool,
    out: Out3,
    first: int,
    last: int,
    key_panels: Out3,
    value_panels: Out3,
    scores: Out2,
) -> None:
    steps, length, group, nothing = queries.shape[1], keys.shape[1], len(queries) // len(keys), queries[0, :1, :0]
    for h in range(first, last):
        if h == first or h % group == 0:
            fill_panels(keys[h // group].T, key_panels)
            fill_panels(values[h // group], value_panels)
        for top in range(0, steps, _QUERIES):
            bottom = min(top + _QUERIES, steps)
            block = scores[: bottom - top, : length - steps + bottom if causal else length]
            multiply_panels(queries[h, top:bottom], key_panels, nothing, nothing, block)
            for t in range(top, bottom):
                seen, line = length - steps + t + 1 if causal else length, row(block[t - top])
                _weigh(line, seen, scale, row(bias[h % len(bias), t % bias.shape[1]]), row(scores[-1]))
            multiply_panels(block, value_panels, nothing, nothing, out[h, top:bottom])


@kernel
def _attend_in_place(
    queries: In3, keys: In3, values: In3, bias: In3, scale: float, causal: bool, out: Out3, scores: Out3, board: Board
) -> None:
    """For a few queries, packing would cost more than the products."""
    share(board, _one_head, (queries, keys, values, bias, scale, causal, out, scores), len(queries))


@helper
def _one_head(
    queries: In3, keys: In3, values: In3, bias: In3, scale: float, causal: bool, out: Out3, scores: Out3, h: int
) -> None:
    steps, length, nothing = queries.shape[1], keys.shape[1], queries[0, :1, :0]
    own, weights, width = h // (len(queries) // len(keys)), scores[h, :steps], PANEL_BYTES // queries.itemsize
    multiply_rows(queries[h], keys[own], nothing, weights)
    for t in range(steps):
        seen = length - steps + t + 1 if causal else length
        _weigh(row(weights[t]), seen, scale, row(bias[h % len(bias), t % bias.shape[1]]), row(scores[h, steps]))
    for left in range(0, values.shape[2], width):
        for top in range(0, steps, ROWS):
            multiply_tile(
                weights, values[own, :, left:], nothing, nothing, out[h], (top, left, min(ROWS, steps - top), 0, 0)
            )


@helper
def _weigh(line: Array, seen: int, scale: float, bias: Array, z: Array) -> None:
    """Turns one query's products with the keys into its weights. It sees the first `seen`."""
    _scale_and_shift(line[:seen], scale, bias, z)
    top, mass = largest(z[:seen]), line.dtype.type(0)
    for s in range(seen):
        z[s] = exp(z[s] - top)
        mass += z[s]
    factor = line.dtype.type(1) / mass
    for s in range(seen):
        line[s] = z[s] * factor
    line[seen:] = 0


@helper
def _scale_and_shift(scores: Array, scale: float, bias: Array, out: Array) -> None:
    if len(bias):
        for s in range(len(scores)):
            out[s] = scale * scores[s] + bias[s]
    else:
        for s in range(len(scores)):
            out[s] = scale * scores[s]


def attention_messages(
    products: Array,
    d_weights: Array,
    bias: Array | None,
    positions: Array,
    causal: bool,
    scale: float,
    temperature: float,
    gate: float,
) -> tuple[Array, Array, Array]:
    """Takes attention's relevance, held as a modified gradient, through the softmax.

    products (query . key) and d_weights (the context's gradient . value) are [key heads, maps, group * r, s], for
    each of a group of heads and the queries at positions [maps, r]. bias is [heads, all positions, s].
    With z = scale * products + bias, a = softmax(z),
    p = softmax(z / temperature) and d_z = gate * p * (d_weights - sum p * d_weights), the two are overwritten:

        products  <- (1 - gate) * a     which leads from the context's gradient to the values'
        d_weights <- scale * d_z / 2    which leads from the keys to the queries' gradient, and the other way

    Returns, for [maps, s], the sum of the messages to each position's key and value and the sum of their sizes;
    and for [2, maps], what stays with the softmax and with the bias.
    """
    (_, maps, _, length), dtype = products.shape, products.dtype
    bias = np.empty((1, 1, 0), dtype) if bias is None else bias
    totals, sizes, kept = zeros((maps, length), dtype), zeros((maps, length), dtype), np.zeros((2, maps), dtype)
    settings = positions.astype(np.int32), causal, scale, 1 / temperature, gate
    _attention_messages(products, d_weights, bias, *settings, totals, sizes, kept, empty((2, length), dtype))
    return totals, sizes, kept


@kernel
def _attention_messages(
    products: Out4,
    d_weights: Out4,
    bias: In3,
    positions: Ids2,
    causal: bool,
    scale: float,
    coldness: float,
    gate: float,
    totals: Out2,
    sizes: Out2,
    kept: Out2,
    scratch: Out2,
) -> None:
    real, length, count = products.dtype.type, products.shape[3], positions.shape[1]
    group = products.shape[2] // count
    a, p, one, half = row(scratch[0]), row(scratch[1]), real(1), real(0.5)
    for h in range(len(products)):
        for m in range(len(positions)):
            total, size = row(totals[m]), row(sizes[m])
            for n in range(group * count):
                head, position = h * group + n // count, positions[m, n % count]
                seen = min(position + 1, length) if causal else length
                product, d = row(products[h, m, n]), row(d_weights[h, m, n])
                shift = row(bias[head % len(bias), position % bias.shape[1]])
                _scale_and_shift(product[:seen], scale, shift, a)
                per_a, per_p = _two_softmaxes(a[:seen], p, coldness)
                mean, to_softmax = dot(p[:seen], d) * per_p, real(0)
                for s in range(seen):
                    p[s] *= gate * per_p * (d[s] - mean)  # now d_z
                for s in range(seen):
                    arriving, to_key = a[s] * per_a * d[s], half * scale * p[s] * product[s]
                    total[s] += (one - gate) * arriving + to_key
                    size[s] += abs((one - gate) * arriving) + abs(to_key)
                    to_softmax += gate * arriving - scale * p[s] * product[s]
                to_bias = dot(shift[:seen], p)
                for s in range(seen):
                    product[s], d[s] = (one - gate) * per_a * a[s], half * scale * p[s]
                product[seen:] = 0
                d[seen:] = 0
                kept[0, m] += to_softmax - to_bias
                kept[1, m] += to_bias


@helper
def _two_softmaxes(z: Array, tempered: Array, coldness: float) -> tuple[float, float]:
    """Makes z and `tempered` softmax(z) and softmax(coldness * z), but for the two factors that it returns."""
    real, top = z.dtype.type, largest(z)
    mass, tempered_mass = real(0), real(0)
    for s in range(len(z)):
        tempered[s] = exp((z[s] - top) * coldness)
        tempered_mass += tempered[s]
    if coldness == 1 or coldness == 0.5:  # these need no second exp
        for s in range(len(z)):
            z[s] = tempered[s] if coldness == 1 else tempered[s] * tempered[s]
            mass += z[s]
    else:
        for s in range(len(z)):
            z[s] = exp(z[s] - top)
            mass += z[s]
    return real(1) / mass, real(1) / tempered_mass
